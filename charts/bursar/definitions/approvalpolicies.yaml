# Generated from crds/ by `npm run crds`. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: approvalpolicies.bursar.dev
  annotations:
    helm.sh/resource-policy: keep
spec:
  group: bursar.dev
  scope: Cluster
  names:
    kind: ApprovalPolicy
    plural: approvalpolicies
    singular: approvalpolicy
    categories:
      - bursar
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - type: integer
          name: Required
          jsonPath: .spec.approvers.required
        - type: string
          name: Groups
          jsonPath: .spec.approvers.groups
        - type: string
          name: Users
          jsonPath: .spec.approvers.users
        - type: string
          name: Accepted
          jsonPath: .status.conditions[?(@.type=="Accepted")].status
        - type: date
          name: Age
          jsonPath: .metadata.creationTimestamp
      schema:
        openAPIV3Schema:
          type: object
          description: Defines which changes require approval, and who may approve them.
          required:
            - spec
          properties:
            spec:
              description: The desired state.
              type: object
              properties:
                namespaceSelector:
                  description: "The namespaces that the policy covers. Default: all. Rules on cluster-scoped kinds ignore it."
                  type: object
                  properties:
                    matchLabels:
                      description: Labels that must all be present with these values.
                      type: object
                      additionalProperties:
                        type: string
                    matchExpressions:
                      description: Requirements that must all be met.
                      maxItems: 50
                      type: array
                      items:
                        type: object
                        properties:
                          key:
                            type: string
                            minLength: 1
                            maxLength: 317
                            description: The label key to test.
                          operator:
                            type: string
                            enum:
                              - In
                              - NotIn
                              - Exists
                              - DoesNotExist
                            description: How the label is tested.
                          values:
                            description: The values for In and NotIn.
                            maxItems: 100
                            type: array
                            items:
                              type: string
                              minLength: 1
                              maxLength: 253
                        required:
                          - key
                          - operator
                rules:
                  minItems: 1
                  maxItems: 20
                  type: array
                  items:
                    type: object
                    properties:
                      kinds:
                        minItems: 1
                        maxItems: 20
                        type: array
                        items:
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
                        description: The kinds whose changes require approval.
                      when:
                        default: Loosening
                        description: Loosening requires approval unless a change is provably tighter; Always requires it for tighter changes too.
                        type: string
                        enum:
                          - Loosening
                          - Always
                    required:
                      - kinds
                  description: A change that matches any rule requires approval.
                approvers:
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
                    required:
                      default: 1
                      description: The number of approvals required.
                      type: integer
                      minimum: 1
                      maximum: 20
                  description: The users and groups that may vote. The requester cannot vote.
                exempt:
                  description: The users and groups whose changes need no approval. Each exempt change is recorded.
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
                expiresAfter:
                  default: 72h
                  description: How long an ApprovalRequest stays pending before it expires.
                  type: string
                  maxLength: 32
                  x-kubernetes-validations:
                    - rule: self.matches(r'^(\d{1,6}(\.\d{1,3})?(ms|s|m|h))+$')
                      message: must be a duration such as 30s, 10m or 1h30m
              required:
                - rules
                - approvers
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
