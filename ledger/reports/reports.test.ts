import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import { formatUsd } from '../../core/money.ts';
import { DAY_MS, formatUtcDay } from '../../core/periods.ts';
import { generateRequestId } from '../../core/request-id.ts';
import {
  buildLimits,
  buildReservation,
  buildSettlement,
  generateOrganizationName,
  NAMESPACE_UID,
  startLedger,
  USD,
} from '../../test/harness/ledger.ts';
import { waitUntil } from '../../test/harness/poll.ts';
import { startRedis } from '../../test/harness/redis.ts';
import { Topology } from '../../test/harness/redis-topologies.ts';
import { connectRedis, type RedisClient, waitForFirstConnection } from '../redis/connection.ts';
import { getKeyPrefix, getRecordIndexKey, getRecordKey, getUsageKey } from '../redis/keys.ts';
import { indexOrganizations, readOrganizationIndex } from './organization-index.ts';
import { LedgerReader } from './reader.ts';
import { readRequests } from './requests.ts';
import { readSpendRates } from './spend-rates.ts';
import { listRetainedDays, readUsage } from './usage.ts';

const ALL_DAYS = listRetainedDays('0000-01-01', '9999-12-31');
let server: Awaited<ReturnType<typeof startRedis>>;
let redis: RedisClient;

beforeAll(async () => {
  server = await startRedis();
  redis = connectRedis(server, () => {});
  await waitForFirstConnection(redis);
});
afterAll(async () => {
  redis.disconnect();
  await server.stop();
});

/** Writes charges through the real scripts. A settle needs no admit, so it can be dated to any day. */
async function settleCharges(url, organization, charges) {
  const ledger = await startLedger(url, organization);
  for (const { cost, model = 'small', estimated = false, daysAgo = 0 } of charges) {
    const row = ['key/app', 'Job/a b', 'main', model];
    const record = { ...buildSettlement(cost).record, row, estimated };
    const reservation = buildReservation(buildLimits(null), cost, {}, Date.now() - daysAgo * DAY_MS);
    await ledger.settle(reservation, buildSettlement(cost, { usageRowJson: JSON.stringify(row), record }));
  }
  await ledger.close(10_000);
}

/** Writes records in the scripts' format, oldest first. */
async function writeRecords(name, requests) {
  const ids = requests.map(({ atMs }) => generateRequestId(atMs));
  const entries = requests.map(({ status = 200, code }, index) => [
    getKeyPrefix(name) + getRecordKey(NAMESPACE_UID, ids[index]),
    JSON.stringify({ ...buildSettlement(USD / 100n).record, status, code }),
  ]);
  await redis.mset(entries.flat());
  await redis.lpush(getKeyPrefix(name) + getRecordIndexKey(NAMESPACE_UID), ids);
  return ids;
}

test("usage sums exactly to the Wallet's spend under every grouping", async () => {
  const name = generateOrganizationName();
  await settleCharges(server.url, name, [
    { cost: 30_000_000n * USD + 1n, model: 'large "x"' },
    { cost: 10_000_000n * USD, estimated: true, daysAgo: 3 },
    { cost: 2n, daysAgo: 400 },
  ]);
  const { spentNanoUsd } = await new LedgerReader(redis, name).readWallet();
  const readReport = (by, days = ALL_DAYS) => readUsage(redis, { organizations: [name], days, by });
  for (const by of [[], ['model'], ['day', 'organization', 'caller', 'workload', 'provider', 'model']]) {
    const { total } = await readReport(by);
    expect(total).toMatchObject({ cost: formatUsd(spentNanoUsd), requests: 3, estimated_share: 0.249999 });
  }
  expect((await readReport(['workload', 'model'])).items).toMatchObject([
    { workload: 'Job/a b', model: 'large "x"', cost: '30000000.000000001', estimated_cost: '0' },
    { model: 'small', cost: '10000000.000000002', estimated_cost: '10000000', usage: { input: 20, output: 40 } },
  ]);
  const { items } = await readReport(['day']);
  expect(items.map(({ cost }) => cost)).toEqual(['0.000000002', '10000000', '30000000.000000001']);
  expect((await readReport([], listRetainedDays(items[1].day, items[1].day))).total.cost).toBe('10000000');
});

test('on Redis Cluster, the index rebuild finds unindexed organizations on every node', async () => {
  const topology = new Topology();
  onTestFinished(() => topology.stop());
  const { url, nodes } = await topology.startCluster();
  const cluster = connectRedis({ url }, () => {});
  onTestFinished(() => cluster.disconnect());
  await waitUntil(() => cluster.ping());
  // The last two names hash to the only slots of the second and third nodes.
  const names = ['shop', 'team-21878', 'team-208'];
  for (const name of names) await settleCharges(url, name, [{ cost: USD }]);
  for (const { admin } of nodes.slice(0, 3)) expect(await admin.keys('*:usage:*')).toHaveLength(1);

  const organizations = await readOrganizationIndex(cluster, ALL_DAYS);
  expect(organizations.sort()).toEqual(names.sort());
  expect((await readUsage(cluster, { organizations, days: ALL_DAYS, by: [] })).total.cost).toBe('3');
  const pastDay = formatUtcDay(Date.now() - 100 * DAY_MS);
  await indexOrganizations(cluster, pastDay.slice(0, 7), ['deleted']);
  expect(await readOrganizationIndex(cluster, [pastDay])).toEqual(['deleted']);
});

test('paginating failed requests skips and repeats none while new requests arrive', async () => {
  const namespace = { name: generateOrganizationName(), uid: NAMESPACE_UID };
  const failures = { 3: { status: 502, code: 'provider_error' }, 4: { code: 'provider_error' }, 1190: { status: 499 } };
  const ids = await writeRecords(
    namespace.name,
    Array.from({ length: 1200 }, (_, index) => failures[index] ?? {}),
  );
  const pages = [];
  for (let before: string | undefined, hasMore = true; hasMore;) {
    const { items, next } = await readRequests(redis, namespace, { limit: 1, failed: true, maxScanned: 500, before });
    pages.push(items.map(({ request_id }) => request_id));
    await writeRecords(namespace.name, [{ status: 500 }]);
    [before, hasMore] = [next, next !== null];
  }
  expect(pages).toEqual([[ids[1190]], [], [ids[4]], [ids[3]]]);
});

test.each([
  ['a few requests', 1000],
  ['more requests than the sample size', 20],
])('computes the spend rate of %s', async (_, intervalMs) => {
  const namespace = { name: generateOrganizationName(), uid: NAMESPACE_UID };
  const nowMs = Date.now();
  const count = 120_000 / intervalMs;
  await writeRecords(
    namespace.name,
    Array.from({ length: count }, (_, index) => ({ atMs: nowMs - (count - index) * intervalMs })),
  );
  const [{ cost_per_hour, requests_per_minute }] = await readSpendRates(redis, namespace, nowMs, 100_000);
  expect(requests_per_minute / (60_000 / intervalMs)).toBeCloseTo(1, 2);
  expect(Number(cost_per_hour) / (36_000 / intervalMs)).toBeCloseTo(1, 2);
});

test('a report with too many rows is rejected, and a coarser grouping of the same days succeeds', async () => {
  const [name, days] = [generateOrganizationName(), ALL_DAYS.slice(-151)];
  const fields = Array.from({ length: 500 }, (_, index) => [`cost ["key/app","Job/${index}","main","small"]`, 1]);
  for (const day of days) await redis.hset(getKeyPrefix(name) + getUsageKey(day), fields.flat());
  const readReport = (by) => readUsage(redis, { organizations: [name], days, by });
  await expect(readReport(['day', 'workload'])).rejects.toMatchObject({ status: 400, details: { param: 'by' } });
  expect((await readReport(['workload'])).total.cost).toBe('0.0000755');
});
