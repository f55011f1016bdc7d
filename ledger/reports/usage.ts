/** Sums the daily rows that the scripts write with each charge. */

import pMap from 'p-map';
import { DIMENSIONS, type Dimension } from '../../core/api/dimensions.ts';
import type { UsageGroup, UsageTotals } from '../../core/api/usage.ts';
import { ApiError } from '../../core/errors.ts';
import { formatUsd } from '../../core/money.ts';
import { DAY_MS, formatUtcDay } from '../../core/periods.ts';
import type { RedisClient } from '../redis/connection.ts';
import { getKeyPrefix, getUsageKey, MEASURE } from '../redis/keys.ts';

/** `charges.lua` retains a day's rows for 430 days; the extra two allow for clock skew. */
export const RETENTION_DAYS = 432;
/** Each row uses about 3 kB of operator memory at peak, and the chart's limit is 512 MiB. */
export const MAX_REPORT_ROWS = 75_000;
/** Sidecars share this Redis, and their admits queue behind these reads. */
const MAX_CONCURRENT_READS = 32;

export interface UsageQuery {
  organizations: string[];
  /** From `listRetainedDays`. */
  days: string[];
  by: readonly Dimension[];
  maxRows?: number;
}

export class TooManyRowsError extends ApiError {
  constructor(maxRows: number) {
    const message = `the report would have over ${maxRows} rows; request fewer days, or group by fewer dimensions`;
    super('invalid_request', message, { param: 'by' });
  }
}

const MEASURES = Object.values(MEASURE);
type Sums = Record<(typeof MEASURES)[number], bigint>;
const ZERO_SUMS = Object.fromEntries(MEASURES.map((measure) => [measure, 0n])) as Sums;

/** Returns the UTC days in the inclusive range `from` to `to` that can have usage rows. */
export function listRetainedDays(from: string, to: string, nowMs: number = Date.now()): string[] {
  const retainedDays = Array.from({ length: RETENTION_DAYS + 2 }, (_, index) =>
    formatUtcDay(nowMs + (index - RETENTION_DAYS) * DAY_MS),
  );
  return retainedDays.filter((day) => from <= day && day <= to);
}

export async function readUsage(
  redis: RedisClient,
  { organizations, days, by, maxRows = MAX_REPORT_ROWS }: UsageQuery,
): Promise<{ items: UsageGroup[]; total: UsageTotals }> {
  // Keyed by the group's dimension values, as a JSON array.
  const groups = new Map<string, Sums>();
  const dimensionIndexes = by.map((dimension) => DIMENSIONS.indexOf(dimension));
  const isGroupedByRow = by.some((dimension) => dimension !== 'day' && dimension !== 'organization');

  const createGroup = (): Sums => {
    if (groups.size === maxRows) throw new TooManyRowsError(maxRows);
    return { ...ZERO_SUMS };
  };
  const getGroupSums = (row: string[]): Sums =>
    groups.getOrInsertComputed(JSON.stringify(dimensionIndexes.map((index) => row[index])), createGroup);

  const addDay = async ([day, organization]: [string, string]): Promise<void> => {
    // With an uppercase command name, ioredis returns a flat array. Converting it to an object would double the time.
    const reply = (await redis.call('HGETALL', getKeyPrefix(organization) + getUsageKey(day))) as string[];
    const sumsByRow = new Map<string, Sums>();
    for (let index = 0; index < reply.length; index += 2) {
      const field = reply[index] as string;
      const spaceIndex = field.indexOf(' ');
      const row = isGroupedByRow ? field.slice(spaceIndex + 1) : '[]';
      const sums = sumsByRow.getOrInsertComputed(row, () => getGroupSums([day, organization, ...JSON.parse(row)]));
      sums[field.slice(0, spaceIndex) as keyof Sums] += BigInt(reply[index + 1] as string);
    }
  };

  const pairs = organizations.flatMap((organization) => days.map((day): [string, string] => [day, organization]));
  await pMap(pairs, addDay, { concurrency: MAX_CONCURRENT_READS });

  const total = { ...ZERO_SUMS };
  for (const sums of groups.values()) for (const measure of MEASURES) total[measure] += sums[measure];
  const dayIndex = by.indexOf('day');
  const items = [...groups]
    // An estimate that was later settled under another row leaves a row of zeros.
    .filter(([, sums]) => MEASURES.some((measure) => sums[measure] !== 0n))
    .map(([key, sums]) => ({ key, sums, day: dayIndex < 0 ? '' : JSON.parse(key)[dayIndex] }))
    .sort(
      (a, b) => compareValues(a.day, b.day) || compareValues(b.sums.cost, a.sums.cost) || compareValues(a.key, b.key),
    )
    .map(({ key, sums }): UsageGroup => {
      const values: string[] = JSON.parse(key);
      return { ...Object.fromEntries(by.map((name, index) => [name, values[index]])), ...toUsageTotals(sums) };
    });
  return { items, total: toUsageTotals(total) };
}

function compareValues<Value>(a: Value, b: Value): number {
  return a < b ? -1 : Number(a > b);
}

function toUsageTotals({ requests, cost, estimatedCost, input, cacheRead, cacheWrite, output }: Sums): UsageTotals {
  return {
    requests: Number(requests),
    cost: formatUsd(cost),
    estimated_cost: formatUsd(estimatedCost),
    estimated_share: cost === 0n ? 0 : Number((estimatedCost * 1_000_000n) / cost) / 1_000_000,
    usage: {
      input: Number(input),
      cache_read: Number(cacheRead),
      cache_write: Number(cacheWrite),
      output: Number(output),
    },
  };
}
