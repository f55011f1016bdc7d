import type { VNode } from 'preact';
import { useEffect } from 'preact/hooks';
import { Link, useLocation } from 'wouter-preact';
import type { ApprovalRequestResponse } from '../../core/api/resources.ts';
import { queryClient } from '../api/client.ts';
import { isPending, useApproval, useApprovals } from '../api/queries.ts';
import { RelativeTime } from '../components/data-display.tsx';
import { Card, Page } from '../components/page.tsx';
import { EmptyState, QueryBoundary } from '../components/states.tsx';
import { type Column, Table } from '../components/table.tsx';
import { buildHref } from '../routing.ts';
import { ApprovalCard, formatApprovalTitle, PhaseBadge } from './approval-card.tsx';

export function ApprovalsPage({ organization }: { organization: string }): VNode {
  const [, navigate] = useLocation();
  const getHref = ({ metadata }: ApprovalRequestResponse): string =>
    buildHref(organization, 'approvals', metadata.namespace, metadata.name);
  const decidedColumns: Column<ApprovalRequestResponse>[] = [
    {
      title: 'Change',
      cell: (request) => <Link href={getHref(request)}>{formatApprovalTitle(request)}</Link>,
      detail: ({ metadata }) => metadata.namespace,
    },
    { title: 'Asked by', class: 'wide-only', cell: ({ spec }) => spec.requester.username },
    { title: 'Outcome', cell: (request) => <PhaseBadge request={request} /> },
    {
      title: 'When',
      class: 'wide-only',
      cell: ({ status }) => status?.decidedAt && <RelativeTime at={status.decidedAt} />,
    },
  ];
  return (
    <Page title="Approvals" subtitle="Changes that a policy holds back until enough approvers agree">
      <QueryBoundary query={useApprovals(organization)}>
        {(requests) => {
          const [pending, decided] = [requests.filter(isPending), requests.filter((request) => !isPending(request))];
          return (
            <>
              {pending.length === 0 && (
                <div class="card">
                  <EmptyState title="Nothing is waiting">
                    A change that an ApprovalPolicy gates will appear here.
                  </EmptyState>
                </div>
              )}
              {pending.map((request) => (
                // After a vote, open the request's page: it shows the result, and no other card moves under the pointer.
                <ApprovalCard
                  key={request.metadata.uid}
                  request={request}
                  href={getHref(request)}
                  onVoted={() => navigate(getHref(request))}
                />
              ))}
              {decided.length > 0 && (
                <Card title="Decided">
                  <Table label="Decided" rows={decided} columns={decidedColumns} />
                </Card>
              )}
            </>
          );
        }}
      </QueryBoundary>
    </Page>
  );
}

export function ApprovalPage({ organization, id }: { organization: string; id: string }): VNode {
  const query = useApproval(organization, id);
  const phase = query.data?.status?.phase;
  // A decision changes the list of approvals, and possibly a budget.
  useEffect(() => {
    if (phase && phase !== 'Pending') void queryClient.invalidateQueries();
  }, [phase]);
  return (
    <Page title="Approval request" subtitle={<code>{id}</code>}>
      <QueryBoundary query={query} notFoundMessage="It was withdrawn, or you have no access to it.">
        {(request) => <ApprovalCard request={request} />}
      </QueryBoundary>
    </Page>
  );
}
