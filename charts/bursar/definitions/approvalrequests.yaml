# Generated from crds/ by `npm run crds`. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: approvalrequests.bursar.dev
  annotations:
    helm.sh/resource-policy: keep
spec:
  group: bursar.dev
  scope: Namespaced
  names:
    kind: ApprovalRequest
    plural: approvalrequests
    singular: approvalrequest
    categories:
      - bursar
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - type: string
          name: Phase
          jsonPath: .status.phase
        - type: string
          name: Approvals
          jsonPath: .status.approvals
        - type: string
          name: Requester
          jsonPath: .spec.requester.username
        - type: string
          name: Change
          jsonPath: .spec.summary
        - type: string
          name: Expires
          jsonPath: .spec.expiresAt
          priority: 1
        - type: date
          name: Age
          jsonPath: .metadata.creationTimestamp
      schema:
        openAPIV3Schema:
          type: object
          description: A change that is awaiting approval. Only the operator creates one.
          required:
            - spec
          properties:
            spec:
              description: The desired state.
              type: object
              properties:
                operation:
                  type: string
                  enum:
                    - Create
                    - Update
                    - Delete
                  description: The operation to perform on the target.
                target:
                  type: object
                  properties:
                    kind:
                      type: string
                      enum:
                        - Wallet
                        - Budget
                        - RateLimit
                        - ApiKey
                        - Provider
                        - Model
                        - ClusterBudget
                        - ApprovalPolicy
                      description: The target's kind.
                    name:
                      type: string
                      description: The target's name.
                    namespace:
                      description: The target's namespace, unless it is cluster-scoped.
                      type: string
                    uid:
                      description: The target's UID when the change was requested.
                      type: string
                    generation:
                      description: The target's generation when the change was requested.
                      type: integer
                      minimum: -9007199254740991
                      maximum: 9007199254740991
                  required:
                    - kind
                    - name
                  description: The resource to change.
                summary:
                  type: string
                  description: A one-line summary of the change.
                before:
                  description: The target before the change. Absent for a creation.
                  type: object
                  properties:
                    labels:
                      description: The target's labels.
                      type: object
                      additionalProperties:
                        type: string
                    annotations:
                      description: The target's annotations.
                      type: object
                      additionalProperties:
                        type: string
                    ownerReferences:
                      description: The target's owners.
                      type: array
                      items:
                        x-kubernetes-preserve-unknown-fields: true
                    spec:
                      description: The target's spec.
                      x-kubernetes-preserve-unknown-fields: true
                  required:
                    - spec
                after:
                  description: The target after the change. Absent for a deletion.
                  type: object
                  properties:
                    labels:
                      description: The target's labels.
                      type: object
                      additionalProperties:
                        type: string
                    annotations:
                      description: The target's annotations.
                      type: object
                      additionalProperties:
                        type: string
                    ownerReferences:
                      description: The target's owners.
                      type: array
                      items:
                        x-kubernetes-preserve-unknown-fields: true
                    spec:
                      description: The target's spec.
                      x-kubernetes-preserve-unknown-fields: true
                  required:
                    - spec
                requester:
                  type: object
                  properties:
                    username:
                      type: string
                      description: The user name from the API server or the OIDC issuer.
                    groups:
                      type: array
                      items:
                        type: string
                      description: The user's groups that an ApprovalPolicy referenced at the time.
                  required:
                    - username
                    - groups
                  description: The user who requested the change.
                reason:
                  description: The reason for the change, from the target's bursar.dev/reason annotation.
                  type: string
                fieldManager:
                  description: The requester's field manager, under which the change is written.
                  type: string
                managedFields:
                  description: For a server-side apply, the fields that the field manager will own.
                  type: array
                  items:
                    x-kubernetes-preserve-unknown-fields: true
                expiresAt:
                  type: string
                  description: When the request expires.
                votes:
                  description: The votes so far, as the webhook recorded them.
                  type: array
                  items:
                    type: object
                    properties:
                      username:
                        type: string
                        description: The user name from the API server or the OIDC issuer.
                      groups:
                        type: array
                        items:
                          type: string
                        description: The user's groups that an ApprovalPolicy referenced at the time.
                      vote:
                        type: string
                        enum:
                          - approve
                          - deny
                        description: The decision.
                      reason:
                        description: The reason for the vote.
                        type: string
                      at:
                        type: string
                        description: When the vote was cast.
                    required:
                      - username
                      - groups
                      - vote
                      - at
              required:
                - operation
                - target
                - summary
                - requester
                - expiresAt
            status:
              description: The state observed by the operator.
              type: object
              properties:
                conditions:
                  description: The current conditions of the resource.
                  type: array
                  items:
                    type: object
                    properties:
                      type:
                        type: string
                        description: The condition type, such as Accepted or Enforced.
                      status:
                        type: string
                        enum:
                          - "True"
                          - "False"
                          - Unknown
                        description: Whether the condition is true.
                      reason:
                        type: string
                        description: A CamelCase reason for the status.
                      message:
                        type: string
                        description: The cause, and how to fix it.
                      observedGeneration:
                        type: integer
                        minimum: -9007199254740991
                        maximum: 9007199254740991
                        description: The metadata.generation that the condition describes.
                      lastTransitionTime:
                        type: string
                        description: When the status last changed.
                    required:
                      - type
                      - status
                      - reason
                      - message
                      - observedGeneration
                      - lastTransitionTime
                phase:
                  description: Every phase except Pending is final.
                  type: string
                  enum:
                    - Pending
                    - Applied
                    - Denied
                    - Expired
                    - Stale
                message:
                  description: What the request is waiting for, or why it ended.
                  type: string
                approvals:
                  description: Approvals given and required, summed over all policies, such as 1/2.
                  type: string
                policies:
                  description: Each policy that must be satisfied, with its approvers.
                  type: array
                  items:
                    type: object
                    properties:
                      users:
                        description: User names, as `kubectl auth whoami` shows them.
                        maxItems: 100
                        type: array
                        items:
                          type: string
                          minLength: 1
                          maxLength: 253
                      groups:
                        description: Group names. Any member of a group matches.
                        maxItems: 100
                        type: array
                        items:
                          type: string
                          minLength: 1
                          maxLength: 253
                      name:
                        type: string
                        description: The name of the ApprovalPolicy.
                      required:
                        type: integer
                        minimum: -9007199254740991
                        maximum: 9007199254740991
                        description: The number of approvals that the policy requires.
                      approvedBy:
                        type: array
                        items:
                          type: string
                        description: The users whose approvals count toward the policy.
                    required:
                      - name
                      - required
                      - approvedBy
                decidedAt:
                  description: When the request reached a final phase.
                  type: string
