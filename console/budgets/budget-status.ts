/** Derives a Budget's status and labels for display. Times are in the Budget's time zone. */

import type { BurnDownSummary as Budget } from '../../core/api/burn-down.ts';
import type { Tone } from '../components/states.tsx';
import { formatDateTime, formatPercent } from '../format.ts';

export function isAtRisk({ exhausted, forecast }: Budget): boolean {
  return exhausted || Boolean(forecast?.runsOutAt);
}

export function getUsedFraction({ spent, spec }: Budget): number {
  return Number(spec.amount) === 0 ? 1 : Number(spent) / Number(spec.amount);
}

/** Rounds down, like the Budget's `status.used`, so that 100% means fully spent. */
export function formatUsedPercent(budget: Budget): string {
  return formatPercent(getUsedFraction(budget), Math.floor);
}

/** Sorts exhausted budgets first, then the soonest to run out, then the most used. */
export function compareByUrgency(a: Budget, b: Budget): number {
  const getExhaustionTimeMs = ({ exhausted, forecast }: Budget): number =>
    exhausted ? 0 : Date.parse(forecast?.runsOutAt ?? '9999-01-01');
  return getExhaustionTimeMs(a) - getExhaustionTimeMs(b) || getUsedFraction(b) - getUsedFraction(a);
}

/** Omits the time of day for `month` and `total` periods, whose forecasts are not that precise. */
export function formatForecastTime({ spec: { period, timeZone } }: Budget, at: string): string {
  return formatDateTime(at, period === 'month' || period === 'total' ? 'date' : 'minute', timeZone);
}

export function getBudgetStatus(budget: Budget): { tone: Tone; text: string } {
  const { exhausted, forecast, resetsAt, spec } = budget;
  if (exhausted) return { tone: 'danger', text: spec.action === 'Block' ? 'Exhausted' : 'Exceeded, not blocking' };
  if (!forecast) return { tone: 'neutral', text: 'Too early to forecast' };
  if (forecast.runsOutAt)
    return { tone: 'warning', text: `Runs out ${formatForecastTime(budget, forecast.runsOutAt)}` };
  return { tone: 'success', text: resetsAt ? 'Lasts until it resets' : 'No end in sight' };
}

const PERIOD_LABELS = { hour: 'an hour', day: 'a day', week: 'a week', month: 'a month', total: 'in total' };
export const SCOPE_LABELS = { Organization: '', Key: 'caller', Pod: 'pod' };

/** Returns, for example, `a day per caller`. */
export function formatPeriodAndScope({ spec: { period, scope } }: Budget): string {
  return PERIOD_LABELS[period] + (SCOPE_LABELS[scope] && ` per ${SCOPE_LABELS[scope]}`);
}

export function getOwnerLabel({ organization }: Budget): string {
  return organization || 'ClusterBudget';
}

/** Uses kubectl's label selector syntax. */
export function formatSelector({ spec: { selector } }: Budget): string {
  const labels = Object.entries(selector?.matchLabels ?? {}).map(([key, value]) => `${key}=${value}`);
  const expressions = (selector?.matchExpressions ?? []).map(({ key, operator, values = [] }) => {
    if (operator === 'Exists' || operator === 'DoesNotExist') return operator === 'Exists' ? key : `!${key}`;
    return `${key} ${operator.toLowerCase()} (${values.join(', ')})`;
  });
  return [...labels, ...expressions].join(', ');
}
