import { Redis } from 'ioredis';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { startRedis, type TestRedis } from '../../test/harness/redis.ts';
import { BudgetHistory } from './budget-history.ts';

let server: TestRedis;
let redis: Redis;
beforeAll(async () => {
  server = await startRedis();
  redis = new Redis(server.url);
});
afterAll(async () => {
  redis?.disconnect();
  await server?.stop();
});

const createHistory = (name: string, overrides = {}): BudgetHistory =>
  new BudgetHistory(redis, 'shop', { name, period: 'hour', timeZone: 'UTC', scope: 'Organization', ...overrides });
const parseTime = (time) => Date.parse(`2027-03-10T${time}Z`);
const addSample = (history: BudgetHistory, time, spent) => history.add({ atMs: parseTime(time), spentNanoUsd: spent });
const readSpendBefore = async (history: BudgetHistory, time) =>
  (await history.readBefore(parseTime(time))).map((sample) => sample.spentNanoUsd);

test("stores a period's first sample and the last of each interval, until the period ends", async () => {
  const history = createHistory('steps');
  for (const [index, time] of ['10:00:05', '10:00:25', '10:00:45', '10:07:00'].entries()) {
    await addSample(history, time, BigInt(index));
  }
  expect(await readSpendBefore(history, '10:30:00')).toEqual([0n, 2n, 3n]);
  const [key] = await redis.keys('*steps*');
  expect(await redis.pttl(key)).toBeGreaterThan(50 * 60_000);
  expect(await redis.pttl(key)).toBeLessThanOrEqual(53 * 60_000);
});

test("starts a new history at the period boundary in the Budget's time zone", async () => {
  const history = createHistory('zoned', { period: 'day', timeZone: 'Asia/Kolkata' });
  await addSample(history, '18:20:00', 90n);
  await addSample(history, '18:40:00', 1n);
  expect(await readSpendBefore(history, '18:29:00')).toEqual([90n]);
  expect(await readSpendBefore(history, '19:00:00')).toEqual([1n]);
});

test('accepts a time zone abbreviation that only Intl supports', async () => {
  const history = createHistory('short', { period: 'day', timeZone: 'JST' });
  await addSample(history, '14:50:00', 90n);
  await addSample(history, '15:10:00', 1n);
  expect([await readSpendBefore(history, '14:59:00'), await readSpendBefore(history, '15:30:00')]).toEqual([
    [90n],
    [1n],
  ]);
});

test('uses a separate history after the scope or period is edited', async () => {
  await addSample(createHistory('edited'), '10:05:00', 7n);
  expect(await readSpendBefore(createHistory('edited'), '10:30:00')).toEqual([7n]);
  expect(await readSpendBefore(createHistory('edited', { scope: 'Key' }), '10:30:00')).toEqual([]);
  expect(await readSpendBefore(createHistory('edited', { period: 'day' }), '10:30:00')).toEqual([]);
});
