apiVersion: v1
kind: ServiceAccount
metadata: {{- include "bursar.metadata" (list . "bursar") | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: bursar-operator
  labels: {{- include "bursar.labels" . | nindent 4 }}
rules:
  - apiGroups: [bursar.dev]
    resources: ["*"]
    verbs: [get, list, watch]
  - apiGroups: [bursar.dev]
    resources: ["*/status"]
    verbs: [update]
  # To match selectors against labels.
  - apiGroups: [""]
    resources: [namespaces, pods]
    verbs: [get, list, watch]
  - apiGroups: [""]
    resources: [events]
    verbs: [create]
  - apiGroups: [authentication.k8s.io]
    resources: [tokenreviews]
    verbs: [create]
  # To set caBundle, the secret paths, and the match conditions on namespace labels.
  - apiGroups: [admissionregistration.k8s.io]
    resources: [mutatingwebhookconfigurations, validatingwebhookconfigurations]
    resourceNames: [bursar]
    verbs: [list, watch, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: bursar-operator
  labels: {{- include "bursar.labels" . | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: bursar-operator}
subjects:
  - {kind: ServiceAccount, name: bursar, namespace: {{ quote .Release.Namespace }}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {{- include "bursar.metadata" (list . "bursar-operator") | nindent 2 }}
rules:
  # Reads providers' credentials, and creates its own CA and Redis password.
  - apiGroups: [""]
    resources: [secrets]
    verbs: [get, list, watch, create]
  # Checkpoints of spend.
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [get, list, watch, create, update]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [bursar]
    verbs: [get, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {{- include "bursar.metadata" (list . "bursar-operator") | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: bursar-operator}
subjects:
  - {kind: ServiceAccount, name: bursar, namespace: {{ quote .Release.Namespace }}}
