import { toNano } from '../../../core/money.ts';
import type { PeriodBounds } from '../../../core/periods.ts';
import type { ClusterBudgetStatus } from '../../../crds/status.ts';
import type { LedgerAdmin } from '../../../ledger/admin/admin.ts';
import { getBudgetKey } from '../../../ledger/redis/keys.ts';
import type { TotalSpend } from '../../services/cluster-limits.ts';

/** Caches and sums the per-organization Redis counters of one ClusterBudget in one period. */
export class SpendAggregator {
  readonly period: PeriodBounds;
  readonly #key: string;
  readonly #spentByOrganization = new Map<string, bigint>();
  /** Whether the counter of every organization that may have spend has been read at least once. */
  isComplete = false;

  constructor(budgetName: string, period: PeriodBounds) {
    this.period = period;
    this.#key = getBudgetKey(budgetName, period.id);
  }

  /** Includes organizations that the ClusterBudget has stopped selecting. */
  get organizationsWithSpend(): string[] {
    return [...this.#spentByOrganization.keys()];
  }

  /** Until `isComplete`, such as after a restart, `status.spent` for the same period is the lower bound. */
  getTotal(status: ClusterBudgetStatus | undefined): TotalSpend {
    const sum = this.#spentByOrganization.values().reduce((total, spent) => total + spent, 0n);
    const lowerBound = !this.isComplete && status?.period === this.period.id ? toNano(status.spent ?? 0) : 0n;
    return { period: this.period, spentNanoUsd: sum > lowerBound ? sum : lowerBound };
  }

  /** A counter whose read fails keeps its cached value. Waits for all reads, then rejects if any failed. */
  async readCounters(ledger: LedgerAdmin, organizations: Iterable<string>): Promise<void> {
    const reads = [...new Set(organizations)].map(async (organization) => {
      const { spentNanoUsd } = await ledger.createReader(organization).readCounter({ key: this.#key, scopeSuffix: '' });
      if (spentNanoUsd > 0n) this.#spentByOrganization.set(organization, spentNanoUsd);
      else this.#spentByOrganization.delete(organization);
    });
    await Promise.allSettled(reads);
    await Promise.all(reads);
  }

  async readAllCounters(ledger: LedgerAdmin, organizations: string[]): Promise<void> {
    await this.readCounters(ledger, [...organizations, ...this.organizationsWithSpend]);
    this.isComplete = true;
  }
}
