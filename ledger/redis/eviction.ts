/** Evicting a counter would reset its spend. Most counters have a TTL, so the volatile policies are unsafe too. */

import { Cluster } from 'ioredis';
import type { RedisClient } from './connection.ts';

/**
 * Returns an error if any master can evict keys. Uses INFO, because hosted Redis forbids CONFIG. A node whose INFO
 * fails is skipped.
 */
export async function checkEvictionPolicy(redis: RedisClient): Promise<Error | undefined> {
  const nodes = redis instanceof Cluster ? redis.nodes('master') : [redis];
  const infoReplies = await Promise.all(nodes.map((node) => node.info('memory').catch(() => '')));
  const policy = /^maxmemory_policy:(?!noeviction)(\S+)/m.exec(infoReplies.join('\n'))?.[1];
  if (!policy) return undefined;
  return new Error(
    `Redis' maxmemory-policy is ${policy}, which can drop spend counters. Set it to noeviction: in redis.conf, ` +
      `with "CONFIG SET maxmemory-policy noeviction", or in a hosted Redis' parameters`,
  );
}
