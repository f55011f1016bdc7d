/** The summary tiles at the top of the overview. */

import type { VNode } from 'preact';
import { Link } from 'wouter-preact';
import type { WalletSpend } from '../../core/api/resources.ts';
import type { UsageReport } from '../../core/api/usage.ts';
import { DAY_MS } from '../../core/periods.ts';
import { isPending, type Query, useApprovals, useBudgets, useUsage, useWallets } from '../api/queries.ts';
import { isAtRisk } from '../budgets/budget-status.ts';
import { KeyFigure, Tile } from '../components/data-display.tsx';
import { QueryBoundary } from '../components/states.tsx';
import { formatCount, formatDuration, formatPercent, formatQuantity, formatUsd } from '../format.ts';
import { buildHref } from '../routing.ts';
import { getRecentRange } from './ranges.ts';

type Props = { organization: string };

export function SpendTile({ title, dailyUsage }: { title: string; dailyUsage: Query<UsageReport> }): VNode {
  return (
    <Tile title={title}>
      <QueryBoundary query={dailyUsage}>
        {({ total }) => (
          <KeyFigure value={formatUsd(total.cost)}>
            {formatQuantity(total.requests, 'request')}
            {total.estimated_share > 0 && `, ${formatPercent(total.estimated_share)} of cost estimated`}
          </KeyFigure>
        )}
      </QueryBoundary>
    </Tile>
  );
}

export function TodayTile({ organization }: Props): VNode {
  const days = getRecentRange(2, Date.now());
  return (
    <Tile title="Today (UTC)">
      <QueryBoundary query={useUsage(organization, days, ['day'])}>
        {({ items, from, to }) => {
          const formatDayCost = (targetDay: string): string =>
            formatUsd(items.find(({ day }) => day === targetDay)?.cost ?? 0);
          return <KeyFigure value={formatDayCost(to)}>{formatDayCost(from)} yesterday</KeyFigure>;
        }}
      </QueryBoundary>
    </Tile>
  );
}

export function BudgetsTile({ organization }: Props): VNode {
  return (
    <Tile title="Budgets at risk">
      <QueryBoundary query={useBudgets(organization)}>
        {({ items }) => {
          const atRiskCount = items.filter(isAtRisk).length;
          const value = `${formatCount(atRiskCount)} of ${formatCount(items.length)}`;
          return (
            <KeyFigure value={value} tone={atRiskCount > 0 ? 'warning' : undefined}>
              <Link href={buildHref(organization, 'budgets')}>Exhausted, or set to run out</Link>
            </KeyFigure>
          );
        }}
      </QueryBoundary>
    </Tile>
  );
}

export function ApprovalsTile(): VNode {
  return (
    <Tile title="Waiting for approval">
      <QueryBoundary query={useApprovals('')}>
        {(requests) => (
          <KeyFigure value={formatCount(requests.filter(isPending).length)}>
            <Link href="/approvals">Open the inbox</Link>
          </KeyFigure>
        )}
      </QueryBoundary>
    </Tile>
  );
}

export function WalletTile({ organization }: Props): VNode {
  // Today and the seven full days before it.
  const recentUsage = useUsage(organization, getRecentRange(8, Date.now()), ['day']).data;
  return (
    <Tile title="Wallet">
      <QueryBoundary query={useWallets(organization)}>
        {({ items: [wallet] }) =>
          wallet ? (
            <WalletBalance spend={wallet.spend} recentUsage={recentUsage} />
          ) : (
            <KeyFigure value="None" tone="danger">
              Without a Wallet, every request is rejected
            </KeyFigure>
          )
        }
      </QueryBoundary>
    </Tile>
  );
}

type WalletBalanceProps = { spend: WalletSpend | null; recentUsage: UsageReport | undefined };

function WalletBalance({ spend, recentUsage }: WalletBalanceProps): VNode {
  if (!spend) return <KeyFigure value="Unknown">The ledger cannot be read</KeyFigure>;
  if (spend.balance === null) return <KeyFigure value="Unlimited">{formatUsd(spend.spent)} spent so far</KeyFigure>;
  const balance = Number(spend.balance);
  // Average from the first day with any spend, so that a new organization's spend rate is not underestimated.
  const firstDay = recentUsage?.items[0]?.day;
  const costPerMs = recentUsage && firstDay ? Number(recentUsage.total.cost) / (Date.now() - Date.parse(firstDay)) : 0;
  const timeToEmptyMs = balance / costPerMs;
  return (
    <KeyFigure value={formatUsd(balance)} tone={balance <= 0 ? 'danger' : undefined}>
      of {formatUsd(spend.credits ?? 0)}
      {timeToEmptyMs > 0 && timeToEmptyMs < 365 * DAY_MS && `; lasts about ${formatDuration(timeToEmptyMs)}`}
    </KeyFigure>
  );
}
