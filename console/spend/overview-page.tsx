import type { VNode } from 'preact';
import type { Dimension } from '../../core/api/dimensions.ts';
import { useUsage } from '../api/queries.ts';
import { UrgentBudgets } from '../budgets/budgets-page.tsx';
import { Card, Page } from '../components/page.tsx';
import { Select } from '../components/select.tsx';
import { EmptyState, QueryBoundary } from '../components/states.tsx';
import { useSearchParam } from '../routing.ts';
import { listRangeOptions } from './ranges.ts';
import { SpendChart } from './spend-chart.tsx';
import { LiveSpenders, TopSpenders } from './spenders.tsx';
import { ApprovalsTile, BudgetsTile, SpendTile, TodayTile, WalletTile } from './tiles.tsx';

const GROUPINGS = ['workload', 'model', 'provider', 'caller'] as const;

export function OverviewPage({ organization }: { organization: string }): VNode {
  const [rangeId, setRange] = useSearchParam('range');
  const [selectedGrouping, setGrouping] = useSearchParam('by');
  const ranges = listRangeOptions(Date.now());
  const range = ranges.find(({ id }) => id === rangeId) ?? ranges[0];
  const groupings: readonly [Dimension, ...Dimension[]] = organization ? GROUPINGS : ['organization', ...GROUPINGS];
  const by = groupings.find((grouping) => grouping === selectedGrouping) ?? groupings[0];
  const dailyUsage = useUsage(organization, range, ['day', by]);

  const controls = (
    <>
      <Select label="Days" value={range.id} options={ranges.map(({ id, title }) => [id, title])} onChange={setRange} />
      <Select label="Group" value={by} options={groupings.map((name) => [name, `By ${name}`])} onChange={setGrouping} />
    </>
  );
  const allOrganizationsLabel =
    dailyUsage.data?.all_organizations === false ? 'The organizations that you may see' : 'All organizations';
  return (
    <Page title="Overview" subtitle={organization || allOrganizationsLabel} controls={controls}>
      <div class="tiles">
        <SpendTile title={range.title} dailyUsage={dailyUsage} />
        <TodayTile organization={organization} />
        <BudgetsTile organization={organization} />
        {organization ? <WalletTile organization={organization} /> : <ApprovalsTile />}
      </div>
      <Card title="Spend over time" subtitle="USD per UTC day">
        <QueryBoundary query={dailyUsage}>
          {(report) =>
            report.items.length > 0 ? (
              <SpendChart report={report} by={by} />
            ) : (
              <EmptyState title="Nothing was spent on these days">
                A request shows here as soon as a sidecar charges it.
              </EmptyState>
            )
          }
        </QueryBoundary>
      </Card>
      <UrgentBudgets organization={organization} />
      <div class="columns">
        <TopSpenders organization={organization} range={range} by={by} />
        <LiveSpenders organization={organization} />
      </div>
    </Page>
  );
}
