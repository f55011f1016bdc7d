import { once } from 'node:events';
import { connect, createServer, type Socket } from 'node:net';
import { Redis } from 'ioredis';
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { LedgerAdmin } from '../../ledger/admin/admin.ts';
import { NO_CHECKPOINT, restoreCheckpoint, takeCheckpoint } from '../../ledger/admin/checkpoint.ts';
import type { LeaseTiming } from '../../ledger/client/lease.ts';
import { getKeyPrefix } from '../../ledger/redis/keys.ts';
import type { Replay } from '../../ledger/scripts/outcomes.ts';
import { runScript } from '../../ledger/scripts/run-script.ts';
import {
  buildBudget,
  buildLimits,
  buildRateLimit,
  buildReservation,
  buildSettlement,
  generateOrganizationName,
  MANUAL_TIMING,
  NAMESPACE_UID,
  startLedger,
  USD,
  withIdempotencyKey,
} from '../harness/ledger.ts';
import { waitUntil } from '../harness/poll.ts';
import { startRedis } from '../harness/redis.ts';

let server: Awaited<ReturnType<typeof startRedis>>;
let redis: Redis;
beforeAll(async () => {
  server = await startRedis();
  redis = new Redis(server.url);
});
afterAll(async () => {
  redis.disconnect();
  await server.stop();
});

const LIMITS = buildLimits(100n * USD);
const FAST_TIMING: LeaseTiming = { heartbeatMs: 100, leaseMs: 1500, minUptimeMs: 1000 };
const DAY_MS = 86_400_000;

async function setUpLedger(organization = generateOrganizationName(), options = {}, url = server.url) {
  const ledger = await startLedger(url, organization, { timing: MANUAL_TIMING, ...options });
  onTestFinished(async () => void (await ledger.close(0)));
  const expectAdmitted = async (...parameters: Parameters<typeof buildReservation>) => {
    const reservation = buildReservation(...parameters);
    expect((await ledger.admit(reservation)).outcome).toBe('admitted');
    return reservation;
  };
  const getOutcome = async (...parameters: Parameters<typeof buildReservation>) =>
    (await ledger.admit(buildReservation(...parameters))).outcome;
  const prefix = getKeyPrefix(organization);
  const readWallet = async () =>
    (await redis.hmget(`${prefix}wallet`, 'spent', 'held')).map((amount) => BigInt(amount ?? 0));
  /** Treats every lease as expired. */
  const reapAll = () => runScript(admin.redis, 'reap', organization, [Date.now() + DAY_MS]);
  return { ledger, organization, prefix, expectAdmitted, getOutcome, readWallet, reapAll };
}

let admin: LedgerAdmin;
beforeAll(async () => {
  admin = new LedgerAdmin({ url: server.url }, () => {}, FAST_TIMING);
  await once(admin.redis, 'ready');
  return () => admin.close();
});

/** A TCP proxy to Redis that can buffer a client's bytes, for delivery after the client has disconnected. */
async function startDelayingProxy() {
  const proxy = { url: '', isPaused: false, buffered: [] as [Socket, Buffer][] };
  const proxyServer = createServer((client) => {
    const upstream = connect(server.port, '127.0.0.1').on('error', () => {});
    upstream.on('data', (bytes) => client.write(bytes));
    client.on('error', () => {});
    client.on('data', (bytes: Buffer) => {
      if (proxy.isPaused || proxy.buffered[0]?.[0] === upstream) proxy.buffered.push([upstream, bytes]);
      else upstream.write(bytes);
    });
    onTestFinished(() => void upstream.destroy());
  });
  await once(proxyServer.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => void proxyServer.close());
  proxy.url = `redis://127.0.0.1:${(proxyServer.address() as { port: number }).port}`;
  return proxy;
}

describe('races and partial failures', () => {
  test('a timed-out admit has no effect when it arrives after its release', async () => {
    const proxy = await startDelayingProxy();
    const { ledger, readWallet, getOutcome } = await setUpLedger(undefined, {}, proxy.url);
    proxy.isPaused = true;
    expect(await getOutcome(LIMITS, USD, withIdempotencyKey('k'))).toBe('unavailable');
    proxy.isPaused = false;
    await waitUntil(() => expect(ledger.isAvailable && ledger.pendingChargeCount === 0).toBe(true));

    const [upstream, admitBytes] = proxy.buffered[0];
    expect(String(admitBytes)).toContain('"admit"');
    upstream.write(admitBytes);
    await once(upstream, 'data');
    expect(await readWallet()).toEqual([0n, 0n]);
    expect(await getOutcome(LIMITS, USD, withIdempotencyKey('k'))).toBe('admitted');
  });

  test('an outage longer than the lease reaps no sidecar', async () => {
    const first = await setUpLedger(undefined, { timing: FAST_TIMING });
    const second = await setUpLedger(first.organization, { timing: { ...FAST_TIMING, heartbeatMs: 300 } });
    const reservations = [await first.expectAdmitted(LIMITS, USD), await second.expectAdmitted(LIMITS, USD)];
    // Once reaping has started, each heartbeat sends a reap, which then queues in the paused server.
    const hasReaperRun = async () => (await redis.info('commandstats')).includes('zrangebyscore');
    await redis.config('RESETSTAT');
    await waitUntil(async () => expect(await hasReaperRun()).toBe(true));
    await server.pause();
    const pausedAtMs = Date.now();
    await waitUntil(() => expect(Date.now() - pausedAtMs).toBeGreaterThan(FAST_TIMING.leaseMs + 300));
    await server.resume();

    await redis.config('RESETSTAT');
    await waitUntil(() => expect(first.ledger.isAvailable && second.ledger.isAvailable).toBe(true));
    await waitUntil(async () => expect(await hasReaperRun()).toBe(true));
    expect(await first.readWallet()).toEqual([0n, 2n * USD]);
    expect(await first.ledger.reader.readRequest(NAMESPACE_UID, reservations[1].id)).toBeUndefined();
  });

  test.each([
    ['success', buildSettlement(3n, { response: 'late' })],
    ['failure', buildSettlement(0n, { billed: false })],
  ])("a late %s does not release a retry's idempotency lock", async (_, settlement) => {
    const expired = await setUpLedger();
    const original = await expired.expectAdmitted(LIMITS, USD, withIdempotencyKey('k'));
    await expired.reapAll();
    const peer = await setUpLedger(expired.organization);
    const retry = await peer.expectAdmitted(LIMITS, USD, withIdempotencyKey('k'));
    await expired.ledger.settle(original, settlement);
    expect(await peer.getOutcome(LIMITS, USD, withIdempotencyKey('k'))).toBe('in-progress');
    await peer.ledger.settle(retry, buildSettlement(5n, { response: 'retried' }));
    const replay = (await expired.ledger.admit(buildReservation(LIMITS, USD, withIdempotencyKey('k')))) as Replay;
    expect([replay.requestId, replay.response]).toEqual([retry.id, Buffer.from('retried')]);
    expect(await expired.readWallet()).toEqual([5n + BigInt(settlement.record.cost), 0n]);
  });

  test('lost admits and settles are rewritten exactly once, before any new request is admitted', async () => {
    const first = await setUpLedger();
    const second = await setUpLedger(first.organization);
    await first.ledger.settle(
      await first.expectAdmitted(LIMITS, USD, withIdempotencyKey('done')),
      buildSettlement(7n, { response: 'response' }),
    );
    await second.ledger.settle(await second.expectAdmitted(LIMITS, USD), buildSettlement(11n));
    const running = await first.expectAdmitted(LIMITS, USD, withIdempotencyKey('running'));
    await redis.del(await redis.keys(`${first.prefix}*`));

    expect(await first.getOutcome(LIMITS, USD)).toBe('retry');
    await Promise.all([first.ledger.sendHeartbeat(), second.ledger.sendHeartbeat()]);
    await waitUntil(async () => expect(await first.readWallet()).toEqual([18n, USD]));
    expect(await second.getOutcome(LIMITS, USD, withIdempotencyKey('done'))).toBe('replay');
    expect(await second.getOutcome(LIMITS, USD, withIdempotencyKey('running'))).toBe('in-progress');
    await first.ledger.settle(running, buildSettlement(1n));
    expect(await first.readWallet()).toEqual([19n, 0n]);
    expect(first.ledger.losses).toEqual([false]);
  });

  test('a charge applied just before a restore is added to the usage history once', async () => {
    const { ledger, organization, expectAdmitted, prefix, readWallet } = await setUpLedger();
    await ledger.settle(await expectAdmitted(LIMITS, USD), buildSettlement(1n));
    const checkpoint = await takeCheckpoint(admin.redis, organization, NO_CHECKPOINT);
    // Redis loses the checkpoint number before the sidecar has learned it.
    await redis.hdel(`${prefix}meta`, 'checkpoint');
    await ledger.settle(await expectAdmitted(LIMITS, USD), buildSettlement(20n));
    expect(await restoreCheckpoint(admin.redis, organization, checkpoint)).toBe(true);
    await ledger.sendHeartbeat();

    expect(await readWallet()).toEqual([21n, 0n]);
    const dailyUsage = await Promise.all((await redis.keys(`${prefix}usage:*`)).map((key) => redis.hgetall(key)));
    const costs = dailyUsage.flatMap(Object.entries).filter(([field]) => field.startsWith('cost '));
    expect(costs.reduce((sum, [, cost]) => sum + Number(cost), 0)).toBe(21);
    expect(await redis.llen(`${prefix}${NAMESPACE_UID}:requests`)).toBe(2);
  });

  test('large responses do not evict the charges retained for a failover', async () => {
    const { ledger, expectAdmitted, getOutcome, prefix, readWallet } = await setUpLedger();
    const response = Buffer.alloc(3 * 2 ** 20);
    for (const key of ['a', 'b', 'c'])
      await ledger.settle(
        await expectAdmitted(LIMITS, USD, withIdempotencyKey(key)),
        buildSettlement(1n, { response }),
      );
    await redis.del(await redis.keys(`${prefix}*`));
    await ledger.sendHeartbeat();
    expect(await readWallet()).toEqual([3n, 0n]);
    expect(await getOutcome(LIMITS, USD, withIdempotencyKey('a'))).toBe('replay');
  });

  test('a failed entry changes nothing, and the rest of its batch is applied', async () => {
    const { ledger, prefix, expectAdmitted, readWallet } = await setUpLedger();
    const brokenLimits = buildLimits(100n * USD, { budgets: [buildBudget('broken', USD)] });
    const reservations = [
      await expectAdmitted(LIMITS, USD),
      await expectAdmitted(brokenLimits, USD),
      await expectAdmitted(LIMITS, USD),
    ];
    await redis.rename(`${prefix}budget:broken:total`, `${prefix}backup`);
    await redis.set(`${prefix}budget:broken:total`, 'not a hash');
    const storedState = { endpoint: 'main', ids: ['lone surrogate \ud83d'] };
    await Promise.all(
      reservations.map((reservation) => ledger.settle(reservation, buildSettlement(1n, { storedState }))),
    );
    expect(await readWallet()).toEqual([2n, USD]);
    await redis.rename(`${prefix}backup`, `${prefix}budget:broken:total`);
    await waitUntil(async () => expect(await readWallet()).toEqual([3n, 0n]));
  });

  test.each([`${NAMESPACE_UID}:requests`, 'counters'])(
    'a request is charged once although %s cannot be written',
    async (name) => {
      const { ledger, prefix, expectAdmitted, readWallet } = await setUpLedger();
      const reservation = await expectAdmitted(LIMITS, USD, { promptNanoUsd: 7n });
      await redis.set(prefix + name, 'of another type');
      // A counter is added to the `counters` index when it is first charged.
      await ledger.settle(reservation, buildSettlement(1n));
      for (let count = 0; count < 3; count++) await ledger.sendHeartbeat();
      expect(await readWallet()).toEqual([1n, 0n]);
      expect(await redis.keys(`${prefix}holds:*`)).toEqual([]);
    },
  );

  describe.each(['set', 'hdel', 'hincrby', 'hset'])('while the ACL user is denied %s', (command) => {
    async function setUpRestrictedLedger() {
      const user = generateOrganizationName();
      const url = server.url.replace('//', `//${user}:made-up@`);
      const setPermission = (sign: string) => redis.call('ACL', 'SETUSER', user, sign + command);
      await redis.call('ACL', 'SETUSER', user, 'on', '>made-up', '~*', '+@all');
      return { url, setPermission, ...(await setUpLedger(user, {}, url)) };
    }

    test('nothing is admitted, and afterwards each charge counts once and in full', async () => {
      const { ledger, setPermission, expectAdmitted, getOutcome, readWallet } = await setUpRestrictedLedger();
      const limits = {
        ...LIMITS,
        rateLimits: [buildRateLimit('per-minute', { requests: { limit: 100, per: 'minute' } })],
      };
      await expectAdmitted(limits, 5n * USD);
      const reservation = await expectAdmitted(limits, USD, { promptNanoUsd: 1n });
      await setPermission('-');
      ledger.chargeEstimate(reservation, buildSettlement(2n));
      const [rejectedOutcome] = await Promise.all([
        getOutcome(limits, 2n * USD),
        ledger.settle(reservation, buildSettlement(3n)),
        ledger.sendHeartbeat(),
      ]);
      expect([rejectedOutcome, await readWallet()]).toEqual(['unavailable', [0n, 6n * USD]]);
      await setPermission('+');
      await waitUntil(() => expect(ledger.pendingChargeCount).toBe(0));
      for (let count = 0; count < 3; count++) await ledger.sendHeartbeat();
      expect(await readWallet()).toEqual([3n, 5n * USD]);
    });

    test("an expired sidecar's holds are left for the next reaper", async () => {
      const { url, organization, setPermission, expectAdmitted, readWallet, reapAll } = await setUpRestrictedLedger();
      const reaper = new Redis(url);
      onTestFinished(() => reaper.disconnect());
      await expectAdmitted(LIMITS, 5n * USD, { promptNanoUsd: 7n });
      await setPermission('-');
      await expect(runScript(reaper, 'reap', organization, [Date.now() + DAY_MS])).rejects.toThrow(/ACL|can't run/);
      await reapAll();
      expect(await readWallet()).toEqual([7n, 0n]);
    });
  });
});

describe('money', () => {
  test('is exact to the nano-dollar at a billion dollars', async () => {
    const { ledger, expectAdmitted, getOutcome, readWallet } = await setUpLedger();
    const billion = 1_000_000_000n * USD;
    const limits = buildLimits(billion);
    await ledger.settle(await expectAdmitted(limits, billion), buildSettlement(billion - 3n));
    const lastReservation = await expectAdmitted(limits, 2n);
    expect(await getOutcome(limits, 4n)).toBe('no-funds');
    expect(await getOutcome(limits, 2n)).toBe('contended');
    await ledger.settle(await expectAdmitted(limits, 1n), buildSettlement(1n));
    await ledger.settle(lastReservation, buildSettlement(2n));
    expect(await readWallet()).toEqual([billion, 0n]);
    expect(await ledger.admit(buildReservation(limits, 1n))).toMatchObject({
      outcome: 'no-funds',
      spentNanoUsd: billion,
    });
  });

  test('a charge too large for a counter exhausts it', async () => {
    const { ledger, expectAdmitted, getOutcome } = await setUpLedger();
    await ledger.settle(await expectAdmitted(LIMITS, USD), buildSettlement(10n ** 21n));
    expect(await getOutcome(LIMITS, 1n)).toBe('no-funds');
  });

  test("600 concurrent requests on three sidecars hold exactly the Wallet's balance", async () => {
    const organization = generateOrganizationName();
    const sidecars = await Promise.all([1, 2, 3].map(() => setUpLedger(organization)));
    const outcomes = await Promise.all(
      Array.from({ length: 600 }, (_, index) => sidecars[index % 3].getOutcome(LIMITS, USD)),
    );
    expect(outcomes.filter((outcome) => outcome === 'admitted')).toHaveLength(100);
    expect(await sidecars[0].readWallet()).toEqual([0n, 100n * USD]);
  });
});

test('callers that share limits and a batch have separate buckets, under the stored key names', async () => {
  const { ledger, prefix } = await setUpLedger();
  const rateLimits = [
    buildRateLimit('own', { scope: 'Key', requests: { limit: 2, per: 'day' }, tokens: { limit: 1000, per: 'day' } }),
    buildRateLimit('pod', { scope: 'Pod', requests: { limit: 100, per: 'day' } }),
  ];
  const callers = ['key/a', 'key/b', 'key/a', 'key/a', 'key/c', 'key/b'];
  const reservations = callers.map((caller) => buildReservation(buildLimits(null, { rateLimits }), 0n, { caller }));
  const outcomes = (await Promise.all(reservations.map((reservation) => ledger.admit(reservation)))).map(
    ({ outcome }) => outcome,
  );
  expect(outcomes).toEqual(callers.map((_, index) => (index === 3 ? 'rate-limited' : 'admitted')));
  await Promise.all([0, 1, 4].map((index) => ledger.settle(reservations[index], buildSettlement(0n, {}, 10 * index))));

  const readBucketUsage = async (name: string) =>
    Math.round(Number.parseFloat(await redis.get(`${prefix}bucket:${name}`)));
  expect(await Promise.all(['a', 'b', 'c'].map((name) => readBucketUsage(`own:tokens:key/${name}`)))).toEqual([
    110, 120, 50,
  ]);
  expect([await readBucketUsage('own:requests:key/c'), await readBucketUsage('pod:requests:pod/pod')]).toEqual([1, 5]);
});

describe('editing a rate limit', () => {
  const buildDailyLimits = (limit: number) =>
    buildLimits(null, { rateLimits: [buildRateLimit('r', { tokens: { limit, per: 'day' } })] });
  const withReservedTokens = (reservedTokens: number) => ({ reservedTokens });

  test.each(['its own batch', "an admit's batch"])(
    'a settle under the old, lower limit refunds no tokens, in %s',
    async (batch) => {
      const { ledger, expectAdmitted, getOutcome } = await setUpLedger();
      const oldReservation = await expectAdmitted(buildDailyLimits(100), 0n, withReservedTokens(30));
      await expectAdmitted(buildDailyLimits(1000), 0n, withReservedTokens(900));
      const settled = ledger.settle(oldReservation, buildSettlement(0n));
      if (batch === 'its own batch') await settled;
      expect(await getOutcome(buildDailyLimits(1000), 0n, withReservedTokens(100))).toBe('rate-limited');
      expect(await getOutcome(buildDailyLimits(1000), 0n, withReservedTokens(60))).toBe('admitted');
    },
  );

  test('after a limit is lowered, its bucket is empty but not negative', async () => {
    const { ledger, expectAdmitted } = await setUpLedger();
    await expectAdmitted(buildDailyLimits(1_000_000), 0n, withReservedTokens(900_000));
    const rejection = await ledger.admit(buildReservation(buildDailyLimits(100), 0n, withReservedTokens(1)));
    expect(rejection).toMatchObject({ outcome: 'rate-limited', waitMs: expect.closeTo(DAY_MS / 100, -5) });
  });
});

test('a checkpoint includes a counter whose day has ended only in its original time zone', async () => {
  const { ledger, expectAdmitted, organization } = await setUpLedger();
  const limits = buildLimits(null, { budgets: [buildBudget('daily', USD, { period: 'day' })] });
  const reservation = await expectAdmitted(limits, 1n);
  await ledger.settle(reservation, buildSettlement(1n));
  const { key } = reservation.limits.counters[1];
  await redis.zadd(`${getKeyPrefix(organization)}counters`, Date.now() + 35 * DAY_MS - 26 * 3_600_000, key);
  expect(String((await takeCheckpoint(admin.redis, organization, NO_CHECKPOINT)).content)).toContain(key);
});

describe('leases', () => {
  test.each(['a sidecar', 'the operator'])(
    "%s releases an expired sidecar's locks and charges its observed usage",
    async (reaper) => {
      const expired = await setUpLedger();
      const row = JSON.stringify(['key/app', 'key/app', 'main', 'lone surrogate \ud83d']);
      const nonStreaming = await expired.expectAdmitted(LIMITS, USD, { ...withIdempotencyKey('k'), usageRowJson: row });
      const streaming = await expired.expectAdmitted(LIMITS, USD, { getObservedUsage: () => [USD / 2n, 77] });
      await expired.ledger.sendHeartbeat();
      const peer = await setUpLedger(expired.organization, reaper === 'a sidecar' ? { timing: FAST_TIMING } : {});
      await waitUntil(async () => {
        if (reaper === 'the operator') await admin.reap(expired.organization);
        expect(await expired.readWallet()).toEqual([USD / 10n + USD / 2n, 0n]);
      });
      const record = await peer.ledger.reader.readRequest(NAMESPACE_UID, streaming.id);
      expect(record).toMatchObject({ code: 'sidecar_lost', cost: '0.5', estimated: true, usage: { output: 77 } });
      expect(await peer.getOutcome(LIMITS, 0n, withIdempotencyKey('k'))).toBe('admitted');

      await expired.ledger.settle(nonStreaming, buildSettlement(1n));
      await expired.ledger.settle(streaming, buildSettlement(2n));
      expect(await expired.readWallet()).toEqual([3n, 0n]);
    },
  );

  test('a sidecar that was reaped while alive restores its holds and locks', async () => {
    const { ledger, expectAdmitted, getOutcome, readWallet, reapAll } = await setUpLedger();
    await expectAdmitted(LIMITS, USD, withIdempotencyKey('k'));
    await reapAll();
    await ledger.sendHeartbeat();
    await waitUntil(async () => expect(await readWallet()).toEqual([USD / 10n, USD - USD / 10n]));
    expect(await getOutcome(LIMITS, USD, withIdempotencyKey('k'))).toBe('in-progress');
  });

  test('a request left unsettled by an internal error is charged an estimate and unlocked', async () => {
    const { ledger, expectAdmitted, getOutcome, readWallet } = await setUpLedger();
    ledger.abandon(await expectAdmitted(LIMITS, USD, withIdempotencyKey('k')));
    await ledger.sendHeartbeat();
    await waitUntil(async () => expect(await readWallet()).toEqual([USD / 10n, 0n]));
    expect(await getOutcome(LIMITS, USD, withIdempotencyKey('k'))).toBe('admitted');
  });
});

describe('storage', () => {
  test('a full Redis admits nothing, but applies charges and replays responses', async () => {
    const { ledger, expectAdmitted, getOutcome, readWallet } = await setUpLedger();
    const reservation = await expectAdmitted(LIMITS, USD, withIdempotencyKey('k'));
    await redis.config('SET', 'maxmemory', '1');
    onTestFinished(async () => void (await redis.config('SET', 'maxmemory', '0')));
    expect(await getOutcome(LIMITS, USD)).toBe('redis-full');
    expect(ledger.errors[0]).toContain('raise its maxmemory');
    await ledger.settle(reservation, buildSettlement(9n, { response: 'response' }));
    expect(await readWallet()).toEqual([9n, 0n]);
    expect(await getOutcome(LIMITS, USD, withIdempotencyKey('k'))).toBe('replay');
    await redis.config('SET', 'maxmemory', '0');
    await expectAdmitted(LIMITS, USD);
  });

  test('above the storage limit only a marker is stored, and above twice the limit new keys are rejected', async () => {
    const { ledger, expectAdmitted, getOutcome, prefix } = await setUpLedger(
      undefined,
      {},
      `${server.url}?answerStorageMiB=1`,
    );
    const response = Buffer.alloc(600_000);
    for (const key of ['fits', 'over'])
      await ledger.settle(await expectAdmitted(LIMITS, 1n, withIdempotencyKey(key)), buildSettlement(1n, { response }));
    const readReplay = async (key: string) => {
      const replay = (await ledger.admit(buildReservation(LIMITS, 1n, withIdempotencyKey(key)))) as Replay;
      return [replay.outcome, replay.response?.length];
    };
    expect(await readReplay('fits')).toEqual(['replay', 600_000]);
    expect(await readReplay('over')).toEqual(['replay', undefined]);

    const settleWithKey = async (key: string) => {
      const reservation = buildReservation(LIMITS, 1n, withIdempotencyKey(key));
      const admission = await ledger.admit(reservation);
      if (admission.outcome === 'admitted') await ledger.settle(reservation, buildSettlement(1n, { response: '' }));
    };
    for (let round = 0; round < 40; round++)
      await Promise.all(Array.from({ length: 200 }, (_, index) => settleWithKey(`${round}-${index}`)));
    expect(await getOutcome(LIMITS, 1n, withIdempotencyKey('new'))).toBe('response-store-full');
    expect(await getOutcome(LIMITS, 1n)).toBe('admitted');
    expect(await (await setUpLedger()).getOutcome(LIMITS, 1n, withIdempotencyKey('new'))).toBe('admitted');

    // Shift the hourly totals back by 25 hours, so that they expire.
    const bytesByHour = await redis.hgetall(`${prefix}answer-bytes`);
    await redis.del(`${prefix}answer-bytes`);
    for (const [hour, bytes] of Object.entries(bytesByHour))
      await redis.hset(`${prefix}answer-bytes`, Number(hour) - 25, bytes);
    expect(await getOutcome(LIMITS, 1n, withIdempotencyKey('new'))).toBe('admitted');
  });

  test('a new record evicts the oldest of 100,000', async () => {
    const { ledger, expectAdmitted, prefix } = await setUpLedger();
    const [oldest, newest] = [await expectAdmitted(LIMITS, 1n), await expectAdmitted(LIMITS, 1n)];
    await ledger.settle(oldest, buildSettlement(1n));
    await redis.lpush(`${prefix}${NAMESPACE_UID}:requests`, Array(99_999).fill('other') as never);
    await ledger.settle(newest, buildSettlement(1n));
    expect(await ledger.reader.readRequest(NAMESPACE_UID, oldest.id)).toBeUndefined();
    expect(await ledger.reader.readRequest(NAMESPACE_UID, newest.id)).toBeDefined();
    expect(await redis.llen(`${prefix}${NAMESPACE_UID}:requests`)).toBe(100_000);
  });

  test('every key has a TTL except the counters without a period and their index', async () => {
    const { ledger, expectAdmitted, prefix } = await setUpLedger();
    const budgets = [buildBudget('daily', USD, { period: 'day', scope: 'Key' }), buildBudget('lifetime', USD)];
    const rateLimits = [buildRateLimit('r', { requests: { limit: 9, per: 'day' } })];
    const reservation = await expectAdmitted(buildLimits(USD, { budgets, rateLimits }), 1n, withIdempotencyKey('k'));
    await ledger.settle(
      reservation,
      buildSettlement(1n, { response: 'response', storedState: { endpoint: 'main', ids: ['resp_1'] } }),
    );
    await ledger.close(1000);
    const persistentKeys = [];
    for (const key of await redis.keys(`${prefix}*`))
      if ((await redis.pttl(key)) < 0) persistentKeys.push(key.slice(prefix.length));
    expect(persistentKeys.sort()).toEqual(['budget:lifetime:total', 'counters', 'wallet']);
    expect(Math.round((await redis.pttl(`${prefix}${NAMESPACE_UID}:answer:k`)) / 3_600_000)).toBe(24);
    expect(Math.round((await redis.pttl(`${prefix}${NAMESPACE_UID}:request:${reservation.id}`)) / DAY_MS)).toBe(7);
  });
});
