{{/* Excludes the operator's requests from review, because it writes only changes that the approval gate has allowed. */}}
{{- define "bursar.notTheOperator" -}}
matchConditions:
  - name: not-the-operator
    expression: request.userInfo.username != "system:serviceaccount:{{ .Release.Namespace }}:bursar"
{{- end }}

{{/* Fields common to the approval webhooks. The operator sets their caBundle and their secret path. */}}
{{- define "bursar.approvalWebhook" -}}
admissionReviewVersions: [v1]
sideEffects: NoneOnDryRun
clientConfig:
  service: {name: bursar, namespace: {{ quote .Release.Namespace }}, port: {{ .Values.operator.servicePort }}}
{{- end }}

{{- define "bursar.voteScope" -}}
{{ include "bursar.notTheOperator" . }}
rules:
  - apiGroups: [bursar.dev]
    apiVersions: [v1alpha1]
    resources: [approvalrequests, approvalrequests/status]
    operations: [CREATE, UPDATE, DELETE]
{{- end }}

{{- define "bursar.gateScope" -}}
{{ include "bursar.notTheOperator" . }}
  - name: not-a-request
    expression: request.resource.resource != "approvalrequests"
rules:
  - {apiGroups: [bursar.dev], apiVersions: [v1alpha1], resources: ["*"], operations: [CREATE, UPDATE, DELETE]}
namespaceSelector:
  matchExpressions:
    - {{ include "bursar.notKubeSystem" . }}
{{- end }}

{{/* The operator adds a match condition: `labels.` webhooks match labels that policies select on, `other-labels.` all others. */}}
{{- define "bursar.labelsScope" -}}
matchConditions:
  - name: labels-change
    expression: object.metadata.?labels != oldObject.metadata.?labels
  # These namespaces must stay editable while the operator is down.
  - name: not-a-system-namespace
    expression: '!(request.name in ["kube-system", "{{ .Release.Namespace }}"])'
rules:
  # Both subresources can change labels.
  - apiGroups: [""]
    apiVersions: [v1]
    resources: [namespaces, namespaces/status, namespaces/finalize]
    operations: [UPDATE]
{{- end }}

{{/*
When a call to a webhook fails, the API server shows its URL to the user. So each approval webhook is preceded by a
webhook with a public path that allows everything. While the operator is down, that one fails first, and the secret
path is not exposed.
*/}}
{{- define "bursar.mutatingApprovalWebhooks" -}}
{{- range $name, $scope := dict "gate" "bursar.gateScope" "labels" "bursar.labelsScope" "votes" "bursar.voteScope" }}
- name: {{ $name }}.operator-is-up.bursar.dev
  {{- include "bursar.webhook" (list $ "operator-is-up") | nindent 2 }}
  sideEffects: None
  {{- include $scope $ | nindent 2 }}
{{- end }}
- name: votes.approvals.bursar.dev
  failurePolicy: Fail
  timeoutSeconds: 10
  {{- include "bursar.approvalWebhook" . | nindent 2 }}
  {{- include "bursar.voteScope" . | nindent 2 }}
{{- end }}

{{- define "bursar.validatingApprovalWebhooks" -}}
- name: gate.approvals.bursar.dev
  failurePolicy: Fail
  timeoutSeconds: 10
  {{- include "bursar.approvalWebhook" . | nindent 2 }}
  {{- include "bursar.gateScope" . | nindent 2 }}
- name: labels.approvals.bursar.dev
  failurePolicy: Fail
  timeoutSeconds: 10
  {{- include "bursar.approvalWebhook" . | nindent 2 }}
  {{- include "bursar.labelsScope" . | nindent 2 }}
# Covers a new policy's labels until the match condition includes them. Unrelated labels must not depend on the operator.
- name: other-labels.approvals.bursar.dev
  failurePolicy: Ignore
  timeoutSeconds: 5
  {{- include "bursar.approvalWebhook" . | nindent 2 }}
  {{- include "bursar.labelsScope" . | nindent 2 }}
{{- end }}
