/** Sidecars of different versions share one Redis, so these literal key names, fields and values must never change. */

import { Redis } from 'ioredis';
import { expect, onTestFinished, test } from 'vitest';
import { LedgerAdmin } from '../../ledger/admin/admin.ts';
import { type Checkpoint, NO_CHECKPOINT, restoreCheckpoint, takeCheckpoint } from '../../ledger/admin/checkpoint.ts';
import type { Reservation } from '../../ledger/client/entries.ts';
import { waitForFirstConnection } from '../../ledger/redis/connection.ts';
import { BudgetHistory } from '../../ledger/reports/budget-history.ts';
import { rebuildOrganizationIndex } from '../../ledger/reports/organization-index.ts';
import { runScript } from '../../ledger/scripts/run-script.ts';
import {
  buildBudget,
  buildLimits,
  buildRateLimit,
  buildReservation,
  buildSettlement,
  MANUAL_TIMING,
  startLedger,
  withIdempotencyKey,
} from '../harness/ledger.ts';
import { startRedis } from '../harness/redis.ts';

const PREFIX = 'bursar:v1:{shop}:';
const ROW_JSON = '["key/app","key/app","main","upstream-model"]';
const BUDGET = buildBudget('b', 1000n, { scope: 'Key' });
const LIMITS = buildLimits(null, {
  budgets: [BUDGET],
  rateLimits: [buildRateLimit('r', { scope: 'Pod', requests: { limit: 9, per: 'day' } })],
});

async function setUpLedger() {
  const server = await startRedis();
  onTestFinished(server.stop);
  const redis = new Redis(server.url, { keyPrefix: PREFIX });
  const admin = new LedgerAdmin(server, () => {});
  await waitForFirstConnection(admin.redis);
  const ledger = await startLedger(server.url, 'shop', { timing: MANUAL_TIMING });
  onTestFinished(async () => {
    await ledger.close(0);
    admin.close();
    redis.disconnect();
  });
  const admit = async (key: string, holdNanoUsd = 100n): Promise<Reservation> => {
    const reservation = buildReservation(LIMITS, holdNanoUsd, withIdempotencyKey(key));
    await ledger.admit(reservation);
    return reservation;
  };
  const listFields = async (key: string): Promise<string[]> => (await redis.hkeys(key)).sort();
  const [sidecarId] = await redis.zrange('leases', 0, -1);
  return { redis, admin, ledger, admit, listFields, sidecarId, day: new Date().toISOString().slice(0, 10) };
}

test('settled requests use the released keys, fields and values', async () => {
  const { redis, admin, ledger, admit, listFields, sidecarId, day } = await setUpLedger();
  const [stored, oversized] = [await admit('a'), await admit('b')];
  await ledger.settle(
    stored,
    buildSettlement(7n, { response: 'body', storedState: { endpoint: 'main', ids: ['resp_1'] } }),
  );
  const { record } = buildSettlement(1n);
  await ledger.settle(
    oversized,
    buildSettlement(1n, { response: '', record: { ...record, estimated: true, usage: [1, 2, 3, 4] } }),
  );
  await admit('c', 5000n);
  await ledger.sendHeartbeat();
  await admin.publishConfigVersion('shop', 'v1');
  await new BudgetHistory(admin.redis, 'shop', BUDGET).add({ atMs: 5, spentNanoUsd: 8n });
  await rebuildOrganizationIndex(admin.redis);

  const keys = (await admin.redis.keys('*')).map((key) => key.replace(PREFIX, ''));
  expect(new Set(keys)).toEqual(
    new Set([
      ...['meta', 'wallet', 'counters', 'leases', 'refusals', 'answer-bytes', `sidecar:${sidecarId}`, `usage:${day}`],
      ...['budget:b:total', 'history:Key:budget:b:total', 'bucket:r:requests:pod/pod'],
      ...['uid-1:answer:a', 'uid-1:answer:b', 'uid-1:state:resp_1', 'uid-1:states', 'uid-1:requests'],
      ...[`uid-1:request:${stored.id}`, `uid-1:request:${oversized.id}`],
      ...[`bursar:v1:{.roster}:${day.slice(0, 7)}`, 'bursar:v1:{.roster}:searched'],
    ]),
  );
  expect(await listFields('meta')).toEqual(['configPublishedAt', 'configVersion']);
  expect(await listFields(`sidecar:${sidecarId}`)).toEqual(['seen', 'sequence', 'version']);
  expect(await listFields('budget:b:total')).toEqual(['held', 'held:key/app', 'spent', 'spent:key/app']);
  expect(await listFields(`usage:${day}`)).toEqual(
    ['cacheRead', 'cacheWrite', 'cost', 'estimatedCost', 'input', 'output', 'requests'].map(
      (measure) => `${measure} ${ROW_JSON}`,
    ),
  );
  expect(await redis.hgetall('refusals')).toEqual({ b: 'budget:b:total 1000' });
  expect(await redis.hgetall('history:Key:budget:b:total')).toEqual({ first: '5 8', 0: '5 8' });
  expect(await redis.mget('uid-1:answer:a', 'uid-1:answer:b', `uid-1:request:${stored.id}`)).toEqual([
    `stored same ${stored.id}\nbody`,
    `too-big same ${oversized.id}`,
    `{"row":${ROW_JSON},"model":"smart","status":200,"cost":"7","estimated":false,"usage":[10,0,0,20]}`,
  ]);
});

test('holds, expired leases and checkpoints use the released keys, fields and values', async () => {
  const { redis, admin, ledger, admit, listFields, sidecarId, day } = await setUpLedger();
  const counters = `{"key":"wallet","who":""},{"key":"budget:b:total","who":":key/app"},{"key":"budget:b:total","who":""}`;
  const account = `{"uid":"uid-1","day":"${day}","startsAt":${Date.parse(day)},"counters":[${counters}],"buckets":[]}`;
  const formatHold = (firstLine: string): string => `${firstLine}\n${ROW_JSON}\n${account}`;
  const reservation = await admit('a');
  const readHold = (): Promise<string> => redis.hget(`holds:${sidecarId}`, reservation.id);
  expect(await readHold()).toBe(formatHold('held 100 0 10 10 a'));
  expect(await redis.get('uid-1:answer:a')).toBe(`running same ${reservation.id}`);

  ledger.chargeEstimate(reservation, buildSettlement(30n));
  await ledger.sendHeartbeat();
  expect(await readHold()).toBe(formatHold('estimated 70 30 30 10 a'));

  await runScript(admin.redis, 'reap', 'shop', ['+inf']);
  expect(await readHold()).toBe(formatHold('reaped 0 30 30 10 a'));
  expect(await redis.zrange('lapsed', 0, -1)).toEqual([sidecarId]);
  expect(await redis.get(`uid-1:request:${reservation.id}`)).toBe(
    `{"row":${ROW_JSON},"status":499,"code":"sidecar_lost","cost":"30","estimated":true,"usage":[10,0,0,0]}`,
  );

  const checkpoint = (await takeCheckpoint(admin.redis, 'shop', NO_CHECKPOINT)) as Checkpoint;
  expect(JSON.parse(String(checkpoint.content))).toEqual({
    counters: {
      wallet: { expiresAt: 'inf', spent: { spent: '30' } },
      'budget:b:total': { expiresAt: 'inf', spent: { spent: '30', 'spent:key/app': '30' } },
    },
    estimates: { [sidecarId]: { [reservation.id]: await readHold() } },
    sequences: { [sidecarId]: await redis.hget(`sidecar:${sidecarId}`, 'sequence') },
    since: expect.stringMatching(/^\d+$/),
  });

  await restoreCheckpoint(admin.redis, 'shop', { ...checkpoint, number: 5 });
  expect(await listFields(`sidecar:${sidecarId}`)).toEqual(['historyThrough', 'reaped', 'sequence']);
  ledger.requireCheckpoint(9);
  await ledger.sendHeartbeat();
  expect(await listFields('meta')).toEqual(['awaited', 'checkpoint', 'pausedUntil']);
});
