/** Compiles validated resources into one organization's sidecar config. The output depends only on the input. */

import { toNano } from '../core/money.ts';
import type { Labels } from '../core/selectors.ts';
import { type ConfigKind, type ConfigResource, isNamespaced } from '../crds/kinds.ts';
import type { ApiKey } from '../crds/resources/api-key.ts';
import type { Budget } from '../crds/resources/budget.ts';
import type { Wallet } from '../crds/resources/wallet.ts';
import { compileModels, compileProviders, type SecretReader } from './compile-catalog.ts';
import type { ResourceError } from './resource-error.ts';
import type { BudgetConfig, KeyConfig, SidecarConfig, WalletConfig } from './sidecar-config.ts';

export interface Namespace {
  name: string;
  /** Default: `name`, because there is no UID outside a cluster. */
  uid?: string | undefined;
  labels?: Labels | undefined;
}

export interface CompileResult {
  config: SidecarConfig;
  /** Why resources were omitted from `config`. An omission never loosens a limit. */
  errors: ResourceError[];
}

/** A resource without `metadata.namespace` belongs to `namespace`. */
export function compileConfig(
  resources: readonly ConfigResource[],
  namespace: Namespace,
  readSecret: SecretReader = () => undefined,
): CompileResult {
  const errors: ResourceError[] = [];
  const labels = { ...namespace.labels, 'kubernetes.io/metadata.name': namespace.name };
  const listResources = <Kind extends ConfigKind>(kind: Kind): Extract<ConfigResource, { kind: Kind }>[] =>
    resources
      .filter((resource): resource is Extract<ConfigResource, { kind: Kind }> => resource.kind === kind)
      .filter(({ metadata }) => !isNamespaced(kind) || (metadata.namespace ?? namespace.name) === namespace.name)
      .sort((a, b) => (a.metadata.name < b.metadata.name ? -1 : 1));

  const providers = compileProviders(listResources('Provider'), labels, readSecret, errors);
  const config: SidecarConfig = {
    namespace: namespace.name,
    namespaceUid: namespace.uid ?? namespace.name,
    providers,
    models: compileModels(listResources('Model'), listResources('Provider'), providers, labels, errors),
    wallet: compileWallet(listResources('Wallet'), errors),
    budgets: listResources('Budget').map(compileBudget),
    rateLimits: listResources('RateLimit').map(({ metadata, spec }) => ({ name: metadata.name, ...spec })),
    keys: compileKeys(listResources('ApiKey'), errors),
    blocks: [],
  };
  return { config, errors };
}

export function sumCredits({ spec }: Wallet): bigint | null {
  return spec.credits?.reduce((sum, { amount }) => sum + toNano(amount), 0n) ?? null;
}

/** With several Wallets, the minimum credit and minimum allowance apply, so adding or lowering one never adds funds. */
function compileWallet(wallets: Wallet[], errors: ResourceError[]): WalletConfig | null {
  const getCreditTotal = (wallet: Wallet): number => Number(sumCredits(wallet) ?? Number.MAX_VALUE);
  const [wallet, ...conflictingWallets] = wallets.sort((a, b) => getCreditTotal(a) - getCreditTotal(b));
  if (!wallet) return null;
  for (const resource of conflictingWallets) {
    const message = `a namespace has one Wallet, and "${wallet.metadata.name}" is in use; move these credits to it`;
    errors.push({ resource, path: ['metadata', 'name'], reason: 'Conflicted', message });
  }
  const [allowance] = wallets.map(({ spec }) => toNano(spec.outageAllowance ?? 0)).sort((a, b) => Number(a - b));
  return { creditsNanoUsd: sumCredits(wallet)?.toString() ?? null, outageAllowanceNanoUsd: String(allowance) };
}

export function compileBudget({ metadata, spec: { amount, ...spec } }: Budget): BudgetConfig {
  return { name: metadata.name, amountNanoUsd: toNano(amount).toString(), ...spec };
}

/** Omits ApiKeys that share a hash, because the key could bypass the limits or revocation of one of them. */
function compileKeys(keys: ApiKey[], errors: ResourceError[]): KeyConfig[] {
  const keysByHash = Map.groupBy(keys, ({ spec }) => spec.sha256.toLowerCase());
  return keys.flatMap((resource): KeyConfig[] => {
    const { revoked, expiresAt, ...spec } = resource.spec;
    const sha256 = spec.sha256.toLowerCase();
    if (keysByHash.get(sha256)?.length !== 1) {
      const message = 'another ApiKey has the same hash; give each its own key';
      errors.push({ resource, path: ['spec', 'sha256'], reason: 'Conflicted', message });
      return [];
    }
    if (revoked) return [];
    const { name, labels = {} } = resource.metadata;
    return [{ ...spec, name, sha256, labels, expiresAtMs: expiresAt ? Date.parse(expiresAt) : undefined }];
  });
}
