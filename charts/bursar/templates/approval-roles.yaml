# The operator writes approved changes and management API changes, and authorizes that API's users.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: bursar-operator-approvals
  labels: {{- include "bursar.labels" . | nindent 4 }}
rules:
  - apiGroups: [bursar.dev]
    resources: ["*"]
    verbs: [create, update, delete]
  - apiGroups: [authorization.k8s.io]
    resources: [subjectaccessreviews]
    verbs: [create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: bursar-operator-approvals
  labels: {{- include "bursar.labels" . | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: bursar-operator-approvals}
subjects:
  - {kind: ServiceAccount, name: bursar, namespace: {{ quote .Release.Namespace }}}
{{- define "bursar.readRule" }}
  - apiGroups: [bursar.dev]
    resources: [wallets, budgets, ratelimits, apikeys, approvalrequests, clusterbudgets]
    verbs: [get, list, watch]
  {{- include "bursar.historyRule" . | nindent 2 }}
{{- end }}
---
# Unlike bursar-edit, this role can write Wallets, so bind it only where an ApprovalPolicy gates them.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: bursar-requester
  labels: {{- include "bursar.labels" . | nindent 4 }}
rules:
  {{- include "bursar.readRule" . }}
  - apiGroups: [bursar.dev]
    resources: [wallets, budgets, ratelimits, apikeys]
    verbs: [create, update, patch, delete, deletecollection]
  # Lets users withdraw their own ApprovalRequests.
  - apiGroups: [bursar.dev]
    resources: [approvalrequests]
    verbs: [delete]
---
# Allows submitting a vote. The ApprovalPolicy determines whether the vote counts.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: bursar-approver
  labels: {{- include "bursar.labels" . | nindent 4 }}
rules:
  {{- include "bursar.readRule" . }}
  - apiGroups: [bursar.dev]
    resources: [approvalrequests]
    verbs: [patch]
