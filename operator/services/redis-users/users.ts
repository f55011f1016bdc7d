/** Maintains one ACL user per organization on every Redis node. */

import type { Redis } from 'ioredis';
import type { RedisSettings } from '../../../ledger/redis/connection.ts';
import { type RedisNode, RedisNodePool } from './nodes.ts';
import { buildAclRules, buildPasswordRule, isManagedUser, type RedisUser, USER_PREFIX } from './rules.ts';

export class RedisUserManager {
  readonly #pool: RedisNodePool;
  /** Each user's `ACL LIST` line after its last SETUSER. Redis normalizes rules, so drift is detected against this. */
  readonly #appliedLines = new WeakMap<Redis, Map<string, string | undefined>>();

  constructor(settings: RedisSettings) {
    this.#pool = new RedisNodePool(settings);
  }

  /** Upserts `users` and removes the users of deleted organizations. Tries every node, then rejects if any failed. */
  async sync(users: RedisUser[], isDeleted: (organization: string) => boolean = () => false): Promise<void> {
    const nodes = await this.#pool.list();
    const results = await Promise.allSettled(nodes.map((node) => this.#syncNode(node, users, isDeleted)));
    for (const [index, result] of results.entries()) {
      // Copy only the message: the ioredis error includes the command's arguments.
      if (result.status === 'rejected') throw new Error(`${nodes[index]?.name}: ${result.reason.message}`);
    }
  }

  close(): void {
    this.#pool.close();
  }

  async #syncNode(node: RedisNode, users: RedisUser[], isDeleted: (organization: string) => boolean): Promise<void> {
    const { redis, isSentinel } = node;
    const appliedLines = this.#appliedLines.getOrInsert(redis, new Map());
    const currentLines = await readAclLines(redis);
    // An unmanaged user, such as the operator's, may also have USER_PREFIX and must not be deleted.
    const orphaned = [...currentLines].flatMap(([name, line]) =>
      isDeleted(name) && isManagedUser(line, name, isSentinel) ? [name] : [],
    );
    const outdated = users.filter((user) => {
      const line = currentLines.get(user.organization);
      return !line?.includes(buildPasswordRule(user)) || line !== appliedLines.get(user.organization);
    });
    if (orphaned.length + outdated.length === 0) return;

    // Only DELUSER closes the connections that authenticated with the old password.
    const rotated = outdated.filter(
      (user) => currentLines.get(user.organization)?.includes(buildPasswordRule(user)) === false,
    );
    const deleted = [...orphaned, ...rotated.map(({ organization }) => organization)];
    const setUser = (user: RedisUser): Promise<unknown> =>
      redis.call('ACL', 'SETUSER', USER_PREFIX + user.organization, ...buildAclRules(user, isSentinel));
    const deletions = deleted.map((organization) => redis.call('ACL', 'DELUSER', USER_PREFIX + organization));
    await Promise.all([...deletions, ...outdated.map(setUser)]);
    const updatedLines = await readAclLines(redis);
    for (const { organization } of outdated) appliedLines.set(organization, updatedLines.get(organization));
    for (const organization of orphaned) appliedLines.delete(organization);
    // ACL SAVE fails if Redis has no ACL file. The first sync after a restart then recreates the users.
    await redis.call('ACL', 'SAVE').catch(() => {});
  }
}

/** Returns the `ACL LIST` lines of the users with USER_PREFIX, keyed by organization. */
async function readAclLines(redis: Redis): Promise<Map<string, string>> {
  const reply = (await redis.call('ACL', 'LIST')) as string[];
  const lines = reply.filter((line) => line.startsWith(`user ${USER_PREFIX}`));
  return new Map(lines.map((line) => [(line.split(' ')[1] as string).slice(USER_PREFIX.length), line]));
}
