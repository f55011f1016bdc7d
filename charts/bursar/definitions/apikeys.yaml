# Generated from crds/ by `npm run crds`. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: apikeys.bursar.dev
  annotations:
    helm.sh/resource-policy: keep
spec:
  group: bursar.dev
  scope: Namespaced
  names:
    kind: ApiKey
    plural: apikeys
    singular: apikey
    categories:
      - bursar
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - type: boolean
          name: Revoked
          jsonPath: .spec.revoked
        - type: string
          name: Expires
          jsonPath: .spec.expiresAt
        - type: string
          name: Enforced
          jsonPath: .status.conditions[?(@.type=="Enforced")].status
        - type: date
          name: Age
          jsonPath: .metadata.creationTimestamp
      schema:
        openAPIV3Schema:
          type: object
          description: An API key that identifies a caller. It stores only a hash, so it is safe to commit.
          required:
            - spec
          properties:
            spec:
              description: The desired state.
              type: object
              properties:
                sha256:
                  type: string
                  maxLength: 64
                  description: The SHA-256 of the whole key, in hex.
                  x-kubernetes-validations:
                    - rule: self.matches(r'^[0-9a-fA-F]{64}$')
                      message: must be the SHA-256 of the key, as 64 hex digits; `bursar key create NAME` generates one
                models:
                  description: "Patterns of the model names that the key may request. Default: all."
                  minItems: 1
                  maxItems: 100
                  type: array
                  items:
                    type: string
                    minLength: 1
                    maxLength: 253
                revoked:
                  default: false
                  description: Rejects requests that use the key.
                  type: boolean
                expiresAt:
                  description: When the key expires.
                  type: string
                strict:
                  default: false
                  description: Skips an endpoint that does not support a request parameter, instead of dropping the parameter.
                  type: boolean
                constraints:
                  description: Restrictions on where its requests are routed. Request headers can only narrow them.
                  type: object
                  properties:
                    providers:
                      description: The only Providers that may serve its requests.
                      minItems: 1
                      maxItems: 100
                      type: array
                      items:
                        type: string
                        minLength: 1
                        maxLength: 253
                    regions:
                      description: The only regions that may serve its requests.
                      minItems: 1
                      maxItems: 100
                      type: array
                      items:
                        type: string
                        minLength: 1
                        maxLength: 253
                    require:
                      description: Traits that a Provider must have.
                      maxItems: 100
                      type: array
                      items:
                        type: string
                        minLength: 1
                        maxLength: 253
              required:
                - sha256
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
