import { useMutation } from '@tanstack/preact-query';
import type { VNode } from 'preact';
import { useRef } from 'preact/hooks';
import type { ApprovalRequestResponse } from '../../core/api/resources.ts';
import { callApi, queryClient } from '../api/client.ts';
import { buildApiPath, useAccess } from '../api/queries.ts';
import { Notice, QueryBoundary } from '../components/states.tsx';

type Props = { request: ApprovalRequestResponse; onVoted?(): void };

/** Hides the buttons from users who cannot vote. That is not access control: the API authorizes every vote. */
export function VoteForm({ request, onVoted }: Props): VNode {
  const { namespace, name } = request.metadata;
  const path = buildApiPath(namespace, 'approval-requests', name);
  const reasonInput = useRef<HTMLTextAreaElement>(null);
  const voteMutation = useMutation({
    async mutationFn(vote: 'approve' | 'deny') {
      const reason = reasonInput.current?.value.trim() || undefined;
      if (vote === 'deny' && !reason) {
        reasonInput.current?.focus();
        throw new Error('Give a reason, so that the requester knows why it was denied.');
      }
      queryClient.setQueryData([path], await callApi(`${path}/${vote}`, { reason }));
      onVoted?.();
    },
  });
  const renderButton = (vote: 'approve' | 'deny', label: string, className: string): VNode => (
    <button type="button" class={className} disabled={voteMutation.isPending} onClick={() => voteMutation.mutate(vote)}>
      {label}
    </button>
  );

  return (
    <QueryBoundary query={useAccess(namespace)}>
      {({ username, operations, scopes }) => {
        if (request.spec.votes?.some((vote) => vote.username === username)) {
          return <Notice tone="success">Your vote is recorded.</Notice>;
        }
        if (!operations.includes('approveApprovalRequest')) {
          const missingPermission = scopes.includes('bursar:approve')
            ? `that takes the ClusterRole bursar-approver in ${namespace}`
            : 'your token lacks the scope bursar:approve';
          return <Notice tone="neutral">You cannot vote: {missingPermission}.</Notice>;
        }
        if (request.voteRefusal) return <Notice tone="neutral">You cannot vote: {request.voteRefusal}.</Notice>;
        return (
          <div class="stack vote-form">
            <label>
              <span>
                Reason <span class="muted">(needed to deny)</span>
              </span>
              <textarea ref={reasonInput} rows={2} />
            </label>
            {voteMutation.error && <Notice tone="danger">{voteMutation.error.message}</Notice>}
            <div class="row">
              {renderButton('approve', 'Approve', 'primary')}
              {renderButton('deny', 'Deny', 'danger')}
            </div>
          </div>
        );
      }}
    </QueryBoundary>
  );
}
