/** Allows users only two writes to an ApprovalRequest: a vote, and deletion by its requester. */

import { ApiError } from '../../core/errors.ts';
import { type Identity, REASON_ANNOTATION, VOTE_ANNOTATION } from '../../crds/resources/approval-request.ts';
import { type ApprovalRequest, toCanonicalJson } from '../services/approvals/change.ts';
import type { LivePolicyContext } from '../services/approvals/policy-context.ts';
import { castVote, findDenial, hasEnded } from '../services/approvals/votes.ts';
import type { AdmissionRequest, PatchOperation } from '../services/webhook.ts';

/** Returns the patch that records a vote, if any. Throws an `ApiError` if the edit is not allowed. */
export function reviewRequestEdit(
  { object, oldObject, subResource }: AdmissionRequest<ApprovalRequest>,
  user: Identity,
  context: LivePolicyContext,
  now: Date,
): PatchOperation[] | undefined {
  if (!oldObject || subResource) {
    throw new ApiError('permission', "only Bursar's operator writes an ApprovalRequest; make the change itself");
  }
  if (!object) {
    const isPending = !hasEnded(oldObject) && !findDenial(oldObject.spec);
    if (context.isNamespaceTerminating || (isPending && user.username === oldObject.spec.requester.username)) return;
    const message = 'only its requester may withdraw a request, and only while it is Pending; the operator removes it';
    throw new ApiError('permission', `${message} 30 days after it ends`);
  }

  const { [VOTE_ANNOTATION]: vote, [REASON_ANNOTATION]: reason, ...annotations } = object.metadata.annotations ?? {};
  const edited = { ...object, metadata: { ...object.metadata, annotations } };
  const hasOtherEdits = serializeImmutableFields(edited) !== serializeImmutableFields(oldObject);
  if (hasOtherEdits || (vote === undefined && reason !== undefined)) {
    const message = `an ApprovalRequest cannot be edited; to vote, annotate it with ${VOTE_ANNOTATION}=approve or deny`;
    throw new ApiError('permission', message);
  }
  if (vote === undefined) return;
  // Remove the vote annotations, so that the next voter's edit is not mistaken for a repeat of this one.
  return [
    { op: 'add', path: '/spec/votes', value: castVote(oldObject, user, { vote, reason }, context, now) },
    { op: 'add', path: '/metadata/annotations', value: annotations },
  ];
}

function serializeImmutableFields({ metadata, spec }: ApprovalRequest): string {
  const { labels = {}, annotations = {}, ownerReferences = [] } = metadata;
  const { finalizers } = metadata as { finalizers?: string[] };
  return toCanonicalJson([spec, labels, annotations, ownerReferences, finalizers]);
}
