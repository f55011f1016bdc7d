/** Schedules the enforcement of ClusterBudgets on every replica, and reconciles their status on the leader. */

import { isDeepStrictEqual } from 'node:util';
import { buildConditions } from '../../../kube/conditions.ts';
import type { Dependencies } from '../../dependencies.ts';
import {
  buildBlock,
  type TotalSpend,
  toNamespaceBudget,
  type ValidatedClusterBudget,
} from '../../services/cluster-limits.ts';
import { buildBudgetStatus, buildThresholdEvent } from '../../services/spend/status.ts';
import {
  buildAcceptedCondition,
  buildEnforcedCondition,
  type StatusFields,
  updateStatus,
} from '../status/conditions.ts';
import { RUNS_PER_SPEND_UPDATE, STATUS_INTERVAL_MS } from '../status/limits.ts';
import { type Rollout, RolloutTracker } from '../status/rollouts.ts';
import { ClusterBudgetEnforcer } from './enforcer.ts';

/** Accounts for most of the delay between the charge that exhausts a ClusterBudget and its block. */
const POLL_INTERVAL_MS = 250;

export function enforceClusterBudgets(
  dependencies: Dependencies<'events' | 'kube' | 'ledger' | 'organizations' | 'scheduler' | 'store'>,
): void {
  const { scheduler } = dependencies;
  const enforcer = new ClusterBudgetEnforcer(dependencies);
  scheduler.runOnAllReplicas('cluster budget sums', POLL_INTERVAL_MS, () => enforcer.pollActiveCounters());
  // A separate task, since the scan may rebuild the organization index, which can take seconds.
  scheduler.runOnAllReplicas('cluster budget sweep', POLL_INTERVAL_MS, () => enforcer.scanAllCounters());
  reconcileClusterBudgetStatus(dependencies, enforcer);
}

/** Records an Event at each threshold, and when a block starts or ends. */
function reconcileClusterBudgetStatus(
  { events, kube, ledger, scheduler }: Dependencies<'events' | 'kube' | 'ledger' | 'scheduler'>,
  enforcer: ClusterBudgetEnforcer,
): void {
  let trackers = new Map<string, RolloutTracker>();
  let runCount = 0;

  scheduler.runOnLeader('cluster budget status', STATUS_INTERVAL_MS, async () => {
    const isSpendDue = runCount++ % RUNS_PER_SPEND_UPDATE === 0;
    const previousTrackers = trackers;
    trackers = new Map();

    const readRollout = async (budget: ValidatedClusterBudget): Promise<Rollout> => {
      const { metadata } = budget.stored;
      const total = { upToDate: 0, live: 0 };
      const reads = enforcer.listSelectedOrganizations(budget).map(async ({ name, version }) => {
        const key = `${metadata.uid} ${name}`;
        const tracker = previousTrackers.get(key) ?? new RolloutTracker();
        trackers.set(key, tracker);
        const sidecars = await ledger.listLiveSidecars(name);
        const rollout = tracker.countSidecars([metadata], version, sidecars).get(metadata.uid);
        total.upToDate += rollout?.upToDate ?? 0;
        total.live += rollout?.live ?? 0;
      });
      await Promise.all(reads);
      return total;
    };

    const updates = enforcer.listBudgets().map(async (budget) => {
      const rollout = await readRollout(budget).catch(() => undefined);
      const spend = buildSpendFields(budget, enforcer.getTotalSpend(budget));
      const namespaceCount = enforcer.listSelectedOrganizations(budget).length;
      await reconcileBudget({ events, kube }, budget, rollout, { ...spend, namespaces: namespaceCount }, isSpendDue);
    });
    await Promise.all(updates);
  });
}

function buildSpendFields({ resource, block }: ValidatedClusterBudget, total: TotalSpend | undefined): StatusFields {
  if (!resource || !total) return { blocking: block !== undefined };
  return {
    ...buildBudgetStatus(toNamespaceBudget(resource), { ...total, heldNanoUsd: 0n, spentByOwner: new Map() }),
    period: total.period.id,
    blocking: buildBlock(resource, total) !== undefined,
    acceptedSpec: resource.spec,
  };
}

async function reconcileBudget(
  { events, kube }: Dependencies<'events' | 'kube'>,
  budget: ValidatedClusterBudget,
  rollout: Rollout | undefined,
  observed: StatusFields,
  isSpendDue: boolean,
): Promise<void> {
  const { stored, resource } = budget;
  const previous = stored.status ?? {};
  const accepted = buildAcceptedCondition(budget, []);
  const conditions = [accepted, buildEnforcedCondition(accepted, rollout, true)];
  const fields = { ...observed, sidecars: rollout && `${accepted.status ? rollout.upToDate : 0}/${rollout.live}` };
  const event = resource && buildThresholdEvent(toNamespaceBudget(resource), previous, fields);
  const hasBlockingChanged = fields.blocking !== (previous.blocking ?? false);
  const hasConditionChanged = !isDeepStrictEqual(buildConditions(stored, conditions), previous.conditions);
  if (!event && !hasBlockingChanged && !hasConditionChanged && !isSpendDue) return;
  if (!(await updateStatus({ events, kube }, stored, conditions, fields))) return;

  if (event) await events.record(stored, 'Warning', event.reason, event.message);
  if (!hasBlockingChanged) return;
  const scope = `the namespaces that it selects (${fields.namespaces})`;
  if (fields.blocking) await events.record(stored, 'Warning', 'Blocking', `every paid request is rejected in ${scope}`);
  else await events.record(stored, 'Normal', 'Unblocked', `requests are admitted again in ${scope}`);
}
