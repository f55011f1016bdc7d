# Generated from crds/ by `npm run crds`. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: wallets.bursar.dev
  annotations:
    helm.sh/resource-policy: keep
spec:
  group: bursar.dev
  scope: Namespaced
  names:
    kind: Wallet
    plural: wallets
    singular: wallet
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
          name: Balance
          jsonPath: .status.balance
        - type: string
          name: Spent
          jsonPath: .status.spent
        - type: string
          name: Enforced
          jsonPath: .status.conditions[?(@.type=="Enforced")].status
        - type: string
          name: Sidecars
          jsonPath: .status.sidecars
        - type: date
          name: Age
          jsonPath: .metadata.creationTimestamp
      schema:
        openAPIV3Schema:
          type: object
          description: A namespace's prepaid funds. Without a Wallet, every paid request is rejected.
          required:
            - spec
          properties:
            spec:
              description: The desired state.
              type: object
              properties:
                credits:
                  description: Every top-up so far. The balance is their sum minus all charges.
                  maxItems: 500
                  type: array
                  items:
                    type: object
                    properties:
                      id:
                        type: string
                        minLength: 1
                        maxLength: 253
                        description: A unique id for the top-up, such as 2027-q1.
                      amount:
                        description: The amount in USD.
                        minimum: 0
                        x-kubernetes-preserve-unknown-fields: true
                    required:
                      - id
                      - amount
                unlimited:
                  description: Disables the balance check; only Budgets and RateLimits apply.
                  type: boolean
                outageAllowance:
                  description: "USD that each sidecar may spend without limit checks while Redis is unavailable. It is charged after recovery. Default: 0."
                  minimum: 0
                  x-kubernetes-preserve-unknown-fields: true
              x-kubernetes-validations:
                - rule: has(self.credits) != (has(self.unlimited) && self.unlimited)
                  message: 'must have either credits or "unlimited: true"'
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
                balance:
                  description: Credits minus charges in USD, or "unlimited".
                  type: string
                spent:
                  description: USD charged so far.
                  type: string
