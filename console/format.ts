/** Formats numbers and times for display. The locale is fixed because the UI text is English. */

const LOCALE = 'en-US';
const createUsdFormat = (options?: Intl.NumberFormatOptions): Intl.NumberFormat =>
  new Intl.NumberFormat(LOCALE, { style: 'currency', currency: 'USD', ...options });
const USD_FORMAT = createUsdFormat();
const SUB_CENT_USD_FORMAT = createUsdFormat({ maximumSignificantDigits: 2 });
const REQUEST_COST_FORMAT = createUsdFormat({ minimumFractionDigits: 5 });
const EXACT_USD_FORMAT = createUsdFormat({ maximumFractionDigits: 9 });
const COMPACT_USD_FORMAT = createUsdFormat({ notation: 'compact', maximumSignificantDigits: 3 });
const INTEGER_FORMAT = new Intl.NumberFormat(LOCALE, { maximumFractionDigits: 0 });

/** Rounds to cents, but keeps two significant digits under $0.01, so that a nonzero cost never shows as $0.00. */
export function formatUsd(amount: string | number): string {
  const value = Number(amount);
  return (value !== 0 && Math.abs(value) < 0.01 ? SUB_CENT_USD_FORMAT : USD_FORMAT).format(value);
}

export const formatExactUsd = (amount: string): string => EXACT_USD_FORMAT.format(amount as `${number}`);
/** Uses five decimal places, so that per-request costs align in a column. */
export const formatRequestCost = (amount: string): string => REQUEST_COST_FORMAT.format(Number(amount));
export const formatCompactUsd = (amount: number): string => COMPACT_USD_FORMAT.format(amount);
export const formatCount = (value: number): string => INTEGER_FORMAT.format(value);

export function formatPercent(fraction: number, round: (percent: number) => number = Math.round): string {
  return fraction > 0 && fraction < 0.01 ? '<1%' : `${formatCount(round(Number((fraction * 100).toFixed(7))))}%`;
}

const TIME_STYLES = {
  monthDay: { month: 'short', day: 'numeric' },
  date: { year: 'numeric', month: 'short', day: 'numeric' },
  time: { hour: '2-digit', minute: '2-digit' },
  minute: { month: 'short', day: 'numeric', hour: '2-digit', minute: '2-digit', timeZoneName: 'short' },
  second: { month: 'short', day: 'numeric', hour: '2-digit', minute: '2-digit', second: '2-digit' },
} satisfies Record<string, Intl.DateTimeFormatOptions>;

const timeFormatCache = new Map<string, Intl.DateTimeFormat>();

/** `timeZone` defaults to the browser's time zone. */
export function formatDateTime(at: string | number, style: keyof typeof TIME_STYLES, timeZone?: string): string {
  const key = `${style} ${timeZone}`;
  const format =
    timeFormatCache.get(key) ?? new Intl.DateTimeFormat(LOCALE, { ...TIME_STYLES[style], timeZone, hourCycle: 'h23' });
  timeFormatCache.set(key, format);
  return format.format(new Date(at));
}

const DURATION_UNITS = [
  ['day', 86_400_000],
  ['hour', 3_600_000],
  ['minute', 60_000],
] as const;

/** Returns, for example, `3 days`. */
export function formatDuration(durationMs: number): string {
  const [unit, unitMs] = DURATION_UNITS.find(([, lengthMs]) => durationMs >= 2 * lengthMs) ?? DURATION_UNITS[2];
  return formatQuantity(Math.max(1, Math.round(durationMs / unitMs)), unit);
}

export function formatRelativeTime(at: string): string {
  const offsetMs = Date.parse(at) - Date.now();
  if (offsetMs > 30_000) return `in ${formatDuration(offsetMs)}`;
  return offsetMs > -60_000 ? 'just now' : `${formatDuration(-offsetMs)} ago`;
}

export function formatQuantity(quantity: number, noun: string): string {
  return `${formatCount(quantity)} ${noun}${quantity === 1 ? '' : 's'}`;
}
