/** A common view of Budgets and ClusterBudgets, with their current spend and spend history. */

import { toNano } from '../../../core/money.ts';
import { getPeriodBounds } from '../../../core/periods.ts';
import type { Budget } from '../../../crds/resources/budget.ts';
import type { LedgerAdmin } from '../../../ledger/admin/admin.ts';
import { BudgetHistory } from '../../../ledger/reports/budget-history.ts';
import type { BudgetSpend } from '../../../ledger/reports/reader.ts';
import { toNamespaceBudget } from '../cluster-limits.ts';
import type { Organizations } from '../organizations/organizations.ts';
import { validateCached } from '../organizations/resources.ts';
import type { Store } from '../store.ts';

export interface BudgetView {
  /** Empty for a ClusterBudget. */
  organization: string;
  budget: Budget;
  history: BudgetHistory;
  readSpend(nowMs: number): Promise<BudgetSpend>;
}

/** The pseudo-organization whose Redis keys store ClusterBudget history. Namespace names cannot contain a dot. */
export const CLUSTER_HISTORY_ORGANIZATION = '.cluster';

export function listBudgetViews(ledger: LedgerAdmin, organizations: Organizations, organization: string): BudgetView[] {
  return (organizations.get(organization)?.resources ?? []).flatMap(({ resource: budget }): BudgetView[] => {
    if (budget?.kind !== 'Budget') return [];
    const counter = { name: budget.metadata.name, ...budget.spec };
    const history = new BudgetHistory(ledger.redis, organization, counter);
    const readSpend = (nowMs: number) => ledger.createReader(organization).readBudget(counter, nowMs);
    return [{ organization, budget, history, readSpend }];
  });
}

/** A ClusterBudget's spend is read from its status, which is at most a few seconds old. */
export function listClusterBudgetViews(ledger: LedgerAdmin, store: Store): BudgetView[] {
  const budgets = store.list('ClusterBudget').map(validateCached);
  return budgets.flatMap(({ resource, stored: { status } }): BudgetView[] => {
    if (!resource || !status?.period) return [];
    const { metadata } = resource;
    const budget = toNamespaceBudget(resource);
    const spec = { ...budget.spec, selector: resource.spec.namespaceSelector };
    const readSpend = async (nowMs: number): Promise<BudgetSpend> => {
      const period = getPeriodBounds(spec.period, spec.timeZone, nowMs);
      const spentNanoUsd = toNano((status.period === period.id && status.spent) || 0);
      return { period, spentNanoUsd, heldNanoUsd: 0n, spentByOwner: new Map() };
    };
    const history = new BudgetHistory(ledger.redis, CLUSTER_HISTORY_ORGANIZATION, { name: metadata.name, ...spec });
    return [{ organization: '', budget: { ...budget, metadata, spec }, history, readSpend }];
  });
}
