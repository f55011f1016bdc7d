apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: bursar-view
  labels:
    {{- include "bursar.labels" . | nindent 4 }}
    {{- if .Values.rbac.aggregate }}
    rbac.authorization.k8s.io/aggregate-to-view: "true"
    {{- end }}
rules:
  - apiGroups: [bursar.dev]
    resources: [wallets, budgets, ratelimits, apikeys, approvalrequests, clusterbudgets]
    verbs: [get, list, watch]
  {{- include "bursar.historyRule" . | nindent 2 }}
---
# Excludes Wallets, so that a team cannot raise its own spending limit.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: bursar-edit
  labels:
    {{- include "bursar.labels" . | nindent 4 }}
    {{- if .Values.rbac.aggregate }}
    rbac.authorization.k8s.io/aggregate-to-edit: "true"
    {{- end }}
rules:
  - apiGroups: [bursar.dev]
    resources: [budgets, ratelimits, apikeys]
    verbs: [get, list, watch, create, update, patch, delete, deletecollection]
  # Lets users withdraw their own ApprovalRequests.
  - apiGroups: [bursar.dev]
    resources: [approvalrequests]
    verbs: [delete]
