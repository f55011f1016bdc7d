import { formatUtcDay, getPeriodBounds } from '../../../core/periods.ts';
import { indexOrganizations } from '../../../ledger/reports/organization-index.ts';
import { listRetainedDays } from '../../../ledger/reports/usage.ts';
import type { Dependencies } from '../../dependencies.ts';
import {
  buildClusterLimits,
  getNamespaceSelector,
  isNamespaceSelected,
  type TotalSpend,
  toNamespaceBudget,
  type ValidatedClusterBudget,
} from '../../services/cluster-limits.ts';
import type { Organization } from '../../services/organizations/organizations.ts';
import { validateCached } from '../../services/organizations/resources.ts';
import { SpendAggregator } from './spend-aggregator.ts';

type EnforcerDependencies = Dependencies<'ledger' | 'organizations' | 'store'>;

/** The maximum delay in detecting a namespace's first charge if it arrives after the namespace is deselected. */
const SCAN_INTERVAL_MS = 10_000;

/** Sums and enforces ClusterBudgets on every replica, so that blocking needs neither a leader nor the API server. */
export class ClusterBudgetEnforcer {
  readonly #dependencies: EnforcerDependencies;
  readonly #lastScanAtMs = new WeakMap<SpendAggregator, number>();
  #aggregators = new Map<string, SpendAggregator>();
  #redisClockOffsetMs = 0;
  #publishedLimitsJson = '';

  constructor({ ledger, organizations, store }: EnforcerDependencies) {
    this.#dependencies = { ledger, organizations, store };
    store.getInformer('ClusterBudget').onChange(() => this.#publishLimits());
    organizations.setClusterLimitSource((namespace) => {
      const matching = this.listBudgets().filter((budget) => isNamespaceSelected(budget, namespace));
      const limits = matching.map((budget) => buildClusterLimits(budget, this.getTotalSpend(budget)));
      return { budgets: limits.flatMap(({ budgets }) => budgets), blocks: limits.flatMap(({ blocks }) => blocks) };
    });
  }

  listBudgets(): ValidatedClusterBudget[] {
    const budgets = this.#dependencies.store.list('ClusterBudget').map(validateCached);
    return budgets.sort((a, b) => (a.stored.metadata.name < b.stored.metadata.name ? -1 : 1));
  }

  listSelectedOrganizations(budget: ValidatedClusterBudget): Organization[] {
    const { organizations, store } = this.#dependencies;
    return organizations.list().filter(({ name }) => {
      const namespace = store.namespaces.get(name);
      return namespace && isNamespaceSelected(budget, namespace.metadata);
    });
  }

  /** Returns undefined if `budget` has never had a valid spec. */
  getTotalSpend(budget: ValidatedClusterBudget): TotalSpend | undefined {
    return this.#getAggregator(budget)?.getTotal(budget.stored.status);
  }

  /** Reads the counters of organizations that are selected or already have spend, then updates the blocks. */
  async pollActiveCounters(): Promise<void> {
    const { ledger } = this.#dependencies;
    if (this.listBudgets().length === 0) return;
    const syncClock = async (): Promise<void> => {
      this.#redisClockOffsetMs = (await ledger.readTimeMs()) - Date.now();
    };
    await Promise.all([
      syncClock(),
      this.#updateEachBudget((budget, aggregator) => {
        const selectedNames = this.listSelectedOrganizations(budget).map(({ name }) => name);
        return aggregator.readCounters(ledger, [...selectedNames, ...aggregator.organizationsWithSpend]);
      }),
    ]);
  }

  /** Reads the counters of all indexed organizations, to include relabelled and deleted namespaces. */
  scanAllCounters(): Promise<void> {
    const { ledger, organizations } = this.#dependencies;
    return this.#updateEachBudget(async (_, aggregator) => {
      if (aggregator.isComplete && performance.now() - (this.#lastScanAtMs.get(aggregator) ?? 0) < SCAN_INTERVAL_MS)
        return;
      const today = formatUtcDay(Date.now() + this.#redisClockOffsetMs);
      const days = listRetainedDays(formatUtcDay(aggregator.period.startsAtMs), today);
      await aggregator.readAllCounters(ledger, await organizations.listNamesForDays(ledger, days));
      this.#lastScanAtMs.set(aggregator, performance.now());
      // Monthly indexes expire and a `total` period does not, so carry deleted namespaces into this month's index.
      if (aggregator.period.id === 'total')
        await indexOrganizations(ledger.redis, today.slice(0, 7), aggregator.organizationsWithSpend);
    });
  }

  async #updateEachBudget(
    update: (budget: ValidatedClusterBudget, aggregator: SpendAggregator) => Promise<void>,
  ): Promise<void> {
    const updates = this.listBudgets().map(async (budget) => {
      const aggregator = this.#getAggregator(budget);
      if (aggregator) await update(budget, aggregator).finally(() => this.#publishLimits());
    });
    await Promise.all(updates);
  }

  #getAggregator({ resource }: ValidatedClusterBudget): SpendAggregator | undefined {
    if (!resource) return undefined;
    const { metadata, spec } = resource;
    const period = getPeriodBounds(spec.period, spec.timeZone, Date.now() + this.#redisClockOffsetMs);
    const cached = this.#aggregators.get(metadata.name);
    if (cached?.period.id === period.id && cached.period.endsAtMs === period.endsAtMs) return cached;
    const aggregator = new SpendAggregator(toNamespaceBudget(resource).metadata.name, period);
    this.#aggregators.set(metadata.name, aggregator);
    return aggregator;
  }

  /** Recompiling every organization is expensive, so configs are invalidated only if a selector or limit changed. */
  #publishLimits(): void {
    const { organizations, store } = this.#dependencies;
    const informer = store.getInformer('ClusterBudget');
    this.#aggregators = new Map([...this.#aggregators].filter(([name]) => informer.get(name)));
    const budgets = this.listBudgets();
    const limits = budgets.map((budget) => buildClusterLimits(budget, this.getTotalSpend(budget)));
    const limitsJson = JSON.stringify([budgets.map(getNamespaceSelector), limits]);
    if (limitsJson === this.#publishedLimitsJson) return;
    this.#publishedLimitsJson = limitsJson;
    organizations.invalidate();
  }
}
