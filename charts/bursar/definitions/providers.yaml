# Generated from crds/ by `npm run crds`. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: providers.bursar.dev
  annotations:
    helm.sh/resource-policy: keep
spec:
  group: bursar.dev
  scope: Cluster
  names:
    kind: Provider
    plural: providers
    singular: provider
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
          name: Type
          jsonPath: .spec.type
        - type: string
          name: Region
          jsonPath: .spec.region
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
          description: An account at an LLM vendor, or a compatible server.
          required:
            - spec
          properties:
            spec:
              description: The desired state.
              type: object
              properties:
                type:
                  type: string
                  enum:
                    - openai
                    - azure
                    - anthropic
                    - gemini
                    - vertex
                    - bedrock
                  description: The provider's API format. Compatible servers, such as vLLM, are openai.
                baseUrl:
                  description: The base URL, in the form that the vendor's SDK accepts. The default depends on type.
                  type: string
                  maxLength: 2048
                credentials:
                  description: The API key.
                  type: object
                  properties:
                    secretRef:
                      description: Reads the value from a Secret.
                      type: object
                      properties:
                        name:
                          type: string
                          maxLength: 253
                          description: A Secret in the operator's namespace.
                          x-kubernetes-validations:
                            - rule: self.matches(r'^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$')
                              message: must be lower-case letters, digits, "-" and ".", starting and ending with a letter or digit
                        key:
                          type: string
                          minLength: 1
                          maxLength: 253
                          description: The key within the Secret.
                      required:
                        - name
                        - key
                    env:
                      description: Reads the value from this environment variable. For config files only.
                      type: string
                      minLength: 1
                      maxLength: 253
                serviceAccount:
                  description: "vertex: a service account's JSON key, in place of an API key."
                  type: object
                  properties:
                    secretRef:
                      description: Reads the value from a Secret.
                      type: object
                      properties:
                        name:
                          type: string
                          maxLength: 253
                          description: A Secret in the operator's namespace.
                          x-kubernetes-validations:
                            - rule: self.matches(r'^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$')
                              message: must be lower-case letters, digits, "-" and ".", starting and ending with a letter or digit
                        key:
                          type: string
                          minLength: 1
                          maxLength: 253
                          description: The key within the Secret.
                      required:
                        - name
                        - key
                    env:
                      description: Reads the value from this environment variable. For config files only.
                      type: string
                      minLength: 1
                      maxLength: 253
                awsCredentials:
                  description: "bedrock: keys for SigV4, in place of an API key."
                  type: object
                  properties:
                    accessKeyId:
                      type: object
                      properties:
                        secretRef:
                          description: Reads the value from a Secret.
                          type: object
                          properties:
                            name:
                              type: string
                              maxLength: 253
                              description: A Secret in the operator's namespace.
                              x-kubernetes-validations:
                                - rule: self.matches(r'^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$')
                                  message: must be lower-case letters, digits, "-" and ".", starting and ending with a letter or digit
                            key:
                              type: string
                              minLength: 1
                              maxLength: 253
                              description: The key within the Secret.
                          required:
                            - name
                            - key
                        env:
                          description: Reads the value from this environment variable. For config files only.
                          type: string
                          minLength: 1
                          maxLength: 253
                      description: The access key id.
                    secretAccessKey:
                      type: object
                      properties:
                        secretRef:
                          description: Reads the value from a Secret.
                          type: object
                          properties:
                            name:
                              type: string
                              maxLength: 253
                              description: A Secret in the operator's namespace.
                              x-kubernetes-validations:
                                - rule: self.matches(r'^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$')
                                  message: must be lower-case letters, digits, "-" and ".", starting and ending with a letter or digit
                            key:
                              type: string
                              minLength: 1
                              maxLength: 253
                              description: The key within the Secret.
                          required:
                            - name
                            - key
                        env:
                          description: Reads the value from this environment variable. For config files only.
                          type: string
                          minLength: 1
                          maxLength: 253
                      description: The secret access key.
                    sessionToken:
                      description: The session token of temporary credentials.
                      type: object
                      properties:
                        secretRef:
                          description: Reads the value from a Secret.
                          type: object
                          properties:
                            name:
                              type: string
                              maxLength: 253
                              description: A Secret in the operator's namespace.
                              x-kubernetes-validations:
                                - rule: self.matches(r'^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$')
                                  message: must be lower-case letters, digits, "-" and ".", starting and ending with a letter or digit
                            key:
                              type: string
                              minLength: 1
                              maxLength: 253
                              description: The key within the Secret.
                          required:
                            - name
                            - key
                        env:
                          description: Reads the value from this environment variable. For config files only.
                          type: string
                          minLength: 1
                          maxLength: 253
                  required:
                    - accessKeyId
                    - secretAccessKey
                apiVersion:
                  description: "azure, gemini, vertex: the API version to request."
                  type: string
                  maxLength: 63
                  x-kubernetes-validations:
                    - rule: self.matches(r'^[A-Za-z0-9][-A-Za-z0-9_.:]*$')
                      message: must be letters, digits and dashes, such as us-east-1
                project:
                  description: "vertex: the project. Default: the service account's."
                  type: string
                  maxLength: 63
                  x-kubernetes-validations:
                    - rule: self.matches(r'^[A-Za-z0-9][-A-Za-z0-9_.:]*$')
                      message: must be letters, digits and dashes, such as us-east-1
                models:
                  description: Patterns of the provider's own model names that clients may request.
                  maxItems: 100
                  type: array
                  items:
                    type: string
                    minLength: 1
                    maxLength: 253
                catalogue:
                  description: "The genai-prices provider id used for pricing. Default: derived from baseUrl or type."
                  type: string
                  minLength: 1
                  maxLength: 253
                fallbackPrice:
                  description: The price of models that are not in the catalogue. Such charges are marked estimated.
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
                priceMultiplier:
                  default: 1
                  description: "Scales every price of this provider: 0.85 for a 15% discount."
                  minimum: 0
                  x-kubernetes-preserve-unknown-fields: true
                region:
                  description: The region that constraints match; also the location for vertex and bedrock.
                  type: string
                  maxLength: 63
                  x-kubernetes-validations:
                    - rule: self.matches(r'^[A-Za-z0-9][-A-Za-z0-9_.:]*$')
                      message: must be letters, digits and dashes, such as us-east-1
                traits:
                  description: Properties that clients can require, such as zero-retention.
                  maxItems: 100
                  type: array
                  items:
                    type: string
                    minLength: 1
                    maxLength: 253
                timeout:
                  default: 10m
                  description: "The idle timeout: the maximum time without data, before or during a response."
                  type: string
                  maxLength: 32
                  x-kubernetes-validations:
                    - rule: self.matches(r'^(\d{1,6}(\.\d{1,3})?(ms|s|m|h))+$')
                      message: must be a duration such as 30s, 10m or 1h30m
                drainTimeout:
                  default: 60s
                  description: How long to keep reading a response for its usage report after the client disconnects. 0s cancels the generation.
                  type: string
                  maxLength: 32
                  x-kubernetes-validations:
                    - rule: self.matches(r'^(\d{1,6}(\.\d{1,3})?(ms|s|m|h))+$')
                      message: must be a duration such as 30s, 10m or 1h30m
                proxyUrl:
                  description: The HTTP proxy for requests to the provider.
                  type: string
                  maxLength: 2048
                caBundle:
                  description: PEM certificates to trust in addition to the public root CAs.
                  type: string
                  maxLength: 1000000
                extraParameters:
                  description: Request body fields to allow in addition to those that the route supports.
                  maxItems: 100
                  type: array
                  items:
                    type: string
                    minLength: 1
                    maxLength: 253
                allowStoredState:
                  default: false
                  description: Lets requests reference any file or conversation in the provider account, regardless of who created it.
                  type: boolean
                namespaceSelector:
                  description: "The namespaces that may use the Provider. Default: all."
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
                - type
              x-kubernetes-validations:
                - rule: self.type != 'azure' || has(self.baseUrl)
                  fieldPath: .baseUrl
                  message: is required for azure, such as https://NAME.openai.azure.com
                - rule: self.type != 'bedrock' || has(self.region)
                  fieldPath: .region
                  message: is required for bedrock, such as us-east-1
                - rule: "!has(self.credentials) || !has(self.credentials.env)"
                  fieldPath: .credentials.env
                  message: is for config files only; use secretRef, with a Secret in the operator's namespace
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
