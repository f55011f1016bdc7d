/** The ACL rules of an organization's Redis user. */

import { hash } from 'node:crypto';
import { getKeyPrefix } from '../../../ledger/redis/keys.ts';

export const USER_PREFIX = 'bursar.';

/** No command here lists keys or accesses a key that is not an argument. Redis also applies the ACL inside scripts. */
export const LEDGER_COMMANDS: string[] = [
  'ping quit select info time asking readonly readwrite client|setname cluster|slots cluster|info',
  'eval evalsha del exists persist pexpire pexpireat get getrange mget set lpush rpop',
  'hdel hexists hget hgetall hincrby hkeys hmget hset zadd zrangebyscore zrem zremrangebyscore',
].flatMap((line) => line.split(' '));

/** Master discovery only: a user who could reconfigure a sentinel could redirect other organizations' sidecars. */
const SENTINEL_COMMANDS = ['ping', 'subscribe', 'sentinel|get-master-addr-by-name', 'sentinel|sentinels'];

export interface RedisUser {
  organization: string;
  password: string;
}

export function buildPasswordRule({ password }: RedisUser): string {
  return `#${hash('sha256', password)}`;
}

/** Returns the channel pattern for a sentinel, or the key pattern for a data node. */
function buildPatternRule(organization: string, isSentinel: boolean): string {
  return isSentinel ? '&+switch-master' : `~${getKeyPrefix(organization)}*`;
}

/** Whether `line`, from `ACL LIST`, has the pattern that the operator grants to `organization`. */
export function isManagedUser(line: string, organization: string, isSentinel: boolean): boolean {
  return line.split(' ').includes(buildPatternRule(organization, isSentinel));
}

/** Returns the arguments of `ACL SETUSER` that follow the username. */
export function buildAclRules(user: RedisUser, isSentinel: boolean): string[] {
  const commands = (isSentinel ? SENTINEL_COMMANDS : LEDGER_COMMANDS).map((command) => `+${command}`);
  const patternRule = buildPatternRule(user.organization, isSentinel);
  return ['reset', 'resetchannels', 'on', buildPasswordRule(user), patternRule, ...commands];
}
