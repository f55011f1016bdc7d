/** Computes the next phase of a pending ApprovalRequest. */

import type { Phase, PolicyVoteCount, RequestSpec, ResourceContent } from '../../../crds/resources/approval-request.ts';
import type { StoredResource } from '../../../kube/objects.ts';
import { extractContent, serializeRelevantFields } from './change.ts';
import type { PolicyContext } from './gate.ts';
import { countVotes, describeDenial, describeMissingApprovals, findDenial, isSatisfied } from './votes.ts';

export interface Decision {
  phase: Phase;
  message: string;
  voteCounts: PolicyVoteCount[];
  /** The change must be written before `phase` is reported. */
  needsWrite?: true;
}

export function decideRequest(
  spec: RequestSpec,
  target: StoredResource | undefined,
  context: PolicyContext,
  now: Date,
): Decision {
  const voteCounts = countVotes(spec, context);
  const toDecision = (phase: Phase, message: string): Decision => ({ phase, message, voteCounts });
  const denial = findDenial(spec);
  if (denial) return toDecision('Denied', describeDenial(denial));

  const isApproved = voteCounts.length > 0 && voteCounts.every(isSatisfied);
  const applied = toDecision('Applied', `approved by ${spec.votes?.map(({ username }) => username).join(', ')}`);
  // The operator may have crashed between writing the change and updating the request's status.
  if (isApproved && isWritten(spec, target)) return applied;
  if (!isUnchanged(spec, target)) return toDecision('Stale', `the ${spec.target.kind} has changed since this request`);
  if (now.getTime() >= Date.parse(spec.expiresAt)) return toDecision('Expired', `not approved by ${spec.expiresAt}`);
  // The change is not applied automatically: it has no approval, and the requester may have abandoned it.
  if (voteCounts.length === 0) return toDecision('Stale', 'no policy gates this change any more; send it again');
  if (isApproved) return { ...applied, needsWrite: true };
  return toDecision('Pending', `waits for ${describeMissingApprovals(voteCounts)}`);
}

function isUnchanged(spec: RequestSpec, target: StoredResource | undefined): boolean {
  if (!spec.before || !target) return !spec.before && !target;
  const { uid, generation } = target.metadata;
  return uid === spec.target.uid && generation === spec.target.generation && hasContent(spec, target, spec.before);
}

function isWritten(spec: RequestSpec, target: StoredResource | undefined): boolean {
  const isSameObject = target?.metadata.uid === spec.target.uid;
  if (!spec.after) return !isSameObject || target?.metadata.deletionTimestamp !== undefined;
  return target !== undefined && (isSameObject || !spec.before) && hasContent(spec, target, spec.after);
}

function hasContent({ target: { kind } }: RequestSpec, target: StoredResource, expected: ResourceContent): boolean {
  return serializeRelevantFields(kind, extractContent(target)) === serializeRelevantFields(kind, expected);
}
