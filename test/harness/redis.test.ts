import { setTimeout as sleep } from 'node:timers/promises';
import { Redis } from 'ioredis';
import { expect, onTestFinished, test } from 'vitest';
import { startRedis } from './redis.ts';

function connect(url: string): Redis {
  const client = new Redis(url).on('error', () => {});
  onTestFinished(() => client.disconnect());
  return client;
}

test('a paused server replies only after it is resumed', async () => {
  const server = await startRedis();
  onTestFinished(server.stop);
  const client = connect(server.url);
  await client.ping();
  await server.pause();
  const reply = client.ping();
  expect(await Promise.race([reply, sleep(200, 'no reply')])).toBe('no reply');
  await server.resume();
  expect(await reply).toBe('PONG');
});

test('a paused server can be stopped, and replaced on the same port with other arguments', async () => {
  const first = await startRedis();
  onTestFinished(first.stop);
  await first.pause();
  await first.stop();
  const second = await startRedis({ port: first.port, args: ['--maxmemory-policy', 'allkeys-lru'] });
  onTestFinished(second.stop);
  expect(await connect(first.url).info('memory')).toContain('maxmemory_policy:allkeys-lru');
});
