# Lets `bursar report`, `top`, `requests` and `doctor` reach the operator with only a kubeconfig.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: queries.api.bursar.dev
  labels: {{- include "bursar.labels" . | nindent 4 }}
spec:
  group: api.bursar.dev
  scope: Cluster
  names: {kind: Query, plural: queries, singular: query}
  versions:
    - name: v1alpha1
      served: true
      storage: true
      schema:
        openAPIV3Schema:
          type: object
          description: A query from the bursar CLI, sent as a dry run. The operator adds the result. Never stored.
          required: [spec]
          properties:
            spec:
              type: object
              required: [operation]
              properties:
                operation: {type: string, description: An operationId of the management API.}
                id: {type: string, description: The id in the operation's path.}
                parameters: {type: object, additionalProperties: {type: string}, description: The operation's query parameters.}
            answer: {type: string, description: "The result as JSON, gzipped and base64-encoded."}
---
# This role grants no data access: the operator authorizes each query against the user's own RBAC.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: bursar-query
  labels: {{- include "bursar.labels" . | nindent 4 }}
rules:
  - apiGroups: [api.bursar.dev]
    resources: [queries]
    verbs: [create]
{{- with .Values.rbac.queryGroups }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: bursar-query
  labels: {{- include "bursar.labels" $ | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: bursar-query}
subjects:
  {{- range . }}
  - {apiGroup: rbac.authorization.k8s.io, kind: Group, name: {{ quote . }}}
  {{- end }}
{{- end }}
