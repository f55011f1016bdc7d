/** Rounds numbers and durations for text output. CSV and JSON output have the exact values. */

const USD_OPTIONS = { style: 'currency', currency: 'USD' } as const;
const USD_FORMAT = new Intl.NumberFormat('en-US', USD_OPTIONS);
const SMALL_USD_FORMAT = new Intl.NumberFormat('en-US', { ...USD_OPTIONS, maximumSignificantDigits: 3 });
const NUMBER_FORMAT = new Intl.NumberFormat('en-US', { maximumFractionDigits: 1 });
const PERCENT_FORMAT = new Intl.NumberFormat('en-US', { style: 'percent', maximumFractionDigits: 1 });
const SECONDS_BY_UNIT = Object.entries({ d: 86_400, h: 3600, m: 60 });

/** Amounts under $0.10 keep three significant digits, because one request often costs less than a cent. */
export function formatRoundedUsd(amount: string): string {
  const value = Number(amount);
  return (value > 0 && value < 0.1 ? SMALL_USD_FORMAT : USD_FORMAT).format(value);
}

export const formatNumber = (value: number): string => NUMBER_FORMAT.format(value);
export const formatPercent = (fraction: number): string => PERCENT_FORMAT.format(fraction);

/** Returns, for example, `45s`, `12m`, `5h` or `3d`. */
export function formatDuration(durationMs: number): string {
  const seconds = Math.max(0, durationMs / 1000);
  const [unit, unitSeconds] = SECONDS_BY_UNIT.find(([, length]) => seconds >= 2 * length) ?? ['s', 1];
  return `${Math.floor(seconds / unitSeconds)}${unit}`;
}
