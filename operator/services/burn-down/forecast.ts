/** Forecasts when a Budget will be exhausted, by extrapolating its recent spend rate. */

import { DAY_MS, type Period } from '../../../core/periods.ts';
import type { CounterSample } from '../../../ledger/reports/budget-history.ts';

export interface Forecast {
  /** Start of the window over which `nanoUsdPerMs` is measured. The window ends at the latest sample. */
  sinceMs: number;
  nanoUsdPerMs: number;
  /** Null if the rate is zero, or if the period or the forecast horizon ends first. */
  runsOutAtMs: number | null;
}

/** Whole weeks or days where the period allows, so that weekends and nights are weighted correctly. */
const RATE_WINDOW_MS: Record<Period, number> = {
  hour: DAY_MS / 96,
  day: DAY_MS / 4,
  week: 2 * DAY_MS,
  month: 7 * DAY_MS,
  total: 7 * DAY_MS,
};
/** In a shorter window, a single request would dominate the rate. */
const MIN_WINDOW_MS = 60_000;
const HORIZON_MS = 3650 * DAY_MS;

/** `samples` are in time order and end with the current value. Returns undefined if they span under MIN_WINDOW_MS. */
export function forecastSpend(
  samples: CounterSample[],
  { period, amountNanoUsd, endsAtMs }: { period: Period; amountNanoUsd: bigint; endsAtMs: number },
): Forecast | undefined {
  const latest = samples.at(-1);
  if (!latest) return undefined;
  const windowStart =
    samples.findLast(({ atMs }) => atMs <= latest.atMs - RATE_WINDOW_MS[period]) ?? samples[0] ?? latest;
  const windowMs = latest.atMs - windowStart.atMs;
  if (windowMs < MIN_WINDOW_MS) return undefined;

  // A corrected estimate can lower a counter.
  const nanoUsdPerMs = Math.max(0, Number(latest.spentNanoUsd - windowStart.spentNanoUsd) / windowMs);
  const remainingNanoUsd = Number(amountNanoUsd - latest.spentNanoUsd);
  const runsOutAtMs = latest.atMs + (remainingNanoUsd > 0 ? Math.round(remainingNanoUsd / nanoUsdPerMs) : 0);
  const isWithinHorizon = runsOutAtMs < Math.min(endsAtMs, latest.atMs + HORIZON_MS);
  return { sinceMs: windowStart.atMs, nanoUsdPerMs, runsOutAtMs: isWithinHorizon ? runsOutAtMs : null };
}
