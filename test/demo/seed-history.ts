/** Simulates usage before the demo started, and writes it to the ledger as sidecars and the operator would have. */

import { DAY_MS, formatUtcDay, getPeriodBounds } from '../../core/periods.ts';
import { matchesSelector } from '../../core/selectors.ts';
import type { Budget } from '../../crds/resources/budget.ts';
import type { RedisClient } from '../../ledger/redis/connection.ts';
import { getBudgetKey, getKeyPrefix, getUsageKey, WALLET_KEY } from '../../ledger/redis/keys.ts';
import { BudgetHistory, SAMPLE_INTERVAL_MS } from '../../ledger/reports/budget-history.ts';
import { indexOrganizations } from '../../ledger/reports/organization-index.ts';
import { CLUSTER_HISTORY_ORGANIZATION } from '../../operator/services/burn-down/budget-view.ts';
import { type BudgetTemplate, PRICES, WORKLOADS, type Workload } from './company.ts';

export const HISTORY_DAYS = 45;
const MINUTE_MS = 60_000;
/** The length of the simulator's response. */
const OUTPUT_TOKENS = 14;

export interface Charge {
  atMs: number;
  workload: Workload;
  requests: number;
  costNanoUsd: number;
}

const formatCaller = ({ name }: Workload): string => `serviceaccount/${name}`;

function computeRequestCostNanoUsd({ model, promptTokens }: Workload): number {
  return (promptTokens * PRICES[model].input + OUTPUT_TOKENS * PRICES[model].output) * 1000;
}

/** Returns charges, oldest first. Traffic grows towards the current rate, and drops at night and at weekends. */
export function simulateCharges(nowMs: number): Charge[] {
  const charges: Charge[] = [];
  for (let atMs = nowMs - HISTORY_DAYS * DAY_MS; atMs < nowMs;) {
    const minutes = nowMs - atMs > 120 * MINUTE_MS ? 15 : 1;
    const daysAgo = (nowMs - atMs) / DAY_MS;
    const dayOfWeekFactor = new Date(atMs).getUTCDay() % 6 === 0 ? 0.7 : 1.1;
    const timeOfDayFactor = 1 - 0.4 * Math.cos((2 * Math.PI * (atMs % DAY_MS)) / DAY_MS);
    for (const [index, workload] of WORKLOADS.entries()) {
      const trendFactor = (1 - daysAgo / 110) * (1 + 0.18 * Math.sin(daysAgo * (1.3 + index * 0.7) + index));
      const requests = Math.round(
        workload.requestsPerMinute * minutes * dayOfWeekFactor * timeOfDayFactor * trendFactor,
      );
      charges.push({ atMs, workload, requests, costNanoUsd: requests * computeRequestCostNanoUsd(workload) });
    }
    atMs += minutes * MINUTE_MS;
  }
  return charges;
}

function sumCharges(charges: Charge[], measure: 'requests' | 'costNanoUsd' = 'costNanoUsd'): number {
  return charges.reduce((sum, charge) => sum + charge[measure], 0);
}

/** Writes the usage history and the Wallet's counter, and returns the USD spent. */
export async function seedUsage(redis: RedisClient, organization: string, allCharges: Charge[]): Promise<number> {
  const charges = allCharges.filter(({ workload }) => workload.organization === organization);
  for (const [day, dayCharges] of Map.groupBy(charges, ({ atMs }) => formatUtcDay(atMs))) {
    await indexOrganizations(redis, day.slice(0, 7), [organization]);
    for (const [workload, rowCharges] of Map.groupBy(dayCharges, (charge) => charge.workload)) {
      const row = JSON.stringify([formatCaller(workload), `Deployment/${workload.name}`, 'simulator', workload.model]);
      const requests = sumCharges(rowCharges, 'requests');
      await redis.hset(getKeyPrefix(organization) + getUsageKey(day), {
        [`requests ${row}`]: requests,
        [`cost ${row}`]: sumCharges(rowCharges),
        [`input ${row}`]: requests * workload.promptTokens,
        [`output ${row}`]: requests * OUTPUT_TOKENS,
      });
    }
  }
  await redis.hset(getKeyPrefix(organization) + WALLET_KEY, 'spent', sumCharges(charges));
  return sumCharges(charges) / 1e9;
}

/** Writes a budget's counters and history for the current period, and returns the USD amount that gives `headroom`. */
export async function seedBudget(
  redis: RedisClient,
  { organization, name, spec, headroom }: BudgetTemplate,
  allCharges: Charge[],
  nowMs: number,
): Promise<number> {
  const { period, timeZone = 'UTC', scope = 'Organization' } = spec;
  const { id, startsAtMs, endsAtMs } = getPeriodBounds(period, timeZone, nowMs);
  const workloads = WORKLOADS.filter(
    (workload) => (organization ?? workload.organization) === workload.organization && isInScope(spec, workload),
  );
  const charges = allCharges.filter(({ atMs, workload }) => atMs >= startsAtMs && workloads.includes(workload));
  const aggregateByScope = (amounts: number[]): number =>
    scope === 'Key' ? Math.max(0, ...amounts) : amounts.reduce((sum, amount) => sum + amount, 0);

  const history = new BudgetHistory(redis, organization ?? CLUSTER_HISTORY_ORGANIZATION, {
    name,
    period,
    timeZone,
    scope,
  });
  const spent = new Map(workloads.map((workload) => [workload, 0]));
  for (const step of Map.groupBy(charges, ({ atMs }) => Math.floor(atMs / SAMPLE_INTERVAL_MS[period])).values()) {
    await history.add({ atMs: step[0].atMs, spentNanoUsd: BigInt(aggregateByScope([...spent.values()])) });
    for (const { workload, costNanoUsd } of step) spent.set(workload, spent.get(workload) + costNanoUsd);
  }
  for (const [workload, amount] of spent) {
    const key = getKeyPrefix(workload.organization) + getBudgetKey(organization ? name : `cluster/${name}`, id);
    await redis.hincrby(key, 'spent', amount);
    if (scope === 'Key') await redis.hincrby(key, `spent:${formatCaller(workload)}`, amount);
  }

  const remainingMinutes = Math.min(endsAtMs - nowMs, 31 * DAY_MS) / MINUTE_MS;
  const nanoUsdPerMinute = aggregateByScope(
    workloads.map((workload) => workload.requestsPerMinute * computeRequestCostNanoUsd(workload)),
  );
  return roundUpAmount((aggregateByScope([...spent.values()]) + nanoUsdPerMinute * remainingMinutes * headroom) / 1e9);
}

function isInScope({ selector, models }: Partial<Budget['spec']>, { name, model }: Workload): boolean {
  return matchesSelector(selector, { app: name }) && (models?.includes(model) ?? true);
}

/** Rounds up to two significant digits, and at least to a whole dollar, so that amounts look realistic. */
export function roundUpAmount(usd: number): number {
  const unit = 10 ** Math.max(0, Math.floor(Math.log10(usd)) - 1);
  return Math.ceil(usd / unit) * unit;
}
