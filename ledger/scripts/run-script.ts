import { hash } from 'node:crypto';
import { Command } from 'ioredis';
import type { RedisClient } from '../redis/connection.ts';
import { getScriptKeys } from '../redis/keys.ts';
import { SCRIPTS, type ScriptName } from './index.ts';

export type ScriptArgument = string | number | Buffer;

const digestCache = new Map<string, string>();

/** Runs a script by its digest, and sends its source if Redis has not cached it. Strings in the reply are Buffers. */
export async function runScript(
  redis: RedisClient,
  name: ScriptName,
  organization: string,
  parameters: ScriptArgument[],
): Promise<unknown> {
  const lua = SCRIPTS[name];
  const digest = digestCache.getOrInsertComputed(lua, () => hash('sha1', lua));
  const keysAndArguments = [2, ...getScriptKeys(organization), ...parameters];
  try {
    return await sendCommand(redis, 'evalsha', [digest, ...keysAndArguments]);
  } catch (error) {
    if (!(error as Error).message.includes('NOSCRIPT')) throw error;
    return sendCommand(redis, 'eval', [lua, ...keysAndArguments]);
  }
}

/**
 * V8 allocates part of each ioredis command directly in the old generation, where it would retain a batch's arguments
 * and reply until the next full collection. The command is therefore cleared once it completes.
 */
async function sendCommand(redis: RedisClient, name: string, parameters: ScriptArgument[]): Promise<unknown> {
  const command = new Command(name, parameters, { replyEncoding: null });
  const reply = await redis.sendCommand(command);
  command.args = [];
  parameters.length = 0;
  return Array.isArray(reply) ? reply.splice(0) : reply;
}
