import type { VNode } from 'preact';
import type { RequestEntry } from '../../core/api/usage.ts';
import { useRequest } from '../api/queries.ts';
import { DescriptionCard } from '../components/data-display.tsx';
import { Card, Page } from '../components/page.tsx';
import { EmptyState, QueryBoundary } from '../components/states.tsx';
import { type Column, Table } from '../components/table.tsx';
import { formatCount, formatDateTime, formatExactUsd } from '../format.ts';
import { ResultBadge } from './requests-page.tsx';

const ATTEMPT_COLUMNS: Column<RequestEntry['attempts'][number]>[] = [
  { title: 'Provider', cell: ({ provider }) => provider, detail: ({ model }) => model },
  {
    title: 'Result',
    cell: (row) => <ResultBadge status={row.status} code={row.outcome === 'ok' ? null : row.outcome} />,
  },
  { title: 'Took', class: 'number', cell: ({ duration_ms }) => `${formatCount(duration_ms)} ms` },
];

export function RequestPage({ id }: { id: string }): VNode {
  const query = useRequest(id);
  return (
    <Page title="Request" subtitle={<code>{id}</code>} controls={query.data && <ResultBadge {...query.data} />}>
      <QueryBoundary query={query}>{(request) => <RequestCards request={request} />}</QueryBoundary>
    </Page>
  );
}

function RequestCards({ request }: { request: RequestEntry }): VNode {
  const { cost, estimated, usage, attempts } = request;
  const details = {
    Time: `${formatDateTime(request.created_at, 'second')} (${request.created_at})`,
    Organization: request.organization,
    Workload: request.workload,
    Caller: request.caller,
    'Model asked for': request.model,
  };
  const charge = {
    Cost: `${formatExactUsd(cost)}${estimated ? ', estimated' : ''}`,
    'Input tokens': formatCount(usage.input),
    'Read from cache': formatCount(usage.cache_read),
    'Written to cache': formatCount(usage.cache_write),
    'Output tokens': formatCount(usage.output),
  };
  const empty = <EmptyState title="No attempt was recorded" />;
  return (
    <>
      <div class="columns">
        <DescriptionCard title="Details" entries={details} />
        <DescriptionCard title="Charge" entries={charge} />
      </div>
      <Card title="Attempts" subtitle="In the order that they were tried">
        <Table label="Attempts" rows={attempts} columns={ATTEMPT_COLUMNS} empty={empty} />
      </Card>
    </>
  );
}
