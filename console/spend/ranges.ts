/** The date ranges, in UTC days, that the overview's selector lists. */

import { DAY_MS, formatUtcDay } from '../../core/periods.ts';
import type { DateRange } from '../api/queries.ts';

export interface RangeOption extends DateRange {
  id: string;
  title: string;
}

const RETENTION_MONTHS = 13;
const MONTH_FORMAT = new Intl.DateTimeFormat('en-US', { month: 'long', year: 'numeric', timeZone: 'UTC' });

export function getRecentRange(dayCount: number, nowMs: number): RangeOption {
  const from = formatUtcDay(nowMs - (dayCount - 1) * DAY_MS);
  return { id: `${dayCount}d`, title: `Last ${dayCount} days`, from, to: formatUtcDay(nowMs) };
}

/** The first range is the default. */
export function listRangeOptions(nowMs: number): [RangeOption, ...RangeOption[]] {
  const now = new Date(nowMs);
  const months = Array.from({ length: RETENTION_MONTHS }, (_, monthsAgo) => {
    const getDayMs = (day: number, monthOffset = 0): number =>
      Date.UTC(now.getUTCFullYear(), now.getUTCMonth() - monthsAgo + monthOffset, day);
    const from = formatUtcDay(getDayMs(1));
    const to = formatUtcDay(Math.min(nowMs, getDayMs(0, 1))); // Day 0 of the next month is the last day of this month.
    return { id: from.slice(0, 7), title: MONTH_FORMAT.format(getDayMs(1)), from, to };
  });
  return [getRecentRange(30, nowMs), getRecentRange(7, nowMs), getRecentRange(90, nowMs), ...months];
}

export function listDays({ from, to }: DateRange): string[] {
  const length = (Date.parse(to) - Date.parse(from)) / DAY_MS + 1;
  return Array.from({ length }, (_, index) => formatUtcDay(Date.parse(from) + index * DAY_MS));
}
