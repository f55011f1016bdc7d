import { formatUtcDay } from '../../core/periods.ts';
import { indexOrganizations, rebuildOrganizationIndex } from '../../ledger/reports/organization-index.ts';
import type { Dependencies } from '../dependencies.ts';

/** Short, so that a namespace is indexed before it can start a pod, be charged and be deleted. */
const INDEX_INTERVAL_MS = 1000;
const REBUILD_INTERVAL_MS = 60_000;

/** Adds every existing organization to the index in Redis, so that reports find its spend after it is deleted. */
export function reconcileOrganizationIndex(dependencies: Dependencies<'ledger' | 'organizations' | 'scheduler'>): void {
  const { ledger, organizations, scheduler } = dependencies;
  scheduler.runOnAllReplicas('organization index', INDEX_INTERVAL_MS, () =>
    indexOrganizations(ledger.redis, formatUtcDay(Date.now()).slice(0, 7), organizations.listNames()),
  );
  scheduler.runOnLeader('organization index rebuild', REBUILD_INTERVAL_MS, () =>
    rebuildOrganizationIndex(ledger.redis),
  );
}
