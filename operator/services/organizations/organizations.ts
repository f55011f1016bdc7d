import { createHmac } from 'node:crypto';
import pMap from 'p-map';
import { compileConfig } from '../../../config/compile.ts';
import type { OrganizationUpdate } from '../../../config/feed-protocol.ts';
import type { ResourceError } from '../../../config/resource-error.ts';
import type { SidecarConfig } from '../../../config/sidecar-config.ts';
import { CONFIG_KINDS, isNamespaced } from '../../../crds/kinds.ts';
import type { SecretSource } from '../../../crds/resources/provider.ts';
import type { ObjectMeta } from '../../../kube/objects.ts';
import { getSecretValue, INTERNAL_SECRET_LABEL } from '../../../kube/secrets.ts';
import type { LedgerAdmin } from '../../../ledger/admin/admin.ts';
import { readOrganizationIndex } from '../../../ledger/reports/organization-index.ts';
import type { Scheduler } from '../../scheduler.ts';
import type { Store } from '../store.ts';
import type { RedisAccounts } from './redis-access.ts';
import { type ValidatedResource, validateCached } from './resources.ts';

const SHARED_KINDS = CONFIG_KINDS.filter((kind) => !isNamespaced(kind));
const NAMESPACED_KINDS = CONFIG_KINDS.filter(isNamespaced);

/** pMap options: the number of organizations that one periodic task or API request processes concurrently. */
export const CONCURRENCY = { concurrency: 8 };

/** A namespace and its compiled config. `config` contains provider credentials: never log it. */
export interface Organization extends OrganizationUpdate {
  name: string;
  uid: string;
  /** The namespace's Wallets, Budgets, RateLimits and ApiKeys. */
  resources: ValidatedResource[];
  configErrors: ResourceError[];
}

/** The entries that cluster-scoped limits add to one namespace's config. */
export type ClusterLimits = Pick<SidecarConfig, 'budgets' | 'blocks'>;

/** A cache of each namespace's config, invalidated on change and compiled lazily. */
export class Organizations {
  readonly #store: Store;
  readonly #scheduler: Scheduler;
  readonly #redisAccounts: RedisAccounts;
  readonly #versionKey: string;
  readonly #cache = new Map<string, Organization>();
  readonly #activeNames = new Set<string>();
  readonly #listeners: ((namespace: string | undefined) => void)[] = [];
  #getClusterLimits = (_namespace: ObjectMeta): ClusterLimits => ({ budgets: [], blocks: [] });

  /** `versionKey` is a secret that all replicas share, so that a config version reveals nothing about credentials. */
  constructor(store: Store, scheduler: Scheduler, redisAccounts: RedisAccounts, versionKey: string) {
    this.#store = store;
    this.#scheduler = scheduler;
    this.#redisAccounts = redisAccounts;
    this.#versionKey = versionKey;
    for (const kind of CONFIG_KINDS)
      store.getInformer(kind).onChange(({ metadata }) => this.invalidate(metadata.namespace));
    store.namespaces.onChange(({ metadata }) => this.invalidate(metadata.name));
    store.secrets.onChange(() => this.invalidate());
  }

  get(name: string): Organization | undefined {
    const namespace = this.#store.namespaces.get(name);
    return namespace && this.#cache.getOrInsertComputed(name, () => this.#compileOrganization(namespace.metadata));
  }

  /** Lists the namespaces that have, or have had, a Bursar resource or an injected pod. */
  list(): Organization[] {
    const informers = [this.#store.pods, ...NAMESPACED_KINDS.map((kind) => this.#store.getInformer(kind))];
    for (const { name } of this.#store.namespaces.list().map(({ metadata }) => metadata)) {
      if (this.#activeNames.has(name)) continue;
      if (informers.some((informer) => informer.list(name).length > 0)) this.#activeNames.add(name);
    }
    for (const name of this.#activeNames) if (!this.#store.namespaces.get(name)) this.#activeNames.delete(name);
    return [...this.#activeNames].flatMap((name) => this.get(name) ?? []);
  }

  listNames(): string[] {
    return this.list().map(({ name }) => name);
  }

  /** Lists every organization that may have spend on `days`, including deleted ones. */
  async listNamesForDays(ledger: LedgerAdmin, days: string[]): Promise<string[]> {
    return [...new Set([...this.listNames(), ...(await readOrganizationIndex(ledger.redis, days))])];
  }

  /** Lists the Providers and Models, which all organizations share. */
  listSharedResources(): ValidatedResource[] {
    return SHARED_KINDS.flatMap((kind) => this.#store.list(kind).map(validateCached));
  }

  /** Runs `task` periodically for each organization. A failure for one organization does not skip the others. */
  runForEachOnLeader(name: string, intervalMs: number, task: (organization: Organization) => Promise<void>): void {
    this.#scheduler.runOnLeader(name, intervalMs, async () => {
      const errors: unknown[] = [];
      const runTask = async (organizationName: string): Promise<void> => {
        const organization = this.#scheduler.isLeader && this.get(organizationName);
        if (organization) await task(organization).catch((error) => errors.push(error));
      };
      await pMap(this.listNames(), runTask, CONCURRENCY);
      if (errors.length > 0) throw errors[0];
    });
  }

  /** `getLimits` must return the same limits on every replica. The caller must call `invalidate` when they change. */
  setClusterLimitSource(getLimits: (namespace: ObjectMeta) => ClusterLimits): void {
    this.#getClusterLimits = getLimits;
    this.invalidate();
  }

  /** Evicts the config of `namespace`, or all configs. Sidecars get an update only if the recompiled config differs. */
  invalidate(namespace?: string): void {
    if (namespace) this.#cache.delete(namespace);
    else this.#cache.clear();
    for (const listener of this.#listeners) listener(namespace);
  }

  onInvalidate(listener: (namespace: string | undefined) => void): void {
    this.#listeners.push(listener);
  }

  readonly readSecret = ({ secretRef }: SecretSource): string | undefined => {
    if (!secretRef) return undefined;
    const secret = this.#store.secrets.get(secretRef.name, this.#store.operatorNamespace);
    return secret?.metadata.labels?.[INTERNAL_SECRET_LABEL] ? undefined : getSecretValue(secret, secretRef.key);
  };

  #compileOrganization(namespace: ObjectMeta): Organization {
    const { name, uid } = namespace;
    const resources = NAMESPACED_KINDS.flatMap((kind) => this.#store.list(kind, name).map(validateCached));
    const effectiveResources = [...this.listSharedResources(), ...resources].flatMap(({ resource }) => resource ?? []);
    const { config, errors } = compileConfig(effectiveResources, namespace, this.readSecret);
    const { budgets, blocks } = this.#getClusterLimits(namespace);
    config.budgets.push(...budgets);
    config.blocks = [...resources.flatMap(({ block }) => block ?? []), ...blocks];
    config.blocks.sort((a, b) => a.message.localeCompare(b.message));
    const redis = this.#redisAccounts.getOrganizationAccess(namespace);
    const hmac = createHmac('sha256', this.#versionKey).update(JSON.stringify([config, redis]));
    const version = hmac.digest('hex').slice(0, 16);
    return { name, uid, resources, configErrors: errors, config, redis, version };
  }
}
