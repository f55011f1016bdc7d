import type { VNode } from 'preact';
import type { BurnDown } from '../../core/api/burn-down.ts';
import { useBurnDown } from '../api/queries.ts';
import { DescriptionCard, KeyFigure, Tile } from '../components/data-display.tsx';
import { Card, Page } from '../components/page.tsx';
import { QueryBoundary } from '../components/states.tsx';
import { type Column, Table } from '../components/table.tsx';
import { formatDateTime, formatDuration, formatRelativeTime, formatUsd } from '../format.ts';
import {
  formatForecastTime,
  formatPeriodAndScope,
  formatSelector,
  formatUsedPercent,
  SCOPE_LABELS,
} from './budget-status.ts';
import { BudgetStatusBadge } from './budgets-page.tsx';
import { BurnDownChart } from './burn-down-chart.tsx';

type Props = { budget: BurnDown };

export function BudgetPage({ organization, name }: { organization: string; name: string }): VNode {
  const query = useBurnDown(organization, name);
  const subtitle = organization ? `Budget of ${organization}` : 'ClusterBudget';
  const notFoundMessage = 'There is no such Budget, or you have no access to its organization.';
  return (
    <Page title={name} subtitle={subtitle} controls={query.data && <BudgetStatusBadge budget={query.data} />}>
      <QueryBoundary query={query} notFoundMessage={notFoundMessage}>
        {(budget) => (
          <>
            <SummaryTiles budget={budget} />
            <Card title="Burn-down" subtitle={describeChart(budget)}>
              <BurnDownChart budget={budget} height={280} />
            </Card>
            <div class="columns">
              <SettingsCard budget={budget} />
              {budget.spenders.length > 0 && <SpendersCard budget={budget} />}
            </div>
          </>
        )}
      </QueryBoundary>
    </Page>
  );
}

function describeChart({ spec }: BurnDown): string {
  const scopeLabel = SCOPE_LABELS[spec.scope];
  return `What is left${scopeLabel && ` for the ${scopeLabel} that has spent most`}. Times are in ${spec.timeZone}.`;
}

function SummaryTiles({ budget }: Props): VNode {
  const { spec, spent, remaining, resetsAt } = budget;
  const scopeLabel = SCOPE_LABELS[spec.scope];
  return (
    <div class="tiles">
      <Tile title={scopeLabel ? `Most spent by one ${scopeLabel}` : 'Spent'}>
        <KeyFigure value={formatUsd(spent)}>{formatUsedPercent(budget)} of the amount</KeyFigure>
      </Tile>
      <Tile title="Left">
        <KeyFigure value={formatUsd(remaining)}>
          of {formatUsd(spec.amount)} {formatPeriodAndScope(budget)}
        </KeyFigure>
      </Tile>
      <Tile title="Runs out">
        <ExhaustionForecast budget={budget} />
      </Tile>
      <Tile title="Resets">
        <KeyFigure value={resetsAt ? formatRelativeTime(resetsAt) : 'Never'}>
          {resetsAt && formatDateTime(resetsAt, 'minute', spec.timeZone)}
        </KeyFigure>
      </Tile>
    </div>
  );
}

function ExhaustionForecast({ budget }: Props): VNode {
  const { exhausted, forecast, readAt, resetsAt, spec } = budget;
  if (exhausted) {
    return (
      <KeyFigure value="Already" tone="danger">
        {spec.action === 'Block' ? 'Requests that do not fit are rejected' : 'Requests continue, since it only warns'}
      </KeyFigure>
    );
  }
  if (!forecast) return <KeyFigure value="Unknown">A forecast needs a minute of history</KeyFigure>;
  const costPerHour = Number(forecast.costPerHour);
  const spendRate =
    spec.period === 'hour' || spec.period === 'day'
      ? `${formatUsd(costPerHour)} an hour`
      : `${formatUsd(costPerHour * 24)} a day`;
  const noExhaustionText = resetsAt ? 'Not this period' : 'Not in sight';
  return (
    <KeyFigure
      value={forecast.runsOutAt ? formatForecastTime(budget, forecast.runsOutAt) : noExhaustionText}
      tone={forecast.runsOutAt ? 'warning' : undefined}
    >
      at {spendRate}, as in the last {formatDuration(Date.parse(readAt) - Date.parse(forecast.since))}
    </KeyFigure>
  );
}

function SettingsCard({ budget }: Props): VNode {
  const { action, models, warnAt, timeZone } = budget.spec;
  const selector = formatSelector(budget);
  const entries = {
    [budget.organization ? 'Callers' : 'Namespaces']: selector ? <code>{selector}</code> : 'All',
    Models: models ? <code>{models.join(', ')}</code> : 'All',
    'When spent': action === 'Block' ? 'Rejects requests' : 'Only warns',
    'Warns at': warnAt.map((percent) => `${percent}%`).join(', '),
    'Time zone': timeZone,
  };
  return <DescriptionCard title="Settings" entries={entries} />;
}

function SpendersCard({ budget: { spenders, spec } }: Props): VNode {
  const scopeLabel = SCOPE_LABELS[spec.scope];
  const columns: Column<BurnDown['spenders'][number]>[] = [
    { title: scopeLabel, class: 'capitalized', cell: ({ name }) => name },
    { title: 'Spent', class: 'number', cell: ({ spent }) => formatUsd(spent) },
    {
      title: 'Left',
      class: 'number',
      cell: ({ spent }) => formatUsd(Math.max(0, Number(spec.amount) - Number(spent))),
    },
  ];
  return (
    <Card title={`Spend by ${scopeLabel}`} subtitle="Each has the whole amount to itself">
      <Table label={`Spend by ${scopeLabel}`} rows={spenders} columns={columns} />
    </Card>
  );
}
