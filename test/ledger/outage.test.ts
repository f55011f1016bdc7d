import { expect, onTestFinished, test } from 'vitest';
import { findFreePort } from '../../cli/dev/ports.ts';
import { expectError } from '../harness/client.ts';
import { waitUntil } from '../harness/poll.ts';
import { createGatedHandler } from '../harness/provider.ts';
import { startRedis } from '../harness/redis.ts';
import { buildManifest } from '../harness/resources.ts';
import { useTestHarness } from '../harness/sidecar.ts';

const harness = useTestHarness();

async function pauseRedis() {
  const resumeRedis = () => harness.redisServer.resume();
  await harness.redisServer.pause();
  onTestFinished(resumeRedis);
  return resumeRedis;
}

const readWallet = async (sidecar) => (await sidecar.getLimits()).wallet;

test('a paused Redis causes 503s, a running request completes and is charged, and service recovers', async () => {
  const sidecar = await harness.startSidecar();
  const gate = createGatedHandler();
  sidecar.upstream.handler = gate;
  const running = sidecar.postChat({}, { 'idempotency-key': 'k' });
  await waitUntil(() => expect(sidecar.upstream.received.length).toBe(1));
  const resumeRedis = await pauseRedis();

  await expectError(sidecar.postChat(), 503, 'ledger_unavailable');
  await expectError(sidecar.get('/v1/limits'), 503, 'ledger_unavailable');
  gate.open();
  expect((await running).status).toBe(200);
  expect(await sidecar.sumMetric('bursar_ledger_up')).toBe(0);

  await resumeRedis();
  await waitUntil(async () => expect(await readWallet(sidecar)).toEqual({ balance: '99.9995', held: '0' }));
  expect((await sidecar.postChat({}, { 'idempotency-key': 'k' })).headers.get('idempotency-replayed')).toBe('true');
  expect(sidecar.upstream.received).toHaveLength(1);
});

test('a sidecar that starts without Redis serves once Redis is available', async () => {
  const port = await findFreePort();
  const sidecar = await harness.startSidecar([], { redis: { url: `redis://127.0.0.1:${port}` } });
  await expectError(sidecar.postChat(), 503, 'ledger_unavailable');
  onTestFinished((await startRedis({ port })).stop);
  await waitUntil(async () => expect((await sidecar.postChat()).status).toBe(200));
});

test('the outage allowance admits non-idempotent requests until spent, and charges them later', async () => {
  const credits = [{ id: 'first', amount: 100 }];
  const sidecar = await harness.startSidecar([buildManifest('Wallet', 'wallet', { credits, outageAllowance: '0.01' })]);
  const resumeRedis = await pauseRedis();
  let servedCount = 0;
  while (servedCount < 100 && (await sidecar.postChat()).ok) {
    servedCount++;
    await expectError(sidecar.postChat({ max_tokens: 1 }, { 'idempotency-key': 'k' }), 503, 'ledger_unavailable');
  }
  // Each request costs $0.0005, and the next is admitted only if its hold of about $0.003 fits.
  expect(servedCount).toBeGreaterThan(10);
  expect(servedCount * 0.0005).toBeLessThan(0.01);
  expect(await sidecar.sumMetric('bursar_outage_spend_usd')).toBeCloseTo(servedCount * 0.0005, 9);

  await resumeRedis();
  await waitUntil(async () =>
    expect(await readWallet(sidecar)).toEqual({ balance: String((200_000 - servedCount) / 2000), held: '0' }),
  );
  expect(await sidecar.sumMetric('bursar_outage_spend_usd')).toBe(0);
});

test('concurrent requests share the outage allowance according to their holds', async () => {
  const sidecar = await harness.startSidecar([
    buildManifest('Wallet', 'wallet', { unlimited: true, outageAllowance: '0.007' }),
  ]);
  const gate = createGatedHandler();
  sidecar.upstream.handler = gate;
  const resumeRedis = await pauseRedis();
  let rejectedCount = 0;
  const requests = Array.from({ length: 10 }, async () => (await sidecar.postChat()).ok || rejectedCount++);
  await waitUntil(() => expect([rejectedCount, sidecar.upstream.received.length]).toEqual([8, 2]));
  await resumeRedis();
  await waitUntil(async () => expect(Number((await readWallet(sidecar))?.held)).toBeGreaterThan(0.004));
  gate.open();
  await Promise.all(requests);
  await waitUntil(async () => expect((await readWallet(sidecar)).held).toBe('0'));
});
