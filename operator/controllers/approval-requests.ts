/** Runs on the leader. Applies, denies and expires ApprovalRequests, and deletes them after the retention period. */

import { isDeepStrictEqual } from 'node:util';
import { DAY_MS } from '../../core/periods.ts';
import type { RequestSpec, RequestStatus } from '../../crds/resources/approval-request.ts';
import { hasStatus, type KubeClient } from '../../kube/client.ts';
import { buildConditions, toTimestamp, writeStatus } from '../../kube/conditions.ts';
import { buildResourcePath, type StoredResource } from '../../kube/objects.ts';
import type { Dependencies } from '../dependencies.ts';
import type { ApprovalRequest } from '../services/approvals/change.ts';
import { type Decision, decideRequest } from '../services/approvals/decision.ts';
import { fetchPolicyContext, getCachedPolicyContext } from '../services/approvals/policy-context.ts';
import { hasEnded } from '../services/approvals/votes.ts';
import { transferFieldOwnership, writeChange } from '../services/approvals/write.ts';
import { validateSpec } from '../services/validation.ts';

/** The maximum delay between a watch event, such as the last vote, and its reconciliation. */
const POLL_INTERVAL_MS = 50;
/** Without a watch event, reconciliation only handles expiry and retries failures. */
const RESYNC_INTERVAL_MS = 1000;
/** A denial blocks the same change for as long as its request is retained. */
const RETENTION_MS = 30 * DAY_MS;

export function reconcileApprovals(dependencies: Dependencies<'approvals' | 'kube' | 'scheduler' | 'store'>): void {
  const { kube, scheduler, store } = dependencies;
  let nextResyncAtMs = 0;
  for (const kind of ['ApprovalPolicy', 'ApprovalRequest'] as const) {
    store.getInformer(kind).onChange(() => {
      nextResyncAtMs = 0;
    });
  }

  scheduler.runOnLeader('approvals', POLL_INTERVAL_MS, async () => {
    if (performance.now() < nextResyncAtMs) return;
    nextResyncAtMs = performance.now() + RESYNC_INTERVAL_MS;
    const errors: unknown[] = [];
    for (const request of [...store.list('ApprovalRequest')] as ApprovalRequest[]) {
      if (!scheduler.isLeader) return;
      const task = hasEnded(request) ? deleteAfterRetention(kube, request) : reconcileRequest(dependencies, request);
      // A 409 means a concurrent write, which the next run will see.
      await task.catch((error) => hasStatus(error, 409) || errors.push(error));
    }
    for (const policy of store.list('ApprovalPolicy')) await updatePolicyStatus(kube, policy);
    if (errors.length > 0) throw errors[0];
  });
}

async function reconcileRequest(
  { approvals, kube, store }: Dependencies<'approvals' | 'kube' | 'store'>,
  cached: ApprovalRequest,
): Promise<void> {
  const { kind, name, namespace } = cached.spec.target;
  const cachedTarget = store.getInformer(kind).get(name, namespace);
  const cachedDecision = decideRequest(cached.spec, cachedTarget, getCachedPolicyContext(store, namespace), new Date());
  if (isDeepStrictEqual(buildStatus(cached, cachedDecision), cached.status)) return;

  // The cache may be stale, so read from the API server before writing.
  const request = await kube.find<ApprovalRequest>(buildResourcePath('ApprovalRequest', cached.metadata));
  if (!request || request.metadata.uid !== cached.metadata.uid || hasEnded(request)) return;
  const { spec } = request;
  const [target, policyContext] = await Promise.all([
    kube.find<StoredResource>(buildResourcePath(kind, spec.target)),
    fetchPolicyContext(kube, namespace),
  ]);
  const decision = await applyDecision(kube, spec, target, decideRequest(spec, target, policyContext, new Date()));
  const wasUpdated = await writeStatus(kube, request, buildStatus(request, decision));
  if (!wasUpdated || decision.phase === 'Pending') return;
  const message = `${spec.summary}, for ${spec.requester.username}: ${decision.message}`;
  await approvals.recorder.recordOutcome(decision.phase, kind, request, message);
}

async function applyDecision(
  kube: KubeClient,
  spec: RequestSpec,
  target: StoredResource | undefined,
  decision: Decision,
): Promise<Decision> {
  if (decision.phase !== 'Applied') return decision;
  let writtenTarget = target;
  try {
    if (decision.needsWrite) writtenTarget = await writeChange(kube, spec, target, { fieldManager: spec.fieldManager });
  } catch (error) {
    if (!hasStatus(error, 400, 403, 422)) throw error;
    // Another webhook or a quota rejected the write. A retry could apply the change at an unexpected time.
    const message = `approved, but the write was rejected: ${(error as Error).message}`;
    return { ...decision, phase: 'Stale', message };
  }
  if (spec.after && writtenTarget) await transferFieldOwnership(kube, spec, writtenTarget);
  return decision;
}

function buildStatus(request: ApprovalRequest, { phase, message, voteCounts }: Decision): RequestStatus {
  const approvalCount = voteCounts.reduce((sum, count) => sum + Math.min(count.approvedBy.length, count.required), 0);
  const requiredCount = voteCounts.reduce((sum, { required }) => sum + required, 0);
  const conditionStatus = phase === 'Pending' ? 'Unknown' : phase === 'Applied';
  return {
    phase,
    message,
    approvals: `${approvalCount}/${requiredCount}`,
    policies: voteCounts.toSorted((a, b) => (a.name < b.name ? -1 : 1)),
    conditions: buildConditions(request, [{ type: 'Applied', status: conditionStatus, reason: phase, message }]),
    ...(phase !== 'Pending' && { decidedAt: toTimestamp(new Date()) }),
  };
}

async function deleteAfterRetention(kube: KubeClient, { metadata, status }: ApprovalRequest): Promise<void> {
  if (Date.now() - Date.parse(status?.decidedAt ?? '') > RETENTION_MS) {
    const preconditions = { uid: metadata.uid };
    await kube.request('DELETE', buildResourcePath('ApprovalRequest', metadata), { preconditions });
  }
}

async function updatePolicyStatus(kube: KubeClient, policy: StoredResource<'ApprovalPolicy'>): Promise<void> {
  const { error } = validateSpec(policy);
  const reason = error ? 'Invalid' : 'Accepted';
  const message = error ? `nothing can be loosened until this is corrected: ${error}` : 'The policy is enforced.';
  const conditions = buildConditions(policy, [{ type: 'Accepted', status: !error, reason, message }]);
  await writeStatus(kube, policy, { conditions });
}
