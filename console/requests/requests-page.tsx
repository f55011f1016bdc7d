import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import { Link, useLocation } from 'wouter-preact';
import type { RequestEntry } from '../../core/api/usage.ts';
import { useRequests } from '../api/queries.ts';
import { Badge } from '../components/data-display.tsx';
import { Card, Page } from '../components/page.tsx';
import { Select } from '../components/select.tsx';
import { EmptyState, Notice, QueryBoundary } from '../components/states.tsx';
import { type Column, Table } from '../components/table.tsx';
import { formatCount, formatDateTime, formatRequestCost } from '../format.ts';
import { buildHref, useSearchParam } from '../routing.ts';

const MAX_ROWS = 100;
const FILTER_OPTIONS = Object.entries({ '': 'All requests', failed: 'Failed only' });

export function RequestsPage({ organization }: { organization: string }): VNode {
  const [filter, setFilter] = useSearchParam('show');
  const isFailedOnly = filter === 'failed';
  const empty = (
    <EmptyState title={isFailedOnly ? 'No recent request has failed' : 'No recent requests'}>
      A request that a limit rejected leaves no record; the sidecar's log and metrics have it.
    </EmptyState>
  );
  const controls = <Select label="Show" value={filter} options={FILTER_OPTIONS} onChange={setFilter} />;
  return (
    <Page title="Requests" subtitle="Requests that a sidecar admitted. Prompts and responses are not shown.">
      <RequestSearchForm organization={organization} />
      <Card title="Latest" controls={controls}>
        <QueryBoundary query={useRequests(organization, isFailedOnly, MAX_ROWS)}>
          {({ items, more }) => (
            <>
              <Table label="Latest requests" rows={items} columns={buildColumns(organization)} empty={empty} />
              {more && <p class="muted small">There are older requests. Look one up by its id.</p>}
            </>
          )}
        </QueryBoundary>
      </Card>
    </Page>
  );
}

function RequestSearchForm({ organization }: { organization: string }): VNode {
  const [, navigate] = useLocation();
  const [text, setText] = useState('');
  const [isInvalid, setIsInvalid] = useState(false);
  return (
    <search class="stack">
      <form
        class="row"
        onSubmit={(event) => {
          event.preventDefault();
          // Extract the id from a pasted header or log line. The API validates its format.
          const id = /req_\w+/.exec(text)?.[0];
          setIsInvalid(!id);
          if (id) navigate(buildHref(organization, 'requests', id));
        }}
      >
        <input
          type="search"
          class="grow"
          aria-label="Request id"
          placeholder="Request id, from X-Request-Id or an error: req_…"
          required
          spellcheck={false}
          value={text}
          onInput={(event) => setText(event.currentTarget.value)}
        />
        <button type="submit" class="primary">
          Look up
        </button>
      </form>
      {isInvalid && <Notice tone="danger">A request id starts with req_, as in the X-Request-Id header.</Notice>}
    </search>
  );
}

function buildColumns(organization: string): Column<RequestEntry>[] {
  const sumTokens = ({ usage }: RequestEntry): number => Object.values(usage).reduce((sum, tokens) => sum + tokens, 0);
  const renderLink = ({ request_id, created_at }: RequestEntry): VNode => (
    <Link href={buildHref(organization, 'requests', request_id)}>{formatDateTime(created_at, 'second')}</Link>
  );
  return [
    { title: 'Time', class: 'nowrap', cell: renderLink },
    { title: 'Workload', cell: (row) => row.workload, detail: (row) => !organization && row.organization },
    { title: 'Model', class: 'wide-only', cell: (row) => row.model, detail: (row) => row.provider },
    { title: 'Result', cell: (row) => <ResultBadge status={row.status} code={row.code} /> },
    { title: 'Tokens', class: 'number wide-only', cell: (row) => formatCount(sumTokens(row)) },
    { title: 'Cost', class: 'number', cell: (row) => `${row.estimated ? 'est. ' : ''}${formatRequestCost(row.cost)}` },
  ];
}

/** An interrupted stream has status 200 and an error `code`, and counts as failed. */
export function ResultBadge({ status, code }: { status: number | null; code: string | null }): VNode {
  const hasFailed = code !== null || (status ?? 0) >= 400;
  const text = [status, code ?? (!hasFailed && 'OK')].filter(Boolean).join(' ');
  return <Badge tone={hasFailed ? 'danger' : 'success'}>{text}</Badge>;
}
