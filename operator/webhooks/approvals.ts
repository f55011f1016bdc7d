/** The approval webhooks. The chart excludes the operator's own service account from them. */

import { ApiError } from '../../core/errors.ts';
import { type Identity, REASON_ANNOTATION } from '../../crds/resources/approval-request.ts';
import type { KubeObject, StoredResource } from '../../kube/objects.ts';
import type { Dependencies } from '../dependencies.ts';
import { type ApprovalRequest, buildChange, toCanonicalJson } from '../services/approvals/change.ts';
import { partitionByExemption } from '../services/approvals/gate.ts';
import { fetchPolicyContext, getCachedClusterBudgets } from '../services/approvals/policy-context.ts';
import { findBypassedPolicies } from '../services/approvals/relabelling.ts';
import type { ApprovalService, FieldOwnership } from '../services/approvals/service.ts';
import { type AdmissionRequest, type AdmissionResponse, createRejection, serveWebhook } from '../services/webhook.ts';
import { reviewRequestEdit } from './approval-request-edits.ts';

const STATUS_REASONS: Record<number, string> = { 403: 'Forbidden', 409: 'AlreadyExists' };

export function serveApprovalWebhook(
  dependencies: Dependencies<'app' | 'approvals' | 'authority' | 'kube' | 'log' | 'metrics' | 'store'>,
): void {
  const { approvals, kube } = dependencies;
  const reviewRequest = async (request: AdmissionRequest<KubeObject>): Promise<AdmissionResponse> => {
    const user = { username: request.userInfo.username, groups: request.userInfo.groups ?? [] };
    const { kind } = request.kind;
    if (kind === 'Namespace') return reviewNamespaceLabels(dependencies, request, user);
    if (kind !== 'ApprovalRequest') return reviewChange(approvals, request as AdmissionRequest<StoredResource>, user);
    const edit = request as AdmissionRequest<ApprovalRequest>;
    const context = await fetchPolicyContext(kube, request.namespace);
    // For a cluster-scoped target, the labels of the request's namespace do not select policies.
    if (!edit.oldObject?.spec.target.namespace) context.namespaceLabels = undefined;
    return { allowed: true, patch: reviewRequestEdit(edit, user, context, new Date()) };
  };
  serveWebhook<KubeObject>(dependencies, 'approvals', (request) => reviewRequest(request).catch(toRejection));
  // Called first, so that the error that users see while the operator is down does not contain the secret path.
  serveWebhook(dependencies, 'operator-is-up', () => ({ allowed: true }));
}

function toRejection(error: unknown): AdmissionResponse {
  if (!(error instanceof ApiError)) throw error;
  const { code, status, message } = error;
  if (code === 'approval_required') return createRejection(`${code}: ${message}`, 403, 'ApprovalRequired');
  return createRejection(message, status, STATUS_REASONS[status]);
}

async function reviewChange(
  approvals: ApprovalService,
  request: AdmissionRequest<StoredResource>,
  requester: Identity,
): Promise<AdmissionResponse> {
  const { object, oldObject, dryRun } = request;
  // The deletion was already admitted, and only a finalizer keeps the object.
  if (!object && oldObject?.metadata.deletionTimestamp) return { allowed: true };
  const reason = (object ?? oldObject)?.metadata.annotations?.[REASON_ANNOTATION];
  const change = buildChange(oldObject ?? undefined, object ?? undefined, reason);
  const warnings = await approvals.submit({ change, requester, dryRun, ...getFieldOwnership(request) });
  return { allowed: true, warnings };
}

/** The API server has already added the change to `managedFields`, under a default manager if the client named none. */
function getFieldOwnership({ object, oldObject, options }: AdmissionRequest<StoredResource>): FieldOwnership {
  const entries = object?.metadata.managedFields ?? [];
  const oldEntries = new Set(oldObject?.metadata.managedFields?.map(toCanonicalJson));
  const fieldManager =
    options?.fieldManager ?? entries.findLast((entry) => !oldEntries.has(toCanonicalJson(entry)))?.manager;
  const ownedEntries = entries.filter(({ manager, subresource }) => manager === fieldManager && !subresource);
  return {
    fieldManager,
    managedFields: ownedEntries.some(({ operation }) => operation === 'Apply') ? ownedEntries : undefined,
  };
}

/** Opens no ApprovalRequest, because applying one would need permission to relabel any namespace. */
async function reviewNamespaceLabels(
  { approvals, kube, store }: Dependencies<'approvals' | 'kube' | 'store'>,
  { object, oldObject, dryRun }: AdmissionRequest<KubeObject>,
  user: Identity,
): Promise<AdmissionResponse> {
  if (!object || !oldObject) return { allowed: true };
  const { name, labels = {} } = object.metadata;
  const clusterBudgets = getCachedClusterBudgets(store);
  const { policies } = await fetchPolicyContext(kube);
  const bypassed = findBypassedPolicies(oldObject.metadata.labels ?? {}, labels, policies, clusterBudgets);
  const { required, waived } = partitionByExemption(user, [...bypassed.keys()]);
  if (required[0]) {
    const message = `these labels would take ${name} out of ${bypassed.get(required[0])}`;
    throw new ApiError('permission', `${message}; change its namespaceSelector first`);
  }
  const warnings = waived.map(
    (policy) => `${user.username} is exempt from ApprovalPolicy ${policy.name}: ${name} leaves ${bypassed.get(policy)}`,
  );
  const subject = { apiVersion: 'v1', kind: 'Namespace', metadata: object.metadata };
  if (!dryRun) for (const warning of warnings) await approvals.recorder.recordExemption(subject, warning);
  return { allowed: true, warnings };
}
