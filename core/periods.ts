/** Calendar periods. A period's id is part of its counter's key, so counters never need to be reset. */

export type Period = 'hour' | 'day' | 'week' | 'month' | 'total';

export interface PeriodBounds {
  /** Derived from the local date, so that a Budget keeps its counter when its time zone is edited. */
  id: string;
  startsAtMs: number;
  /** Infinity for `total`. */
  endsAtMs: number;
}

const HOUR_MS = 3_600_000;
export const DAY_MS: number = 24 * HOUR_MS;
/** Every UTC offset, and therefore every period boundary, is a multiple of this step. */
const STEP_MS = HOUR_MS / 4;
const MAX_DURATION_MS = { hour: 2 * HOUR_MS, day: 2 * DAY_MS, week: 8 * DAY_MS, month: 32 * DAY_MS };

const boundsCache = new Map<string, PeriodBounds>();

export function getPeriodBounds(period: Period, timeZone: string, atMs: number): PeriodBounds {
  if (period === 'total') return { id: 'total', startsAtMs: 0, endsAtMs: Number.POSITIVE_INFINITY };
  const cacheKey = `${period} ${timeZone}`;
  const cached = boundsCache.get(cacheKey);
  if (cached && cached.startsAtMs <= atMs && atMs < cached.endsAtMs) return cached;

  const getOffsetMs = createOffsetLookup(timeZone);
  const getPeriodId = (step: number): string => formatPeriodId(period, step * STEP_MS, getOffsetMs(step * STEP_MS));
  const currentStep = Math.floor(atMs / STEP_MS);
  const id = getPeriodId(currentStep);
  const maxSteps = MAX_DURATION_MS[period] / STEP_MS;
  // A binary search finds the boundary even where daylight saving time skips or repeats midnight.
  const bounds = {
    id,
    startsAtMs: findFirstStep(currentStep - maxSteps, currentStep, (step) => getPeriodId(step) === id) * STEP_MS,
    endsAtMs: findFirstStep(currentStep, currentStep + maxSteps, (step) => getPeriodId(step) !== id) * STEP_MS,
  };
  boundsCache.set(cacheKey, bounds);
  return bounds;
}

export function formatUtcDay(atMs: number): string {
  return new Date(atMs).toISOString().slice(0, 10);
}

function formatPeriodId(period: Exclude<Period, 'total'>, atMs: number, offsetMs: number): string {
  const localMs = atMs + offsetMs;
  switch (period) {
    case 'hour':
      // The id is in UTC, because a local hour can occur twice.
      return `hour:${new Date(atMs - (localMs % HOUR_MS)).toISOString().slice(0, 16)}Z`;
    case 'day':
      return `day:${formatUtcDay(localMs)}`;
    case 'week':
      return `week:${formatUtcDay(localMs - ((new Date(localMs).getUTCDay() + 6) % 7) * DAY_MS)}`;
    case 'month':
      return `month:${formatUtcDay(localMs).slice(0, 7)}`;
  }
}

function createOffsetLookup(timeZone: string): (atMs: number) => number {
  // Intl's time zone data costs several megabytes of memory.
  if (timeZone === 'UTC') return () => 0;
  // Temporal rejects zone names that a stored Budget may use, such as PST, so this uses Intl.
  const format = new Intl.DateTimeFormat('en-US', { timeZone, timeZoneName: 'longOffset' });
  return (atMs) => {
    const [, sign, hours = 0, minutes = 0] = /GMT([+-])(\d\d):(\d\d)/.exec(format.format(atMs)) ?? [];
    return (sign === '-' ? -1 : 1) * (Number(hours) * 60 + Number(minutes)) * 60_000;
  };
}

/** Returns the first step in (`low`, `high`] that satisfies `predicate`, which must be true for `high`. */
function findFirstStep(low: number, high: number, predicate: (step: number) => boolean): number {
  while (high - low > 1) {
    const middle = Math.floor((low + high) / 2);
    if (predicate(middle)) high = middle;
    else low = middle;
  }
  return high;
}
