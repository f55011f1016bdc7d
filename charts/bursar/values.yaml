# One image runs the operator and the sidecars. Build it from the Dockerfile and push it to your registry.
image:
  repository: bursar
  tag: "" # Default: the chart's appVersion.
  pullPolicy: IfNotPresent
  # Names of Secrets. Injected pods refer to them too, so each governed namespace needs its own copy.
  pullSecrets: []

operator:
  replicas: 2
  servicePort: 443
  # Duration of the leader election lease, which bounds failover of writes. Sidecars and webhooks do not need a leader.
  leaseSeconds: 15
  logLevel: info
  resources:
    requests: {cpu: 100m, memory: 256Mi}
    limits: {memory: 512Mi}
  env: []
  podAnnotations: {}
  podLabels: {}
  nodeSelector: {}
  tolerations: []
  priorityClassName: ""

# Injected sidecars. A pod's annotations override the resources.
sidecar:
  resources:
    requests: {cpu: 25m, memory: 96Mi}
    limits: {memory: 384Mi}
  env: []

redis:
  # Set one of these to use your own Redis; the chart then deploys none. The server must not evict keys.
  external:
    url: "" # For a URL without a password.
    urlSecret: {} # {name, key}: a Secret key that contains the whole URL, in the release's namespace.
    caSecret: {} # {name, key}: the CA certificate (PEM) of a rediss:// server, if the system does not trust it.
  # Each namespace's sidecars authenticate as a separate Redis user. managed: the operator creates the users.
  # supplied: you create them and list them in the Secret bursar-redis-logins. shared: all sidecars use the operator's
  # credentials, so namespaces are not isolated.
  users: managed
  # The remaining values configure the Redis that the chart deploys.
  answerStorageMiB: 128 # Per-namespace limit on responses stored for idempotent replay.
  image: redis:8.8.0-alpine
  maxMemory: 640mb
  resources:
    requests: {cpu: 100m, memory: 256Mi}
    limits: {memory: 1Gi}
  storage:
    size: 4Gi
    className: "" # Default: the cluster's.
  nodeSelector: {}
  tolerations: []
  priorityClassName: ""

managementApi:
  # Kubernetes tokens always work. If issuer is set, its access tokens work too.
  oidc:
    issuer: ""
    audience: bursar
    # If the API server trusts the same issuer, copy its claims and prefixes, so that a user has one name and one vote.
    usernameClaim: sub
    usernamePrefix: "oidc:"
    groupsClaim: groups
    groupsPrefix: "oidc:"
    caBundle: "" # PEM, for an issuer with a private CA.

console:
  # A pasted Kubernetes token always works. If clientId is set, users can also sign in at managementApi.oidc.issuer.
  oidc:
    clientId: "" # The id of a public client whose redirect URI is https://HOST/console/callback.
    scopes: [openid, "bursar:read", "bursar:approve"]
    parameters: {} # Added to the authorization request, such as audience or resource.

rbac:
  # Lets the built-in view, edit and admin roles read Bursar's namespaced resources, and edit and admin write
  # Budgets, RateLimits and ApiKeys. None of them may write a Wallet.
  aggregate: true
  # Groups that may send the queries of `bursar report`, `top`, `requests` and `doctor`. RBAC still authorizes each query.
  queryGroups: ["system:authenticated"]

monitoring:
  # podMonitor and rules need the Prometheus Operator's CRDs. Its selectors often require a label, such as release: NAME.
  podMonitor: {enabled: false, labels: {}, interval: 30s}
  rules: {enabled: false, labels: {}}
  # A ConfigMap, labelled for Grafana's dashboard sidecar.
  dashboard: {enabled: false, labels: {grafana_dashboard: "1"}}
