import { ApiError, quoteTruncated } from '../../../core/errors.ts';
import {
  type Identity,
  MAX_REASON_LENGTH,
  type PolicyVoteCount,
  type RequestSpec,
  type Vote,
} from '../../../crds/resources/approval-request.ts';
import { toTimestamp } from '../../../kube/conditions.ts';
import type { ApprovalRequest } from './change.ts';
import { filterIdentityGroups, includesIdentity, matchPolicies, type PolicyContext } from './gate.ts';

/** Counts against the current policies, so the vote of an approver who has since been removed does not count. */
export function countVotes(spec: RequestSpec, context: PolicyContext): PolicyVoteCount[] {
  const approvals = (spec.votes ?? []).filter(({ vote }) => vote === 'approve');
  return matchPolicies(spec, spec.requester, context).required.map(({ name, approvers }) => ({
    name,
    ...approvers,
    approvedBy: approvals.filter((voter) => includesIdentity(approvers, voter)).map(({ username }) => username),
  }));
}

export function isSatisfied({ approvedBy, required }: PolicyVoteCount): boolean {
  return approvedBy.length >= required;
}

export function findDenial({ votes }: RequestSpec): Vote | undefined {
  return votes?.find(({ vote }) => vote === 'deny');
}

export function describeDenial({ username, reason }: Vote): string {
  return `denied by ${username}${reason ? `: ${reason}` : ''}`;
}

export function hasEnded({ status }: ApprovalRequest): boolean {
  return (status?.phase ?? 'Pending') !== 'Pending';
}

/** Returns text to follow "waits for", such as `2 more approvals from group finance (policy spending)`. */
export function describeMissingApprovals(voteCounts: PolicyVoteCount[]): string {
  const descriptions = voteCounts
    .filter((voteCount) => !isSatisfied(voteCount))
    .map(({ name, required, approvedBy, users = [], groups = [] }) => {
      const missingCount = required - approvedBy.length;
      const missing = `${missingCount}${approvedBy.length > 0 ? ' more' : ''} approval${missingCount > 1 ? 's' : ''}`;
      const approvers = [...groups.map((group) => `group ${group}`), ...users].join(' or ');
      return approvers ? `${missing} from ${approvers} (policy ${name})` : `the invalid policy ${name} to be corrected`;
    });
  return descriptions.join(', and ') || 'the operator to apply it';
}

/** Returns the error that a vote from `voter` would get, or undefined if it would be accepted. */
export function findVoteError(
  request: ApprovalRequest,
  voter: Identity,
  context: PolicyContext,
  now: Date,
): ApiError | undefined {
  const { spec, status } = request;
  const createClosedError = (reason: string) =>
    new ApiError('invalid_request', `this request does not accept votes: ${reason}`);
  const denial = findDenial(spec);
  if (denial) return createClosedError(`it was ${describeDenial(denial)}`);
  if (hasEnded(request)) return createClosedError(`it is ${status?.phase}`);
  if (now.getTime() >= Date.parse(spec.expiresAt)) return createClosedError('it is Expired');
  const voteCounts = countVotes(spec, context);
  if (voteCounts.every(isSatisfied)) return createClosedError('it needs no more approvals');

  if (voter.username === spec.requester.username) {
    return new ApiError('permission', 'you requested this change, so someone else must vote on it');
  }
  if (!voteCounts.some((approvers) => includesIdentity(approvers, voter))) {
    const missing = describeMissingApprovals(voteCounts);
    return new ApiError('permission', `${voter.username} is not an approver; it waits for ${missing}`);
  }
  if (spec.votes?.some(({ username }) => username === voter.username)) {
    return new ApiError('invalid_request', `${voter.username} has already voted`);
  }
}

/** Returns the request's votes with the new vote appended. Throws an `ApiError` if the vote is not allowed. */
export function castVote(
  request: ApprovalRequest,
  voter: Identity,
  { vote, reason }: { vote: string; reason?: string | undefined },
  context: PolicyContext,
  now: Date,
): Vote[] {
  if (vote !== 'approve' && vote !== 'deny') {
    const message = `a vote is "approve" or "deny", not ${quoteTruncated(vote)}`;
    throw new ApiError('invalid_request', message, { param: 'vote' });
  }
  requireValidReason(reason);
  const error = findVoteError(request, voter, context, now);
  if (error) throw error;
  const newVote: Vote = { ...filterIdentityGroups(voter, context.policies), vote, reason, at: toTimestamp(now) };
  return [...(request.spec.votes ?? []), newVote];
}

export function requireValidReason(reason = ''): void {
  if (reason.length <= MAX_REASON_LENGTH) return;
  throw new ApiError('invalid_request', `a reason is at most ${MAX_REASON_LENGTH} characters`, { param: 'reason' });
}
