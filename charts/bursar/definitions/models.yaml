# Generated from crds/ by `npm run crds`. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: models.bursar.dev
  annotations:
    helm.sh/resource-policy: keep
spec:
  group: bursar.dev
  scope: Cluster
  names:
    kind: Model
    plural: models
    singular: model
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
          name: Operation
          jsonPath: .spec.operation
        - type: string
          name: Provider
          jsonPath: .spec.endpoints[0].provider
        - type: string
          name: Model
          jsonPath: .spec.endpoints[0].model
        - type: string
          name: Accepted
          jsonPath: .status.conditions[?(@.type=="Accepted")].status
        - type: string
          name: ResolvedRefs
          jsonPath: .status.conditions[?(@.type=="ResolvedRefs")].status
        - type: date
          name: Age
          jsonPath: .metadata.creationTimestamp
      schema:
        openAPIV3Schema:
          type: object
          description: A model name that clients request. It defines an alias, a fallback chain or a price.
          required:
            - spec
          properties:
            spec:
              description: The desired state.
              type: object
              properties:
                name:
                  description: "The name that clients send as `model`. Default: metadata.name."
                  type: string
                  minLength: 1
                  maxLength: 253
                operation:
                  default: chat
                  description: The type of model, which determines the routes that serve it.
                  type: string
                  enum:
                    - chat
                    - embedding
                    - image
                    - speech
                    - transcription
                maxOutputTokens:
                  description: The output cap for requests that specify none.
                  type: integer
                  minimum: 1
                  maximum: 100000000
                contextWindow:
                  description: "Tokens to hold for input of unknown size. Default: the catalogue's."
                  type: integer
                  minimum: 1
                  maximum: 100000000
                extraParameters:
                  description: Request body fields to allow in addition to those that the route supports.
                  maxItems: 100
                  type: array
                  items:
                    type: string
                    minLength: 1
                    maxLength: 253
                namespaceSelector:
                  description: "The namespaces that may use the Model. Default: all."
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
                endpoints:
                  minItems: 1
                  maxItems: 32
                  type: array
                  items:
                    type: object
                    properties:
                      provider:
                        type: string
                        maxLength: 253
                        description: The Provider to send requests to.
                        x-kubernetes-validations:
                          - rule: self.matches(r'^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$')
                            message: must be lower-case letters, digits, "-" and ".", starting and ending with a letter or digit
                      model:
                        type: string
                        minLength: 1
                        maxLength: 2048
                        description: The provider's name for the model, or Azure's deployment.
                      price:
                        description: Overrides the catalogue's price.
                        type: object
                        properties:
                          input:
                            description: USD per million input tokens.
                            minimum: 0
                            x-kubernetes-preserve-unknown-fields: true
                          output:
                            description: USD per million output tokens, reasoning included.
                            minimum: 0
                            x-kubernetes-preserve-unknown-fields: true
                          cacheRead:
                            description: "USD per million tokens read from the prompt cache. Default: input."
                            minimum: 0
                            x-kubernetes-preserve-unknown-fields: true
                          cacheWrite:
                            description: "USD per million tokens written to the prompt cache. Default: input."
                            minimum: 0
                            x-kubernetes-preserve-unknown-fields: true
                          cacheWrite1h:
                            description: "USD per million tokens cached for an hour. Default: cacheWrite."
                            minimum: 0
                            x-kubernetes-preserve-unknown-fields: true
                          inputAudio:
                            description: "USD per million audio input tokens. Default: input."
                            minimum: 0
                            x-kubernetes-preserve-unknown-fields: true
                          outputAudio:
                            description: "USD per million audio output tokens. Default: output."
                            minimum: 0
                            x-kubernetes-preserve-unknown-fields: true
                          inputImage:
                            description: "USD per million image input tokens. Default: input."
                            minimum: 0
                            x-kubernetes-preserve-unknown-fields: true
                          outputImage:
                            description: "USD per million image output tokens. Default: output."
                            minimum: 0
                            x-kubernetes-preserve-unknown-fields: true
                          perImage:
                            description: USD per generated image.
                            minimum: 0
                            x-kubernetes-preserve-unknown-fields: true
                          perMillionCharacters:
                            description: USD per million characters of synthesized speech.
                            minimum: 0
                            x-kubernetes-preserve-unknown-fields: true
                          perSecond:
                            description: USD per second of audio.
                            minimum: 0
                            x-kubernetes-preserve-unknown-fields: true
                          perSearch:
                            description: "USD per web search that the provider runs. Default: 0.01."
                            minimum: 0
                            x-kubernetes-preserve-unknown-fields: true
                          perFileSearch:
                            description: "USD per file search that the provider runs. Default: 0.0025."
                            minimum: 0
                            x-kubernetes-preserve-unknown-fields: true
                          perContainer:
                            description: "USD per GB of each container that the provider starts to run code. Default: 0.03. On Messages, USD per request that runs code. Default: 0.004166667."
                            minimum: 0
                            x-kubernetes-preserve-unknown-fields: true
                          toolImage:
                            description: "USD per million tokens that the provider's image tool generates. Default: outputImage, else 30."
                            minimum: 0
                            x-kubernetes-preserve-unknown-fields: true
                      priority:
                        default: 0
                        description: Lower priorities are tried first.
                        type: integer
                        minimum: 0
                        maximum: 1000
                      weight:
                        description: The endpoint's share of traffic within its priority. With no weights, endpoints are tried in order.
                        type: integer
                        minimum: 0
                        maximum: 1000000
                    required:
                      - provider
                      - model
                  description: The endpoints that serve the Model. Later ones are fallbacks.
              required:
                - endpoints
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
