/** Shows one ApprovalRequest: its diff, its requester, its votes and the vote form. */

import './approvals.css';
import type { VNode } from 'preact';
import { Link } from 'wouter-preact';
import type { ApprovalRequestResponse } from '../../core/api/resources.ts';
import { DECIMAL_PATTERN } from '../../core/money.ts';
import { isPending } from '../api/queries.ts';
import { Badge, RelativeTime } from '../components/data-display.tsx';
import { Heading } from '../components/page.tsx';
import type { Tone } from '../components/states.tsx';
import { type Column, Table } from '../components/table.tsx';
import { formatExactUsd } from '../format.ts';
import { buildHref } from '../routing.ts';
import { VoteForm } from './vote-form.tsx';

type Props = { request: ApprovalRequestResponse };

const OPERATION_LABELS = { Create: 'Create', Update: 'Change', Delete: 'Delete' };
/** Any other phase is neutral. */
const PHASE_TONES: Record<string, Tone> = { Pending: 'warning', Applied: 'success', Denied: 'danger' };
const VOTE_ACTIONS = { approve: 'approved', deny: 'denied' };
const DIFF_COLUMNS: Column<ApprovalRequestResponse['differences'][number]>[] = [
  { title: 'Field', cell: ({ field }) => <code>{field}</code> },
  { title: 'Before', cell: ({ field, from }) => <DiffValue tag="del" field={field} value={from} /> },
  { title: 'After', cell: ({ field, to }) => <DiffValue tag="ins" field={field} value={to} /> },
];

export function formatApprovalTitle({ spec: { operation, target } }: ApprovalRequestResponse): string {
  return `${OPERATION_LABELS[operation]} ${target.kind} “${target.name}”`;
}

export function PhaseBadge({ request: { status } }: Props): VNode {
  const phase = status?.phase ?? 'Pending';
  return (
    <Badge tone={PHASE_TONES[phase] ?? 'neutral'}>
      {phase}
      {phase === 'Pending' && status?.approvals && `, ${status.approvals.replace('/', ' of ')} approvals`}
    </Badge>
  );
}

export function ApprovalCard({ request, href, onVoted }: Props & { href?: string; onVoted?(): void }): VNode {
  const { metadata, spec, status } = request;
  const { requester, reason, votes } = spec;
  const { kind, name, namespace } = spec.target;
  const title = formatApprovalTitle(request);
  const hasBudget = kind.endsWith('Budget') && (status?.phase === 'Applied' ? spec.after : spec.before) !== undefined;
  const subtitle = (
    <>
      {namespace ?? 'Whole cluster'}
      {isPending(request) && (
        <>
          {' · expires '}
          <RelativeTime at={spec.expiresAt} />
        </>
      )}
      {hasBudget && (
        <>
          {' · '}
          <Link href={buildHref('', 'budgets', namespace ?? '', name)}>See the budget</Link>
        </>
      )}
    </>
  );
  return (
    <article class="card stack approval" aria-label={title}>
      <Heading subtitle={subtitle} controls={<PhaseBadge request={request} />}>
        <h2>{href ? <Link href={href}>{title}</Link> : title}</h2>
      </Heading>
      <Table label="The change" rows={request.differences} columns={DIFF_COLUMNS} />
      <ol class="timeline" aria-label="Who asked and who voted">
        <TimelineEntry username={requester.username} action="asked" at={metadata.creationTimestamp} reason={reason} />
        {votes?.map(({ username, vote, at, reason }) => (
          <TimelineEntry key={username} username={username} action={VOTE_ACTIONS[vote]} at={at} reason={reason} />
        ))}
      </ol>
      <p class="muted outcome" role="status">
        {status?.message}
      </p>
      {isPending(request) && <VoteForm request={request} onVoted={onVoted} />}
    </article>
  );
}

/** Formats amount fields as USD, and other values like JSON without quotes around strings. */
function formatValue(field: string, value: unknown): string {
  if (/^spec\b.*\.(amount|outageAllowance)$/.test(field) && DECIMAL_PATTERN.test(String(value))) {
    return formatExactUsd(String(value));
  }
  if (typeof value === 'string' && value !== '') return value;
  if (typeof value !== 'object' || value === null || Object.keys(value).length === 0) return JSON.stringify(value);
  const entries = Object.entries(value).map(([key, child]) => [key, formatValue(`${field}.${key}`, child)]);
  return Array.isArray(value)
    ? `[${entries.map(([, text]) => text).join(', ')}]`
    : `{${entries.map((entry) => entry.join(': ')).join(', ')}}`;
}

function DiffValue({ tag: Tag, field, value }: { tag: 'del' | 'ins'; field: string; value: unknown }): VNode {
  if (value === undefined) return <span class="muted">not set</span>;
  return <Tag class={Tag === 'del' ? 'danger' : 'success'}>{formatValue(field, value)}</Tag>;
}

type TimelineEntryProps = { username: string; action: string; at: string; reason: string | undefined };

function TimelineEntry({ username, action, at, reason }: TimelineEntryProps): VNode {
  return (
    <li class={action}>
      <bdi class="name">{username}</bdi> {action}{' '}
      <span class="muted">
        <RelativeTime at={at} />
      </span>
      {reason && <blockquote>{reason}</blockquote>}
    </li>
  );
}
