/** Redis in a container. testcontainers is imported on demand, because it is slow to load in every test file. */

import { readFileSync } from 'node:fs';
import { parse } from 'yaml';
import type { RedisOptions } from '../../cli/dev/redis.ts';

export type ContainerOptions = Pick<RedisOptions, 'port' | 'args'>;

const CONTAINER_PORT = 6379;
/** Protected mode would reject the test's connections, which arrive from the container network's gateway. */
const DEFAULT_ARGS = ['--save', '', '--appendonly', 'no', '--protected-mode', 'no'];

export function getRedisImage(): string {
  const chartValuesFile = new URL('../../charts/bursar/values.yaml', import.meta.url);
  return process.env.BURSAR_TEST_REDIS_IMAGE || parse(readFileSync(chartValuesFile, 'utf8')).redis.image;
}

export async function startRedisContainer({ port = 0, args = [] }: ContainerOptions) {
  const { GenericContainer, getContainerRuntimeClient, Wait } = await import('testcontainers');

  /** `withExposedPorts` publishes on every interface, and this Redis has no password. */
  class LoopbackContainer extends GenericContainer {
    protected override async beforeContainerCreated(): Promise<void> {
      this.hostConfig.PortBindings = { [`${CONTAINER_PORT}/tcp`]: [{ HostIp: '127.0.0.1', HostPort: String(port) }] };
    }
  }

  const container = await new LoopbackContainer(getRedisImage())
    .withCommand(['redis-server', ...DEFAULT_ARGS, ...args])
    .withExposedPorts(CONTAINER_PORT)
    .withWaitStrategy(Wait.forLogMessage('Ready to accept connections'))
    .start();
  const engine = await getContainerRuntimeClient();
  const sendSignal = async (signal: NodeJS.Signals): Promise<void> => {
    await engine.container.getById(container.getId()).kill({ signal });
  };
  const hostPort = container.getMappedPort(CONTAINER_PORT);
  return {
    url: `redis://127.0.0.1:${hostPort}`,
    port: hostPort,
    pause: () => sendSignal('SIGSTOP'),
    resume: () => sendSignal('SIGCONT'),
    stop: async (): Promise<void> => void (await container.stop()),
  };
}
