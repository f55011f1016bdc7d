{{- define "bursar.injection" -}}
{{ include "bursar.webhook" (list . "inject") }}
sideEffects: None
# Called again after a service mesh's webhook, to order the sidecar after the mesh's proxy.
reinvocationPolicy: IfNeeded
rules:
  - {apiGroups: [""], apiVersions: [v1], resources: [pods], operations: [CREATE]}
{{- end }}
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  name: bursar
  labels: {{- include "bursar.labels" . | nindent 4 }}
webhooks:
  - name: namespaces.inject.bursar.dev
    {{- include "bursar.injection" . | nindent 4 }}
    namespaceSelector:
      matchExpressions:
        - {{ include "bursar.notKubeSystem" . }}
        - {key: bursar.dev/inject, operator: In, values: [enabled]}
    objectSelector:
      matchExpressions:
        - {key: bursar.dev/inject, operator: NotIn, values: [disabled]}
  - name: pods.inject.bursar.dev
    {{- include "bursar.injection" . | nindent 4 }}
    namespaceSelector:
      matchExpressions:
        - {{ include "bursar.notKubeSystem" . }}
        - {key: bursar.dev/inject, operator: NotIn, values: [enabled]}
    objectSelector:
      matchExpressions:
        - {key: bursar.dev/inject, operator: Exists}
        - {key: bursar.dev/inject, operator: NotIn, values: [disabled]}
  {{- include "bursar.mutatingApprovalWebhooks" . | nindent 2 }}
  - name: dry-run-only.bursar.dev
    {{- include "bursar.webhook" (list . "dry-run-only") | nindent 4 }}
    sideEffects: None
    rules:
      - {apiGroups: [api.bursar.dev], apiVersions: [v1alpha1], resources: [queries], operations: [CREATE]}
  - name: answer.queries.bursar.dev
    admissionReviewVersions: [v1]
    # With Fail, the API server's error would show the user this webhook's path, which the operator sets and keeps secret.
    failurePolicy: Ignore
    timeoutSeconds: 30
    sideEffects: None
    clientConfig:
      service: {name: bursar, namespace: {{ quote .Release.Namespace }}, port: {{ .Values.operator.servicePort }}}
    rules:
      - {apiGroups: [api.bursar.dev], apiVersions: [v1alpha1], resources: [queries], operations: [CREATE]}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  name: bursar
  labels: {{- include "bursar.labels" . | nindent 4 }}
webhooks:
  - name: validate.bursar.dev
    {{- include "bursar.webhook" (list . "validate") | nindent 4 }}
    sideEffects: None
    rules:
      - {apiGroups: [bursar.dev], apiVersions: [v1alpha1], resources: ["*"], operations: [CREATE, UPDATE]}
    namespaceSelector:
      matchExpressions:
        - {{ include "bursar.notKubeSystem" . }}
  {{- include "bursar.validatingApprovalWebhooks" . | nindent 2 }}
