/** Builds the spend fields of Wallet and Budget status, and the threshold Events. */

import { sumCredits } from '../../../config/compile.ts';
import { formatUsd, toNano } from '../../../core/money.ts';
import type { Budget } from '../../../crds/resources/budget.ts';
import type { Wallet } from '../../../crds/resources/wallet.ts';
import type { BudgetStatus, WalletStatus } from '../../../crds/status.ts';
import { toTimestamp } from '../../../kube/conditions.ts';
import type { BudgetSpend, Spend } from '../../../ledger/reports/reader.ts';

/** A request is rejected if its hold could exceed the amount, so a blocking Budget stops just below 100%. */
const EXHAUSTED_PERCENT = 99;
/** Large holds are rejected much earlier. Below this usage, a rejection means an oversized request, not exhaustion. */
const EXHAUSTED_AFTER_REJECTION_PERCENT = 50;

export function buildWalletStatus(wallet: Wallet, { spentNanoUsd }: Spend): WalletStatus {
  const credits = sumCredits(wallet);
  return {
    balance: credits === null ? 'unlimited' : formatUsd(credits - spentNanoUsd),
    spent: formatUsd(spentNanoUsd),
  };
}

export function buildBudgetStatus({ spec }: Budget, spend: BudgetSpend): BudgetStatus {
  // A Budget whose scope was edited has both per-pod and per-caller counters.
  const counters = [...spend.spentByOwner].filter(([owner]) => owner.startsWith('pod/') === (spec.scope === 'Pod'));
  const [maxSpent = 0n] = counters.map(([, value]) => value).sort((a, b) => Number(b - a));
  const spent = spec.scope === 'Organization' ? spend.spentNanoUsd : maxSpent;
  const amount = toNano(spec.amount);
  const percent = amount === 0n ? 100 : Number((spent * 100n) / amount);
  const exhaustedPercent = spend.hasRejected?.(amount) ? EXHAUSTED_AFTER_REJECTION_PERCENT : EXHAUSTED_PERCENT;
  const isExhausted = percent >= (spec.action === 'Block' ? exhaustedPercent : 100);
  return {
    spent: formatUsd(spent),
    used: `${percent}%`,
    resetsAt: spec.period === 'total' ? undefined : toTimestamp(new Date(spend.period.endsAtMs)),
    threshold: isExhausted ? 100 : Math.max(0, ...spec.warnAt.filter((warnAt) => warnAt <= percent)) || undefined,
  };
}

/** Returns an Event if the Budget has crossed a threshold for the first time in this period. */
export function buildThresholdEvent(
  { spec }: Budget,
  before: BudgetStatus = {},
  after: BudgetStatus = {},
): { reason: string; message: string } | undefined {
  const previousThreshold = before.resetsAt === after.resetsAt ? (before.threshold ?? 0) : 0;
  if ((after.threshold ?? 0) <= previousThreshold) return undefined;
  const summary = `$${after.spent} of $${formatUsd(toNano(spec.amount))} is spent (${after.used})`;
  if (after.threshold !== 100) return { reason: 'BudgetThreshold', message: `${summary}, past ${after.threshold}%` };
  const effect =
    spec.action === 'Block'
      ? 'requests that would exceed it are rejected'
      : 'requests are admitted, since its action is Warn';
  const resetSuffix = after.resetsAt ? `; it resets at ${after.resetsAt}` : '';
  return { reason: 'BudgetExhausted', message: `${summary}; ${effect}${resetSuffix}` };
}
