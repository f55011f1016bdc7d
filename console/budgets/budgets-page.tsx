import type { VNode } from 'preact';
import { Link } from 'wouter-preact';
import type { BurnDownSummary } from '../../core/api/burn-down.ts';
import { useBudgets, useBurnDown } from '../api/queries.ts';
import { Badge, Meter } from '../components/data-display.tsx';
import { Heading, Page } from '../components/page.tsx';
import { EmptyState, QueryBoundary } from '../components/states.tsx';
import { type Column, Table } from '../components/table.tsx';
import { formatRelativeTime, formatUsd } from '../format.ts';
import { buildHref, useSearchParam } from '../routing.ts';
import {
  compareByUrgency,
  formatPeriodAndScope,
  formatSelector,
  formatUsedPercent,
  getBudgetStatus,
  getOwnerLabel,
  getUsedFraction,
} from './budget-status.ts';
import { BurnDownChart } from './burn-down-chart.tsx';

type Props = { budget: BurnDownSummary };

const MAX_URGENT_BUDGETS = 3;

const COLUMNS: Column<BurnDownSummary>[] = [
  { title: 'Budget', cell: (budget) => <BudgetLink budget={budget} />, detail: describeCoverage },
  {
    title: 'Amount',
    class: 'number wide-only',
    cell: ({ spec }) => formatUsd(spec.amount),
    detail: formatPeriodAndScope,
  },
  { title: 'Spent', class: 'number wide-only', cell: ({ spent }) => formatUsd(spent) },
  {
    title: 'Used',
    class: 'number',
    cell: (budget) => (
      <Meter fraction={getUsedFraction(budget)} text={formatUsedPercent(budget)} tone={getBudgetStatus(budget).tone} />
    ),
  },
  { title: 'Outlook', cell: (budget) => <BudgetStatusBadge budget={budget} /> },
  {
    title: 'Resets',
    class: 'wide-only nowrap',
    cell: (row) => (row.resetsAt ? formatRelativeTime(row.resetsAt) : 'never'),
  },
];

export function BudgetsPage({ organization }: { organization: string }): VNode {
  const empty = (
    <EmptyState title="No budgets yet">Only the Wallet limits spend. Apply a Budget to cap it per period.</EmptyState>
  );
  return (
    <Page title="Budgets" subtitle="The most urgent first">
      <div class="card stack">
        <QueryBoundary query={useBudgets(organization)}>
          {({ items }) => (
            <Table label="Budgets" rows={items.toSorted(compareByUrgency)} columns={COLUMNS} empty={empty} />
          )}
        </QueryBoundary>
      </div>
    </Page>
  );
}

function describeCoverage(budget: BurnDownSummary): string {
  return [getOwnerLabel(budget), formatSelector(budget), budget.spec.models?.join(', ')].filter(Boolean).join(' · ');
}

/** Renders nothing if the query fails, because the overview's BudgetsTile shows that error. */
export function UrgentBudgets({ organization }: { organization: string }): VNode | null {
  const urgent = useBudgets(organization).data?.items.toSorted(compareByUrgency).slice(0, MAX_URGENT_BUDGETS) ?? [];
  if (urgent.length === 0) return null;
  return (
    <div class="columns narrow">
      {urgent.map((budget) => (
        <BudgetCard key={`${budget.organization}/${budget.name}`} budget={budget} />
      ))}
    </div>
  );
}

function BudgetCard({ budget }: Props): VNode {
  const { organization, name, remaining, spec } = budget;
  return (
    <section class="card stack" aria-label={`${name} (${getOwnerLabel(budget)})`}>
      <div>
        <Heading controls={<BudgetStatusBadge budget={budget} />}>
          <h2>
            <BudgetLink budget={budget} />
          </h2>
        </Heading>
        <p class="muted small">
          {getOwnerLabel(budget)} · {formatUsd(remaining)} left of {formatUsd(spec.amount)}{' '}
          {formatPeriodAndScope(budget)}
        </p>
      </div>
      <QueryBoundary query={useBurnDown(organization, name)}>
        {(burnDown) => <BurnDownChart budget={burnDown} height={140} />}
      </QueryBoundary>
    </section>
  );
}

function BudgetLink({ budget: { organization, name } }: Props): VNode {
  const [selectedOrganization] = useSearchParam('organization');
  return <Link href={buildHref(selectedOrganization, 'budgets', organization, name)}>{name}</Link>;
}

export function BudgetStatusBadge({ budget }: Props): VNode {
  const { tone, text } = getBudgetStatus(budget);
  return <Badge tone={tone}>{text}</Badge>;
}
