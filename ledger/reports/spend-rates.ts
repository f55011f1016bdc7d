/** Computes each workload's current spend rate from recent request records, and its total for the day. */

import type { RequestEntry, WorkloadSpendRate } from '../../core/api/usage.ts';
import { formatUsd, toNano } from '../../core/money.ts';
import { formatUtcDay } from '../../core/periods.ts';
import { parseRequestIdTimeMs } from '../../core/request-id.ts';
import type { RedisClient } from '../redis/connection.ts';
import { hasFailed, type Namespace, readRecords, scanRecentIds } from './requests.ts';
import { readUsage } from './usage.ts';

/** If the window contains more requests than this, the rates are computed over a shorter window. */
const MAX_SAMPLE_SIZE = 3000;

export async function readSpendRates(
  redis: RedisClient,
  namespace: Namespace,
  nowMs: number,
  windowMs: number,
): Promise<WorkloadSpendRate[]> {
  const { records, sinceMs } = await sampleRecords(redis, namespace, nowMs - windowMs);
  const spanMs = Math.max(1, nowMs - sinceMs);
  const days = [formatUtcDay(nowMs)];
  const usageToday = await readUsage(redis, { organizations: [namespace.name], days, by: ['workload'] });
  const costToday = new Map(usageToday.items.map(({ workload = '', cost }) => [workload, cost]));
  const recordsByWorkload = new Map([...costToday.keys()].map((workload): [string, RequestEntry[]] => [workload, []]));
  for (const record of records) recordsByWorkload.getOrInsert(record.workload, []).push(record);
  return [...recordsByWorkload].map(([workload, requests]) => ({
    organization: namespace.name,
    workload,
    cost_per_hour: formatUsd(
      (requests.reduce((sum, { cost }) => sum + toNano(cost), 0n) * 3_600_000n) / BigInt(spanMs),
    ),
    requests_per_minute: (requests.length * 60_000) / spanMs,
    failed_share: requests.filter(hasFailed).length / Math.max(1, requests.length),
    cost_today: costToday.get(workload) ?? '0',
  }));
}

/** Returns the completed requests that started since `sinceMs`: `windowStartMs`, or later if the sample is full. */
async function sampleRecords(
  redis: RedisClient,
  namespace: Namespace,
  windowStartMs: number,
): Promise<{ records: RequestEntry[]; sinceMs: number }> {
  const ids: string[] = [];
  let sinceMs = windowStartMs;
  for await (const chunk of scanRecentIds(redis, namespace)) {
    const idsInWindow = chunk.filter((id) => parseRequestIdTimeMs(id) >= windowStartMs);
    // The list is ordered by completion time, so one old id does not imply that the remaining ids are old.
    if (idsInWindow.length === 0) break;
    if (ids.length >= MAX_SAMPLE_SIZE) {
      sinceMs = Math.max(...idsInWindow.map(parseRequestIdTimeMs));
      break;
    }
    ids.push(...idsInWindow);
  }
  const sampledIds = ids.filter((id) => parseRequestIdTimeMs(id) >= sinceMs);
  return { records: await readRecords(redis, namespace, sampledIds), sinceMs };
}
