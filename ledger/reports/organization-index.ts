/** Indexes the organizations that may have usage in each month, so that reports include deleted namespaces. */

import { Cluster } from 'ioredis';
import { DAY_MS } from '../../core/periods.ts';
import type { RedisClient } from '../redis/connection.ts';
import {
  getKeyPrefix,
  getUsageKey,
  KEY,
  ORGANIZATION_INDEX_PREFIX,
  ORGANIZATION_INDEX_REBUILT_KEY,
} from '../redis/keys.ts';
import { RETENTION_DAYS } from './usage.ts';

const USAGE_KEY_PATTERN = new RegExp(String.raw`\{(.+)\}:${KEY.usage}(\d{4}-\d\d)-\d\d$`);

export async function indexOrganizations(redis: RedisClient, month: string, organizations: string[]): Promise<void> {
  if (organizations.length === 0) return;
  if ((await redis.sadd(ORGANIZATION_INDEX_PREFIX + month, organizations)) === 0) return;
  await redis.pexpireat(ORGANIZATION_INDEX_PREFIX + month, Date.parse(month) + (RETENTION_DAYS + 31) * DAY_MS);
}

export async function readOrganizationIndex(redis: RedisClient, days: string[]): Promise<string[]> {
  await rebuildOrganizationIndex(redis);
  const months = [...new Set(days.map((day) => day.slice(0, 7)))];
  return months.length === 0 ? [] : redis.sunion(months.map((month) => ORGANIZATION_INDEX_PREFIX + month));
}

/**
 * Indexes every organization that has usage keys, including those of file-mode sidecars. This scans the whole keyspace,
 * so it runs only once a day, or after the index has been lost.
 */
export async function rebuildOrganizationIndex(redis: RedisClient): Promise<void> {
  if (await redis.exists(ORGANIZATION_INDEX_REBUILT_KEY)) return;
  const organizationsByMonth = new Map<string, Set<string>>();
  const match = getKeyPrefix('*') + getUsageKey('*');
  for (const node of redis instanceof Cluster ? redis.nodes('master') : [redis]) {
    for await (const keys of node.scanStream({ match, type: 'hash', count: 1000 })) {
      for (const key of keys as string[]) {
        const [, organization, month] = USAGE_KEY_PATTERN.exec(key) ?? [];
        if (organization && month) organizationsByMonth.getOrInsert(month, new Set()).add(organization);
      }
    }
  }
  for (const [month, organizations] of organizationsByMonth) await indexOrganizations(redis, month, [...organizations]);
  await redis.set(ORGANIZATION_INDEX_REBUILT_KEY, '', 'PX', DAY_MS);
}
