/**
 * One organization's compiled config, as plain JSON. This is a wire format: the operator sends it to sidecars of
 * earlier releases, so properties must not be renamed or removed, including those copied from a resource's spec.
 */

import type { Labels } from '../core/selectors.ts';
import type { ApiKey } from '../crds/resources/api-key.ts';
import type { Budget } from '../crds/resources/budget.ts';
import type { Model } from '../crds/resources/model.ts';
import type { Price } from '../crds/resources/price.ts';
import type { Provider } from '../crds/resources/provider.ts';
import type { RateLimit } from '../crds/resources/rate-limit.ts';

export interface SidecarConfig {
  namespace: string;
  /** Keys stored responses and request records, so a recreated namespace cannot read those of the deleted one. */
  namespaceUid: string;
  providers: ProviderConfig[];
  models: ModelConfig[];
  wallet: WalletConfig | null;
  budgets: BudgetConfig[];
  rateLimits: RateLimitConfig[];
  keys: KeyConfig[];
  blocks: BlockConfig[];
}

export type ProviderType = Provider['spec']['type'];
export type Operation = Model['spec']['operation'];

/** The rates of a `Price` as decimal USD strings: per million tokens, unless the field name gives another unit. */
export type PriceConfig = { [Field in keyof Price]?: string };

/** The fields of a Provider's spec that compilation converts or drops. */
type SecretField = 'credentials' | 'serviceAccount' | 'awsCredentials';
type ConvertedField = 'fallbackPrice' | 'priceMultiplier' | 'timeout' | 'drainTimeout' | 'namespaceSelector';

export interface ProviderConfig extends Omit<Provider['spec'], SecretField | ConvertedField> {
  name: string;
  apiKey?: string;
  /** A Google service account's key file. */
  serviceAccount?: string;
  awsCredentials?: { accessKeyId: string; secretAccessKey: string; sessionToken?: string };
  fallbackPrice?: PriceConfig;
  priceMultiplier: string;
  timeoutMs: number;
  drainTimeoutMs: number;
}

export interface ModelConfig extends Omit<Model['spec'], 'endpoints' | 'namespaceSelector'> {
  name: string;
  /** Sorted by ascending priority. */
  endpoints: EndpointConfig[];
}

export type EndpointConfig = Omit<Model['spec']['endpoints'][number], 'price'> & { price?: PriceConfig };

export interface WalletConfig {
  /** The sum of all credits, or null when unlimited. */
  creditsNanoUsd: string | null;
  outageAllowanceNanoUsd: string;
}

export type BudgetConfig = Omit<Budget['spec'], 'amount'> & { name: string; amountNanoUsd: string };
export type RateLimitConfig = RateLimit['spec'] & { name: string };
export type LimitConfig = Omit<RateLimitConfig, 'requests' | 'tokens'>;
export type BucketConfig = NonNullable<RateLimitConfig['requests']>;

/** The restrictions that an ApiKey and a pod can both have. */
type CallerRestrictions = Partial<Pick<ApiKey['spec'], 'models' | 'strict' | 'constraints'>>;
export type Constraints = NonNullable<CallerRestrictions['constraints']>;

export interface KeyConfig extends CallerRestrictions {
  name: string;
  sha256: string;
  labels: Labels;
  expiresAtMs?: number;
}

/** A spending block set by the operator. Every paid request gets 402 `budget_exceeded` with `message`. */
export interface BlockConfig {
  name: string;
  message: string;
}

/** The pod that an injected sidecar runs in. Its service account is the caller. */
export interface PodIdentity extends CallerRestrictions {
  name: string;
  serviceAccount: string;
  /** The pod's top-level owner, such as `Deployment/checkout`. */
  workload: string;
  labels: Labels;
  /** Hash of the random API key that only this pod's sidecar accepts. */
  keySha256: string;
}
