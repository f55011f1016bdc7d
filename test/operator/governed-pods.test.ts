import { hash } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { expectError } from '../harness/client.ts';
import { buildResource, createPod } from '../harness/cluster-objects.ts';
import { startPodSidecar } from '../harness/cluster-sidecar.ts';
import { waitUntil } from '../harness/poll.ts';
import { buildCompletion, createGatedHandler, sendChatResponse, sendJson } from '../harness/provider.ts';
import { buildSecret, cluster, getStatus, listEvents, upstream, useOperatorCluster } from './fixture.ts';

useOperatorCluster();

const buildBudget = (amount) => buildResource('Budget', 'shop/monthly', { amount, period: 'total', warnAt: [50] });
const getHeaderAndFirstRow = async (plural) =>
  (await cluster.kubectl(['get', plural, '-n', 'shop'])).split('\n', 2).map((line) => line.split(/ +/));
let sidecars = [];

/** Sets the Budget's amount, and waits until both sidecars and its status show it. */
async function setBudgetAndWait(amount) {
  await waitUntil(() => cluster.apply(buildBudget(amount)));
  const { metadata } = await cluster.api.get('/apis/bursar.dev/v1alpha1/namespaces/shop/budgets/monthly');
  await waitUntil(async () => {
    for (const sidecar of sidecars) expect((await sidecar.getLimits()).budgets[0].amount).toBe(String(amount));
    const enforced = { status: 'True', observedGeneration: metadata.generation };
    expect((await getStatus('budgets', 'shop/monthly')).Enforced).toMatchObject(enforced);
  });
}

/** Sends requests to both sidecars during `action`, and asserts that each succeeded and was charged once. */
async function runUnderTraffic(action) {
  const getSpent = async () => Math.round((await sidecars[0].getLimits()).budgets[0].spent * 1e4);
  const initialSpent = await getSpent();
  const statuses = [];
  let isRunning = true;
  const clients = sidecars.map(async (sidecar) => {
    do {
      statuses.push(
        await sidecar.postChat().then(async (response) => (await response.text()) && response.status, String),
      );
      await sleep(25);
    } while (isRunning);
  });
  try {
    await action();
  } finally {
    isRunning = false;
    await Promise.all(clients);
  }
  expect(new Set(statuses)).toEqual(new Set([200]));
  await waitUntil(async () => expect((await getSpent()) - initialSpent).toBe(5 * statuses.length));
}

describe('two governed pods', { timeout: 180_000 }, () => {
  beforeAll(async () => {
    await cluster.createNamespace('shop', { 'bursar.dev/inject': 'enabled' });
    await cluster.apply([
      buildResource('Wallet', 'shop/wallet', { credits: [{ id: 'first', amount: 1000 }] }),
      buildBudget(1),
    ]);
    sidecars = await Promise.all(['one', 'two'].map((name) => startPodSidecar(cluster, 'shop', name)));
  });
  afterAll(() => Promise.all(sidecars.map((sidecar) => sidecar.stop('SIGKILL'))));

  // The charge appears only after the sidecar's lease expires, so a later test asserts it.
  test('the only sidecar of a namespace is killed during a request', async () => {
    await cluster.createNamespace('batch');
    await cluster.apply(buildResource('Wallet', 'batch/wallet', { unlimited: true }));
    const batchSidecar = await startPodSidecar(cluster, 'batch', 'lone');
    onTestFinished(() => batchSidecar.stop('SIGKILL'));
    await waitUntil(async () => expect((await getStatus('wallets', 'batch/wallet')).sidecars).toBe('1/1'));
    upstream.handler = () => batchSidecar.stop('SIGKILL');
    await expect(batchSidecar.postChat()).rejects.toThrow('fetch failed');
    upstream.handler = sendChatResponse;
  });

  test('an exhausted Budget returns 402 and shows its spend in kubectl, and an increase admits requests', async () => {
    await setBudgetAndWait(1);
    const [first, second] = sidecars;
    // Each request costs $0.25. The last costs slightly less, so that its hold fits in the Budget.
    upstream.handler = (response, { json }) =>
      sendJson(response, 200, buildCompletion('Hi', { prompt_tokens: 2, completion_tokens: json.max_tokens - 1 }));
    const spendTokens = async (sidecar, max_tokens = 12_500) =>
      expect((await sidecar.postChat({ max_tokens })).status).toBe(200);
    await spendTokens(first);
    await spendTokens(second);
    const warning = 'BudgetThreshold: $0.5 of $1 is spent (50%), past 50%';
    await waitUntil(async () => expect(await listEvents('shop', 'monthly')).toEqual([warning]));
    await spendTokens(first);
    await expectError(second.postChat({ max_tokens: 20_000 }), 402, 'budget_exceeded');
    await waitUntil(async () => expect(await listEvents('shop', 'monthly')).toHaveLength(2));
    await spendTokens(second, 12_250);
    for (const sidecar of sidecars) await expectError(sidecar.postChat({ max_tokens: 12_500 }), 402, 'budget_exceeded');

    await waitUntil(async () => {
      const [header, cells] = await getHeaderAndFirstRow('budgets');
      expect(header).toEqual(['NAME', 'AMOUNT', 'PERIOD', 'SPENT', 'USED', 'RESETS', 'ENFORCED', 'SIDECARS', 'AGE']);
      expect(cells.slice(0, -1)).toEqual(['monthly', '1', 'total', '0.995', '99%', 'True', '2/2']);
      expect(await listEvents('shop', 'monthly')).toEqual([
        expect.stringMatching(/^BudgetExhausted: \$0.75 of \$1/),
        warning,
      ]);
      expect((await getHeaderAndFirstRow('wallets'))[1].slice(0, 3)).toEqual(['wallet', '999.005', '0.995']);
    });
    expect(await cluster.kubectl(['get', 'bursar', '-n', 'shop', '-o', 'name'])).toContain('budget.bursar.dev/monthly');

    await setBudgetAndWait(250.5);
    await spendTokens(first);
    expect((await getHeaderAndFirstRow('budgets'))[1][1]).toBe('250.5');
    upstream.handler = sendChatResponse;
  });

  test('deleting and recreating the Budget keeps its spend', async () => {
    await cluster.kubectl(['delete', 'budget', '-n', 'shop', 'monthly']);
    await waitUntil(async () => expect((await sidecars[0].getLimits()).budgets).toEqual([]));
    await setBudgetAndWait(1.2);
    await expectError(sidecars[0].postChat(), 402, 'budget_exceeded');
    expect((await getStatus('budgets', 'shop/monthly')).spent).toBe('1.245');
    await setBudgetAndWait(500);
  });

  test('the operator writes nothing while nothing changes', async () => {
    const sumMatches = (text, pattern) =>
      [...text.matchAll(pattern)].reduce((sum, [, value]) => sum + Number(value), 0);
    const countWrites = async () => {
      const writePattern =
        /^apiserver_request_total\{.*group="(?:bursar.dev|admissionregistration.k8s.io)".*verb="(?:PUT|PATCH)".* (\d+)$/gm;
      return sumMatches(await cluster.api.get('/metrics'), writePattern);
    };
    const countStatusRuns = async () =>
      sumMatches(await (await cluster.operators.findLeader()).getMetrics(), /task="status",outcome="ok"\} (\d+)/g);
    await waitUntil(async () => expect((await getStatus('wallets', 'shop/wallet')).spent).toBe('1.245'));
    // Earlier tests may have left pending writes, so retry until an interval has none.
    await waitUntil(async () => {
      const [initialWriteCount, initialRunCount] = [await countWrites(), await countStatusRuns()];
      await waitUntil(async () => expect(await countStatusRuns()).toBeGreaterThan(initialRunCount + 5));
      expect(initialWriteCount).toBeGreaterThan(0);
      expect(await countWrites()).toBe(initialWriteCount);
    });
  });

  test("a pod's key works at its own sidecar only", async () => {
    const { value } = sidecars[0].pod.spec.containers[0].env.find(({ name }) => name === 'OPENAI_API_KEY');
    await expectError(sidecars[1].postChat({}, { authorization: `Bearer ${value}` }), 401, 'invalid_api_key');
  });

  test("rotating a provider's Secret and revoking a key drop no request", () =>
    runUnderTraffic(async () => {
      const getRecentKeys = () => upstream.received.slice(-4).map(({ headers }) => headers.authorization);
      expect(getRecentKeys()).toContain('Bearer first-provider-key');
      await cluster.apply(buildSecret('main', { apiKey: 'second-provider-key' }));
      await waitUntil(() => expect(new Set(getRecentKeys())).toEqual(new Set(['Bearer second-provider-key'])));

      for (const [revoked, status] of [
        [false, 200],
        [true, 401],
      ]) {
        await cluster.apply(buildResource('ApiKey', 'shop/batch', { sha256: hash('sha256', 'batch-key'), revoked }));
        for (const sidecar of sidecars) {
          await waitUntil(async () =>
            expect((await sidecar.get('/v1/models', { authorization: 'Bearer batch-key' })).status).toBe(status),
          );
        }
      }
    }));

  test('the leader is killed, then both operators, then the API server: no request fails, and changes propagate again', () =>
    runUnderTraffic(async () => {
      const { operators } = cluster;
      const leader = await waitUntil(async () => (await operators.findLeader()) ?? expect.fail('no leader'));
      await leader.stop('SIGKILL');
      await setBudgetAndWait(501);

      await operators.start();
      await Promise.all([...operators.running].map((operator) => operator.stop('SIGKILL')));
      await expect(cluster.apply(buildBudget(1e6))).rejects.toThrow('failed calling webhook');
      await expect(createPod(cluster, 'shop', 'ungoverned')).rejects.toThrow('failed calling webhook');
      await createPod(cluster, 'default', 'unaffected');
      await Promise.all([operators.start(), operators.start()]);
      await setBudgetAndWait(502);

      await cluster.killApiServer();
      await waitUntil(async () => expect(await operators.findLeader()).toBeUndefined());
      await cluster.startApiServer();
      await setBudgetAndWait(503);
    }));

  test('sidecars keep receiving config after helm upgrade', () =>
    runUnderTraffic(async () => {
      await cluster.installChart({ image: { tag: 'next' }, operator: { logLevel: 'debug' } });
      for (const oldOperator of [...cluster.operators.running]) {
        await cluster.operators.start();
        expect(await oldOperator.stop()).toBe(0);
      }
      await setBudgetAndWait(504);
      expect((await createPod(cluster, 'shop', 'newer')).spec.initContainers[0].image).toBe('bursar:next');
    }));

  test("the operator has charged the killed sidecar's request as an estimate", () =>
    waitUntil(async () => {
      const { spent, Enforced } = await getStatus('wallets', 'batch/wallet');
      expect(Number(spent)).toBeGreaterThan(0);
      expect(Enforced).toMatchObject({ status: 'False', reason: 'NoSidecars' });
    }));

  test('while Redis is paused, status reports LedgerUnavailable and keeps its last values', async () => {
    await cluster.redis.pause();
    try {
      await waitUntil(async () => {
        const unknown = { status: 'Unknown', reason: 'LedgerUnavailable' };
        expect(await getStatus('budgets', 'shop/monthly')).toMatchObject({
          Enforced: unknown,
          spent: expect.any(String),
        });
      });
    } finally {
      await cluster.redis.resume();
    }
    await setBudgetAndWait(505);
  });

  test('on SIGTERM a sidecar finishes its in-flight request and charges it', async () => {
    const [terminating, remaining] = sidecars;
    const getSpent = async () => Number((await remaining.getLimits()).budgets[0].spent);
    const [initialSpent, receivedCount] = [await getSpent(), upstream.received.length];
    const gate = createGatedHandler();
    upstream.handler = gate;
    const pendingResponse = terminating.postChat();
    await waitUntil(() => expect(upstream.received).toHaveLength(receivedCount + 1));
    const exited = terminating.stop();
    await waitUntil(() => expect(terminating.get('/v1/models')).rejects.toThrow());
    gate.open();
    expect((await pendingResponse).status).toBe(200);
    expect(await exited).toBe(0);
    expect(await getSpent()).toBeCloseTo(initialSpent + 0.0005, 9);
    await waitUntil(async () => expect((await getStatus('budgets', 'shop/monthly')).sidecars).toBe('1/1'));
  });

  test('uninstalling keeps the resources', async () => {
    expect(await cluster.helm(['uninstall', 'bursar', '-n', 'bursar-system'])).toMatchObject({ code: 0 });
    expect((await getHeaderAndFirstRow('budgets'))[1][0]).toBe('monthly');
  });
});
