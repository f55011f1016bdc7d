/** Redis for tests: a container if the global setup found a container engine, and a local process otherwise. */

import { type RedisOptions, type RunningRedis, startRedis as startRedisProcess } from '../../cli/dev/redis.ts';
import { findProgram } from './programs.ts';
import { type ContainerOptions, startRedisContainer } from './redis-server-container.ts';

/** A container has no `pid` on this host, so tests suspend the server with `pause` and `resume`. */
export interface TestRedis extends Omit<RunningRedis, 'pid'> {
  /** Sends SIGSTOP: connections stay open, but Redis does not reply. */
  pause(): Promise<void>;
  /** Sends SIGCONT. */
  resume(): Promise<void>;
}

export interface LocalRedisOptions extends RedisOptions {
  program?: 'redis-server' | 'valkey-server';
}

export function startRedis(options: ContainerOptions = {}): Promise<TestRedis> {
  const isContainer = process.env.BURSAR_TEST_REDIS_RUNTIME === 'container';
  return isContainer ? startRedisContainer(options) : startLocalRedis(options);
}

/** For tests that need a process id, or whose Redis must use this host's files or connect to its ports. */
export async function startLocalRedis(options: LocalRedisOptions = {}): Promise<TestRedis & RunningRedis> {
  const server = await startRedisProcess({ ...options, program: await findProgram(options.program ?? 'redis-server') });
  return {
    ...server,
    pause: async () => void process.kill(server.pid, 'SIGSTOP'),
    resume: async () => void process.kill(server.pid, 'SIGCONT'),
  };
}
