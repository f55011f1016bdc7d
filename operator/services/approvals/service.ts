/** Receives every change from the webhook or the management API, and allows it or opens an ApprovalRequest. */

import { parseDurationMs } from '../../../core/duration.ts';
import { ApiError } from '../../../core/errors.ts';
import type { Identity, RequestSpec } from '../../../crds/resources/approval-request.ts';
import { API_VERSION } from '../../../crds/resources/fields.ts';
import { ignoreStatus, type KubeClient } from '../../../kube/client.ts';
import { toTimestamp } from '../../../kube/conditions.ts';
import { buildResourcePath } from '../../../kube/objects.ts';
import type { Store } from '../store.ts';
import { validateSpec } from '../validation.ts';
import { type ApprovalRequest, type Change, computeDigest } from './change.ts';
import { summarizeChange } from './differences.ts';
import { filterIdentityGroups, matchPolicies, type Policy, type PolicyContext } from './gate.ts';
import { fetchPolicyContext } from './policy-context.ts';
import type { ApprovalRecorder } from './recorder.ts';
import {
  countVotes,
  describeDenial,
  describeMissingApprovals,
  findDenial,
  hasEnded,
  requireValidReason,
} from './votes.ts';

export type FieldOwnership = Pick<RequestSpec, 'fieldManager' | 'managedFields'>;

interface Submission extends FieldOwnership {
  change: Change;
  requester: Identity;
  dryRun?: boolean | undefined;
}

const DIGEST_LABEL = 'bursar.dev/change';
/** Per namespace. Stops a client that submits a different change on every retry from filling etcd. */
const MAX_PENDING_REQUESTS = 200;

export class ApprovalService {
  readonly recorder: ApprovalRecorder;
  readonly #kube: KubeClient;
  readonly #store: Store;

  constructor(kube: KubeClient, store: Store, recorder: ApprovalRecorder) {
    this.#kube = kube;
    this.#store = store;
    this.recorder = recorder;
  }

  /** Resolves with any warnings if `change` may be written immediately. Otherwise throws an `ApiError`. */
  async submit({ change, requester, dryRun, ...fieldOwnership }: Submission): Promise<string[]> {
    const context = await fetchPolicyContext(this.#kube, change.target.namespace);
    if (change.operation === 'Delete' && context.isNamespaceTerminating) return [];
    const { required, waived } = matchPolicies(change, requester, context);
    if (required.length + waived.length === 0) return [];
    await this.#validateChange(change);

    const summary = summarizeChange(change);
    if (required.length === 0) {
      const warning = `${requester.username} is exempt from ApprovalPolicy ${joinNames(waived)}: ${summary}`;
      const subject = { apiVersion: API_VERSION, kind: change.target.kind, metadata: change.target };
      if (!dryRun) await this.recorder.recordExemption(subject, warning);
      return [warning];
    }
    // Flux stops after a rejected dry run, so it would never send the write that opens a request.
    if (dryRun) return [`approval_required: this change will wait for approval under policy ${joinNames(required)}`];

    const ttlMs = Math.min(...required.map(({ expiresAfter }) => parseDurationMs(expiresAfter)));
    const request = await this.#findOrCreateRequest({
      ...change,
      ...fieldOwnership,
      summary,
      requester: filterIdentityGroups(requester, context.policies),
      expiresAt: toTimestamp(new Date(Date.now() + ttlMs)),
    });
    throw createApprovalRequiredError(request, context);
  }

  /** Rejects a change that could never be written. The API server checks this only during or after admission. */
  async #validateChange({ operation, target, after, reason }: Change): Promise<void> {
    requireValidReason(reason);
    const { kind, name } = target;
    const subject = `${kind} "${name}"`;
    const error = after && validateSpec({ apiVersion: API_VERSION, kind, metadata: target as never, ...after }).error;
    if (error) throw new ApiError('invalid_request', `${subject} is invalid: ${error}`);
    if (operation === 'Create' && (await this.#kube.find(buildResourcePath(kind, target)))) {
      throw new ApiError('invalid_request', `${subject} already exists`, { status: 409 });
    }
  }

  /** Reuses a pending or denied request for the same change. Concurrent replicas generate the same name. */
  async #findOrCreateRequest(spec: RequestSpec): Promise<ApprovalRequest> {
    const namespace = spec.target.namespace ?? this.#store.operatorNamespace;
    const path = buildResourcePath('ApprovalRequest', { namespace });
    const digest = computeDigest(spec);
    const query = new URLSearchParams({ labelSelector: `${DIGEST_LABEL}=${digest}` });
    const { items: existing } = await this.#kube.get<{ items: ApprovalRequest[] }>(`${path}?${query}`);
    const reusable = existing.find((request) => !hasEnded(request) || findDenial(request.spec));
    if (reusable) return reusable;

    const cached = this.#store.list('ApprovalRequest', namespace) as ApprovalRequest[];
    if (cached.filter((request) => !hasEnded(request)).length >= MAX_PENDING_REQUESTS) {
      const message = `${MAX_PENDING_REQUESTS} requests are already pending in ${namespace}; vote on or withdraw some`;
      throw new ApiError('invalid_request', message);
    }
    const name = generateRequestName(spec, digest, existing);
    const metadata = { name, labels: { [DIGEST_LABEL]: digest } };
    const manifest = { apiVersion: API_VERSION, kind: 'ApprovalRequest', metadata, spec };
    const request = await ignoreStatus(this.#kube.create<ApprovalRequest>(path, manifest), 409);
    if (!request) return this.#kube.get(`${path}/${name}`);
    const message = `${spec.requester.username} requests: ${spec.summary}`;
    await this.recorder.recordOutcome('Requested', spec.target.kind, request, message);
    return request;
  }
}

function joinNames(policies: Policy[]): string {
  return policies.map(({ name }) => name).join(', ');
}

/** Returns a name such as `budget-monthly-3f9a1c07d2`, or `budget-monthly-3f9a1c07d2-2` if that exists. */
function generateRequestName({ target }: RequestSpec, digest: string, existing: ApprovalRequest[]): string {
  const prefix = `${target.kind.toLowerCase()}-${target.name.replaceAll('.', '-').slice(0, 30)}-${digest.slice(0, 10)}`;
  const usedNames = new Set(existing.map(({ metadata }) => metadata.name));
  let name = prefix;
  for (let suffix = 2; usedNames.has(name); suffix++) name = `${prefix}-${suffix}`;
  return name;
}

function createApprovalRequiredError({ metadata, spec }: ApprovalRequest, context: PolicyContext): ApiError {
  const { name, namespace } = metadata;
  const denial = findDenial(spec);
  const state = denial
    ? `was ${describeDenial(denial)}. To ask again, give a new reason in the annotation bursar.dev/reason`
    : `waits for ${describeMissingApprovals(countVotes(spec, context))}. Approvers run: kubectl bursar approve ${name} -n ${namespace}`;
  const extra = { approval_request_id: name };
  return new ApiError('approval_required', `ApprovalRequest ${name} ${state}`, { extra });
}
