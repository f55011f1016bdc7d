/** Seeds 100 organizations and 50,000 daily usage rows for the report and console benchmarks. */

import { Redis } from 'ioredis';
import { buildResourcePath } from '../../kube/objects.ts';
import { getKeyPrefix, getUsageKey } from '../../ledger/redis/keys.ts';
import { indexOrganizations } from '../../ledger/reports/organization-index.ts';
import type { Cluster } from '../harness/cluster.ts';
import { buildResource } from '../harness/cluster-objects.ts';

export const ORGANIZATIONS = Array.from({ length: 100 }, (_, index) => `team-${index}`);
export const DAY_COUNT = 25;
export const ROWS_PER_DAY = 20;

export const createResource = ({ api }: Cluster, kind, namespace, name, spec) =>
  api.create(buildResourcePath(kind, { namespace }), buildResource(kind, name, spec));

/** Writes every organization's usage rows for `days`, and returns their cost in nano-dollars. */
export async function seedUsageRows(cluster: Cluster, days: string[]): Promise<number> {
  const redis = new Redis(cluster.redis.url);
  let totalNanoUsd = 0;
  for (const day of days) {
    for (const organization of ORGANIZATIONS) {
      const fields = Array.from({ length: ROWS_PER_DAY }, (_, index) => {
        const row = JSON.stringify([
          `serviceaccount/app-${index}`,
          `Deployment/app-${index}`,
          'main',
          `model-${index % 4}`,
        ]);
        const cost = Math.floor(Math.random() * 1e11);
        totalNanoUsd += cost;
        const tokens = { input: 8e5, cacheRead: 4e5, cacheWrite: 1e4, output: 2e5 };
        const measures = { requests: 900, cost, estimatedCost: 1e6, ...tokens };
        return Object.entries(measures).flatMap(([measure, amount]) => [`${measure} ${row}`, amount]);
      });
      await redis.hset(getKeyPrefix(organization) + getUsageKey(day), fields.flat());
    }
    await indexOrganizations(redis, day.slice(0, 7), ORGANIZATIONS);
  }
  redis.disconnect();
  return totalNanoUsd;
}

/** Prints the median and maximum of `samplesMs`. Returns false if the maximum is not below `targetMs`. */
export function reportLatency(label: string, samplesMs: number[], targetMs?: number): boolean {
  const sorted = samplesMs.toSorted((a, b) => a - b);
  const [medianMs, maxMs] = [sorted[sorted.length >> 1], sorted[sorted.length - 1]];
  const target = targetMs ? ` (target: under ${targetMs} ms)` : '';
  console.log(`  ${label.padEnd(34)}median ${medianMs.toFixed(0)} ms, max ${maxMs.toFixed(0)} ms${target}`);
  return !targetMs || maxMs < targetMs;
}
