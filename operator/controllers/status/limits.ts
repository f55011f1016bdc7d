/** Reconciles the status of Wallets, Budgets, RateLimits and ApiKeys. */

import { isDeepStrictEqual } from 'node:util';
import { hasFlag } from '../../../crds/kinds.ts';
import { buildConditions } from '../../../kube/conditions.ts';
import type { LedgerReader } from '../../../ledger/reports/reader.ts';
import type { Dependencies } from '../../dependencies.ts';
import type { Organization } from '../../services/organizations/organizations.ts';
import type { ValidatedResource } from '../../services/organizations/resources.ts';
import { type ActivitySnapshot, filterStaleResources, readActivitySnapshot } from '../../services/spend/activity.ts';
import { buildBudgetStatus, buildThresholdEvent, buildWalletStatus } from '../../services/spend/status.ts';
import { buildAcceptedCondition, buildEnforcedCondition, type StatusFields, updateStatus } from './conditions.ts';
import { type Rollout, RolloutTracker } from './rollouts.ts';

export const STATUS_INTERVAL_MS = 1000;
/** Spend changes with every request and each update is an etcd write, so spend-only changes are written less often. */
export const RUNS_PER_SPEND_UPDATE = 5;

export function reconcileLimitStatus(
  dependencies: Dependencies<'events' | 'kube' | 'ledger' | 'organizations' | 'store'>,
): void {
  const { ledger, organizations, store } = dependencies;
  const states = new Map<string, { tracker: RolloutTracker; runCount: number }>();
  // Any change to a resource, even to its status, creates a new Organization object, which has no entry here.
  const lastSnapshots = new WeakMap<Organization, ActivitySnapshot | undefined>();
  store.namespaces.onChange(({ metadata }) => store.namespaces.get(metadata.name) ?? states.delete(metadata.name));

  organizations.runForEachOnLeader('status', STATUS_INTERVAL_MS, async (organization) => {
    const { name, version } = organization;
    const state = states.getOrInsertComputed(name, () => ({ tracker: new RolloutTracker(), runCount: 0 }));
    const isSpendDue = state.runCount++ % RUNS_PER_SPEND_UPDATE === 0;

    const snapshot = await readActivitySnapshot(ledger, name).catch(() => undefined);
    const staleResources = filterStaleResources(organization.resources, lastSnapshots.get(organization), snapshot);
    if (staleResources.length === 0) return;
    const spend =
      snapshot && (await readSpend(ledger.createReader(name), staleResources, snapshot.nowMs).catch(() => undefined));
    // If the config changed during the reads, sidecars may have reported a version newer than `version`.
    if (organizations.get(name)?.version !== version) return;

    const metadataList = organization.resources.map(({ stored }) => stored.metadata);
    const rollouts = spend && state.tracker.countSidecars(metadataList, version, snapshot.sidecars);
    for (const [index, resource] of staleResources.entries()) {
      const rollout = rollouts?.get(resource.stored.metadata.uid);
      await reconcileResource(dependencies, organization, resource, { rollout, spend: spend?.[index], isSpendDue });
    }
    if (isSpendDue) lastSnapshots.set(organization, spend && snapshot);
  });
}

function readSpend(reader: LedgerReader, resources: ValidatedResource[], nowMs: number): Promise<StatusFields[]> {
  const readFields = async ({ resource }: ValidatedResource): Promise<StatusFields> => {
    if (resource?.kind === 'Wallet') return buildWalletStatus(resource, await reader.readWallet());
    if (resource?.kind !== 'Budget') return {};
    const spend = await reader.readBudget({ name: resource.metadata.name, ...resource.spec }, nowMs);
    return buildBudgetStatus(resource, spend);
  };
  return Promise.all(resources.map(readFields));
}

/** While Redis is unavailable, `rollout` and `spend` are undefined and the status keeps its previous spend. */
async function reconcileResource(
  clients: Dependencies<'events' | 'kube'>,
  organization: Organization,
  validated: ValidatedResource,
  { rollout, spend, isSpendDue }: { rollout?: Rollout; spend?: StatusFields; isSpendDue: boolean },
): Promise<void> {
  const { stored, resource } = validated;
  const accepted = buildAcceptedCondition(validated, organization.configErrors);
  // ApiKeys omit the sidecar count, which would update every ApiKey whenever a pod starts or stops.
  const conditions = [accepted, buildEnforcedCondition(accepted, rollout, hasFlag(stored.kind, 'limit'))];
  if (!hasFlag(stored.kind, 'limit')) {
    await updateStatus(clients, stored, conditions);
    return;
  }

  const previous = (stored.status ?? {}) as StatusFields;
  const sidecars = rollout && `${accepted.status ? rollout.upToDate : 0}/${rollout.live}`;
  const fields = { ...(spend ?? previous), sidecars, acceptedSpec: resource?.spec };
  const event = resource?.kind === 'Budget' && buildThresholdEvent(resource, previous, fields);
  const hasConditionChanged = !isDeepStrictEqual(buildConditions(stored, conditions), stored.status?.conditions);
  if (!event && !hasConditionChanged && !isSpendDue) return;
  if ((await updateStatus(clients, stored, conditions, fields)) && event) {
    await clients.events.record(stored, 'Warning', event.reason, event.message);
  }
}
