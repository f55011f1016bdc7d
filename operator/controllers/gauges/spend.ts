/** Gauges for today's spend. They read the usage history, which includes Jobs that ended before they were scraped. */

import type { UsageGroup } from '../../../core/api/usage.ts';
import { formatUtcDay } from '../../../core/periods.ts';
import { readUsage } from '../../../ledger/reports/usage.ts';
import type { Dependencies } from '../../dependencies.ts';
import { registerLeaderGauge, type Sample } from './leader-gauge.ts';

const INTERVAL_MS = 5000;
/** Limits cardinality per organization: each standalone Job is a separate workload, and clients choose model names. */
const MAX_SERIES = 20;

const GAUGES = [
  ['bursar_workload_spend_today_usd', ['workload']],
  ['bursar_model_spend_today_usd', ['provider', 'model']],
] as const;

export function registerSpendGauges(
  dependencies: Dependencies<'ledger' | 'metrics' | 'organizations' | 'scheduler' | 'store'>,
): void {
  const { ledger, organizations, store } = dependencies;
  const usageCache = new Map<string, { day: string; items: UsageGroup[] }>();
  store.namespaces.onChange(({ metadata }) => store.namespaces.get(metadata.name) ?? usageCache.delete(metadata.name));

  organizations.runForEachOnLeader('spend gauges', INTERVAL_MS, async ({ name }) => {
    const day = formatUtcDay(Date.now());
    const by = GAUGES.flatMap(([, dimensions]) => dimensions);
    const { items } = await readUsage(ledger.redis, { organizations: [name], days: [day], by });
    if (store.namespaces.get(name)) usageCache.set(name, { day, items });
  });

  for (const [name, dimensions] of GAUGES) {
    const help = `Spend since 00:00 UTC, in USD. All but an organization's top ${MAX_SERIES} are summed as "other".`;
    registerLeaderGauge(dependencies, name, help, ['organization', ...dimensions], () =>
      [...usageCache].flatMap(([organization, { day, items }]) =>
        day === formatUtcDay(Date.now()) ? selectTopByCost(organization, items, dimensions) : [],
      ),
    );
  }
}

/** Sums `items` by `dimensions`, and merges all but the MAX_SERIES most expensive groups into one "other" sample. */
export function selectTopByCost(
  organization: string,
  items: UsageGroup[],
  dimensions: readonly ('workload' | 'provider' | 'model')[],
): Sample[] {
  const costs = new Map<string, number>();
  for (const item of items) {
    const key = JSON.stringify(dimensions.map((dimension) => item[dimension]));
    costs.set(key, (costs.get(key) ?? 0) + Number(item.cost));
  }
  const ranked = [...costs].sort(([, a], [, b]) => b - a);
  const samples = ranked.slice(0, MAX_SERIES).map(([key, cost]): Sample => [[organization, ...JSON.parse(key)], cost]);
  if (ranked.length <= MAX_SERIES) return samples;
  const otherCost = ranked.slice(MAX_SERIES).reduce((sum, [, cost]) => sum + cost, 0);
  return [...samples, [[organization, ...dimensions.map(() => 'other')], otherCost]];
}
