import type { VNode } from 'preact';
import { Link } from 'wouter-preact';
import type { Dimension } from '../../core/api/dimensions.ts';
import type { TopSpenders as LiveReport, UsageGroup } from '../../core/api/usage.ts';
import { useLiveSpenders, useUsage } from '../api/queries.ts';
import { Meter } from '../components/data-display.tsx';
import { Card } from '../components/page.tsx';
import { EmptyState, QueryBoundary } from '../components/states.tsx';
import { type Column, Table } from '../components/table.tsx';
import { formatCount, formatDuration, formatPercent, formatUsd } from '../format.ts';
import { buildHref } from '../routing.ts';
import type { RangeOption } from './ranges.ts';

const MAX_ROWS = 8;

interface GroupTotal {
  organization: string | undefined;
  name: string;
  requests: number;
  cost: number;
}

/** Sums `items` over all days, and sorts the totals by descending cost. */
function sumByGroup(items: UsageGroup[], by: Dimension): GroupTotal[] {
  const totals = new Map<string, GroupTotal>();
  for (const item of items) {
    const { organization, [by]: name = '' } = item;
    const key = `${organization} ${name}`;
    const { requests = 0, cost = 0 } = totals.get(key) ?? {};
    totals.set(key, { organization, name, requests: requests + item.requests, cost: cost + Number(item.cost) });
  }
  return [...totals.values()].sort((a, b) => b.cost - a.cost);
}

type TopSpendersProps = { organization: string; range: RangeOption; by: Dimension };

export function TopSpenders({ organization, range, by }: TopSpendersProps): VNode {
  // Workload and caller names are unique only within an organization; model and provider names are global.
  const isPerOrganization = !organization && (by === 'workload' || by === 'caller');
  // Grouping by day gives the same query key as the spend chart, so both share one request.
  const usage = useUsage(organization, range, [isPerOrganization ? 'organization' : 'day', by]);
  const getShare = ({ cost }: GroupTotal): number => cost / Number(usage.data?.total.cost) || 0;
  const columns: Column<GroupTotal>[] = [
    {
      title: by,
      class: 'capitalized',
      cell: ({ name }) => (by === 'organization' ? <Link href={buildHref(name)}>{name}</Link> : name),
      detail: (row) => by !== 'organization' && row.organization,
    },
    { title: 'Requests', class: 'number wide-only', cell: (row) => formatCount(row.requests) },
    { title: 'Cost', class: 'number', cell: (row) => formatUsd(row.cost) },
    {
      title: 'Share',
      class: 'number',
      cell: (row) => <Meter fraction={getShare(row)} text={formatPercent(getShare(row))} />,
    },
  ];
  const empty = <EmptyState title="No spend in this date range" />;
  return (
    <Card title="Top spenders" subtitle={range.title}>
      <QueryBoundary query={usage}>
        {({ items }) => (
          <Table label="Top spenders" rows={sumByGroup(items, by).slice(0, MAX_ROWS)} columns={columns} empty={empty} />
        )}
      </QueryBoundary>
    </Card>
  );
}

export function LiveSpenders({ organization }: { organization: string }): VNode {
  const live = useLiveSpenders(organization);
  const columns: Column<LiveReport['items'][number]>[] = [
    { title: 'Workload', cell: (row) => row.workload, detail: (row) => !organization && row.organization },
    { title: 'Requests/min', class: 'number wide-only', cell: (row) => row.requests_per_minute.toFixed(1) },
    {
      title: 'Failed',
      class: 'number',
      cell: (row) => <span class={row.failed_share > 0 ? 'danger' : 'muted'}>{formatPercent(row.failed_share)}</span>,
    },
    { title: 'Per hour', class: 'number', cell: (row) => formatUsd(row.cost_per_hour) },
  ];
  const subtitle = live.data && `Average rate over the last ${formatDuration(live.data.window_seconds * 1000)}`;
  const rows = live.data?.items.filter((item) => item.requests_per_minute > 0).slice(0, MAX_ROWS) ?? [];
  const empty = <EmptyState title="No recent requests" />;
  return (
    <Card title="Spending now" subtitle={subtitle}>
      <QueryBoundary query={live}>
        {() => <Table label="Spending now" rows={rows} columns={columns} empty={empty} />}
      </QueryBoundary>
    </Card>
  );
}
