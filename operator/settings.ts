/** The operator's configuration. The chart sets each field through a flag of `bursar operator`. */
export interface Settings {
  /** The name of the operator's Service, Lease and webhook configurations, and the prefix of its Secrets. */
  name: string;
  namespace: string;
  /** The TLS port, for webhooks and the config feed. */
  port: number;
  /** The Service port through which sidecars reach `port`. */
  servicePort: number;
  /** The plain HTTP port, for metrics and probes. */
  adminPort: number;
  /** Defaults to all interfaces. */
  bindAddress?: string;
  leaseSeconds: number;
  redisUrl: string;
  /** The Secret whose `password` entry authenticates `redisUrl`. The operator creates it if it is missing. */
  redisPasswordSecret?: string;
  /** PEM CA bundle that verifies the Redis server's certificate. */
  redisCa?: string;
  /** Each organization's Redis user is created by the operator, supplied by an admin, or shared with the operator. */
  redisUsers: 'managed' | 'supplied' | 'shared';
  sidecar: SidecarTemplate;
  /** If unset, the management API accepts only Kubernetes tokens. */
  oidc?: OidcSettings;
  /** The console's OAuth client at `oidc.issuer`. If unset, users sign in by pasting a token. */
  consoleClient?: ConsoleClient;
  logLevel: string;
}

export interface SidecarTemplate {
  image: string;
  imagePullPolicy?: string;
  imagePullSecrets?: { name: string }[];
  resources?: { requests?: Record<string, string>; limits?: Record<string, string> };
  env?: { name: string; value?: string }[];
}

export interface OidcSettings {
  issuer: string;
  audience: string;
  usernameClaim: string;
  usernamePrefix: string;
  groupsClaim: string;
  groupsPrefix: string;
  /** PEM CA bundle, for an issuer with a private CA. */
  caBundle?: string;
}

export interface ConsoleClient {
  clientId: string;
  scopes: string[];
  /** Extra parameters of the authorization request, such as `audience` or `resource`. */
  parameters: Record<string, string>;
}
