# Generated from crds/ by `npm run crds`. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: clusterbudgets.bursar.dev
  annotations:
    helm.sh/resource-policy: keep
spec:
  group: bursar.dev
  scope: Cluster
  names:
    kind: ClusterBudget
    plural: clusterbudgets
    singular: clusterbudget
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
          name: Amount
          jsonPath: .spec.amount
        - type: string
          name: Period
          jsonPath: .spec.period
        - type: string
          name: Spent
          jsonPath: .status.spent
        - type: string
          name: Used
          jsonPath: .status.used
        - type: string
          name: Resets
          jsonPath: .status.resetsAt
        - type: integer
          name: Namespaces
          jsonPath: .status.namespaces
        - type: boolean
          name: Blocking
          jsonPath: .status.blocking
        - type: string
          name: Enforced
          jsonPath: .status.conditions[?(@.type=="Enforced")].status
        - type: string
          name: Sidecars
          jsonPath: .status.sidecars
        - type: string
          name: Action
          jsonPath: .spec.action
          priority: 1
        - type: date
          name: Age
          jsonPath: .metadata.creationTimestamp
      schema:
        openAPIV3Schema:
          type: object
          description: A cap on what several namespaces spend together per calendar period.
          required:
            - spec
          properties:
            spec:
              description: The desired state.
              type: object
              properties:
                amount:
                  description: USD per period.
                  minimum: 0
                  x-kubernetes-preserve-unknown-fields: true
                period:
                  type: string
                  enum:
                    - hour
                    - day
                    - week
                    - month
                    - total
                  description: A calendar period; weeks start on Monday, and total never resets.
                timeZone:
                  default: UTC
                  description: The IANA time zone whose calendar the periods follow.
                  type: string
                  maxLength: 64
                warnAt:
                  default:
                    - 80
                  description: Percentages of the amount at which to warn.
                  maxItems: 10
                  type: array
                  items:
                    type: integer
                    minimum: 1
                    maximum: 100
                action:
                  default: Block
                  description: Block rejects requests over the limit; Warn only reports them.
                  type: string
                  enum:
                    - Block
                    - Warn
                namespaceSelector:
                  description: "The namespaces whose spend is summed. Default: all."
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
              required:
                - amount
                - period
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
                sidecars:
                  description: Live sidecars that run this generation, out of all live sidecars, such as 2/2.
                  type: string
                acceptedSpec:
                  description: The last valid spec. It remains enforced while the current spec is invalid.
                  x-kubernetes-preserve-unknown-fields: true
                spent:
                  description: USD charged to namespaces in this period while they matched namespaceSelector.
                  type: string
                used:
                  description: Spend as a percentage of the amount, such as 42%.
                  type: string
                resetsAt:
                  description: When the next period starts.
                  type: string
                threshold:
                  description: The highest warnAt percentage that spend has reached; 100 once the budget is exhausted.
                  type: integer
                  minimum: -9007199254740991
                  maximum: 9007199254740991
                period:
                  description: The period that spent covers, such as month:2027-01.
                  type: string
                namespaces:
                  description: The number of organizations that match namespaceSelector.
                  type: integer
                  minimum: -9007199254740991
                  maximum: 9007199254740991
                blocking:
                  description: Whether all paid requests in the selected namespaces are being rejected.
                  type: boolean
