/** Samples the spend of Budgets and ClusterBudgets periodically, for burn-down charts and forecasts. */

import { toNano } from '../../core/money.ts';
import type { Dependencies } from '../dependencies.ts';
import { type BudgetView, listBudgetViews, listClusterBudgetViews } from '../services/burn-down/budget-view.ts';
import type { Organization } from '../services/organizations/organizations.ts';
import { type ActivitySnapshot, filterStaleResources, readActivitySnapshot } from '../services/spend/activity.ts';
import { buildBudgetStatus } from '../services/spend/status.ts';

/** Must be shorter than `SAMPLE_INTERVAL_MS.hour`, so that each interval of an hourly Budget has a sample. */
const INTERVAL_MS = 10_000;

export function recordBudgetHistory(
  dependencies: Dependencies<'ledger' | 'organizations' | 'scheduler' | 'store'>,
): void {
  const { ledger, organizations, scheduler, store } = dependencies;
  const recordSamples = async (views: BudgetView[]): Promise<void> => {
    if (views.length === 0) return;
    const atMs = await ledger.readTimeMs();
    for (const view of views) {
      const { spent } = buildBudgetStatus(view.budget, await view.readSpend(atMs));
      await view.history.add({ atMs, spentNanoUsd: toNano(spent ?? 0) });
    }
  };
  const lastSnapshots = new WeakMap<Organization, ActivitySnapshot>();
  organizations.runForEachOnLeader('budget history', INTERVAL_MS, async (organization) => {
    const snapshot = await readActivitySnapshot(ledger, organization.name);
    if (filterStaleResources(organization.resources, lastSnapshots.get(organization), snapshot).length === 0) return;
    await recordSamples(listBudgetViews(ledger, organizations, organization.name));
    lastSnapshots.set(organization, snapshot);
  });
  scheduler.runOnLeader('cluster budget history', INTERVAL_MS, () =>
    recordSamples(listClusterBudgetViews(ledger, store)),
  );
}
