{{/* Objects have fixed names: a cluster has one Bursar, and running sidecars must find it after any upgrade. */}}

{{- define "bursar.labels" -}}
app.kubernetes.io/name: bursar
app.kubernetes.io/instance: {{ .Release.Name }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end }}

{{/* The metadata of a namespaced object. Takes (list $ NAME). */}}
{{- define "bursar.metadata" -}}
name: {{ index . 1 }}
namespace: {{ (index . 0).Release.Namespace }}
labels: {{- include "bursar.labels" (index . 0) | nindent 2 }}
{{- end }}

{{/* Selects the pods of a component. */}}
{{- define "bursar.selector" -}}
app.kubernetes.io/name: bursar
app.kubernetes.io/component: {{ . }}
{{- end }}

{{- define "bursar.image" -}}
{{ .Values.image.repository }}:{{ .Values.image.tag | default .Chart.AppVersion }}
{{- end }}

{{- define "bursar.runsRedis" -}}
{{ if not (or .Values.redis.external.url .Values.redis.external.urlSecret) }}true{{ end }}
{{- end }}

{{/* Scheduling fields of a component's pods. Takes the component's values. */}}
{{- define "bursar.placement" -}}
nodeSelector: {{ merge (dict "kubernetes.io/os" "linux") .nodeSelector | toJson }}
tolerations: {{ toJson .tolerations }}
priorityClassName: {{ quote .priorityClassName }}
{{- end }}

{{- define "bursar.containerSecurity" -}}
runAsNonRoot: true
allowPrivilegeEscalation: false
readOnlyRootFilesystem: true
capabilities: {drop: [ALL]}
seccompProfile: {type: RuntimeDefault}
{{- end }}

{{/* Fields common to webhooks. Takes (list $ NAME). The operator sets caBundle. */}}
{{- define "bursar.webhook" -}}
admissionReviewVersions: [v1]
failurePolicy: Fail
timeoutSeconds: 10
clientConfig:
  service:
    name: bursar
    namespace: {{ (index . 0).Release.Namespace }}
    port: {{ (index . 0).Values.operator.servicePort }}
    path: /webhooks/{{ index . 1 }}
{{- end }}

{{- define "bursar.notKubeSystem" -}}
{key: kubernetes.io/metadata.name, operator: NotIn, values: [kube-system]}
{{- end }}

{{/* Virtual resources. The management API checks RBAC on them before it returns spend, requests or doctor findings. */}}
{{- define "bursar.historyRule" -}}
- apiGroups: [bursar.dev]
  resources: [usage, requests, findings]
  verbs: [get, list]
{{- end }}
