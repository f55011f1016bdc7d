/** Running sidecars outlive an operator upgrade, so a released sidecar and a current one share one ledger. */

import { Redis } from 'ioredis';
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { expectError } from '../harness/client.ts';
import { type Cluster, startCluster } from '../harness/cluster.ts';
import { buildResource } from '../harness/cluster-objects.ts';
import { OPERATOR_NAMESPACE } from '../harness/cluster-operators.ts';
import { startPodSidecar } from '../harness/cluster-sidecar.ts';
import { waitUntil } from '../harness/poll.ts';
import { createGatedHandler, type FakeProvider, sendChatResponse, startProvider } from '../harness/provider.ts';
import { buildRelease, hasReleaseCommit } from '../harness/release.ts';
import { PRICE } from '../harness/resources.ts';

describe.runIf(hasReleaseCommit())('a released and a current sidecar under the current operator', () => {
  let cluster: Cluster;
  let upstream: FakeProvider;
  let releasedCliPath: string;

  beforeAll(async () => {
    releasedCliPath = buildRelease();
    [cluster, upstream] = await Promise.all([startCluster(), startProvider()]);
    const manifests = [
      buildResource('Provider', 'main', { type: 'openai', baseUrl: `${upstream.origin}/v1` }),
      buildResource('Model', 'smart', { endpoints: [{ provider: 'main', model: 'upstream-model', price: PRICE }] }),
    ];
    await waitUntil(() => cluster.apply(manifests));
  });
  afterAll(() => Promise.all([cluster?.stop(), upstream?.stop()]));

  /** Creates a namespace with a $10 Wallet and a $5 Budget per pod key, and returns [released, current]. */
  async function startBothVersions(namespace) {
    upstream.handler = sendChatResponse;
    await cluster.createNamespace(namespace);
    await cluster.apply([
      buildResource('Wallet', `${namespace}/wallet`, { credits: [{ id: 'first', amount: 10 }] }),
      buildResource('Budget', `${namespace}/per-key`, { amount: 5, period: 'total', scope: 'Key' }),
    ]);
    const sidecars = [
      await startPodSidecar(cluster, namespace, 'released', {}, releasedCliPath),
      await startPodSidecar(cluster, namespace, 'current'),
    ];
    onTestFinished(async () => void (await Promise.all(sidecars.map((sidecar) => sidecar.stop('SIGKILL')))));
    for (const sidecar of sidecars) await waitUntil(async () => (await sidecar.getLimits()).budgets.length === 1);
    return sidecars;
  }

  const expectSpend = (sidecar, balance, spent) =>
    waitUntil(async () =>
      expect(await sidecar.getLimits()).toMatchObject({
        wallet: { balance, held: '0' },
        budgets: [{ spent, held: '0' }],
      }),
    );

  test("charge the same counters, and read each other's stored responses and records", async () => {
    const sidecars = await startBothVersions('replay');
    for (const [index, sidecar] of sidecars.entries()) {
      const peer = sidecars[1 - index];
      for (const stream of [false, true]) {
        const headers = { 'idempotency-key': `key-${index}-${stream}` };
        const original = await sidecar.postChat({ stream }, headers);
        await original.text();
        const replay = await peer.postChat({ stream }, headers);
        const requestId = original.headers.get('x-request-id');
        expect([replay.headers.get('idempotency-replayed'), replay.headers.get('x-request-id')]).toEqual([
          'true',
          requestId,
        ]);
        expect(await replay.text()).toContain('Hello there');
        expect(await (await peer.get(`/v1/requests/${requestId}`)).json()).toMatchObject({
          status: 200,
          cost: '0.0005',
        });
      }
    }
    for (const sidecar of sidecars) await expectSpend(sidecar, '9.998', '0.002');
  });

  test('both receive config updates, and share a rate limit', async () => {
    const [released, current] = await startBothVersions('buckets');
    await cluster.apply(buildResource('RateLimit', 'buckets/daily', { requests: { limit: 2, per: 'day' } }));
    for (const sidecar of [released, current]) {
      await waitUntil(async () => (await sidecar.getLimits()).rate_limits.length === 1);
      expect((await sidecar.postChat()).status).toBe(200);
    }
    for (const sidecar of [released, current]) await expectError(sidecar.postChat(), 429, 'rate_limit');
  });

  test.each([
    ['released', 0],
    ['current', 1],
  ])('the hold of a killed %s sidecar is visible to its peer, and is reaped', async (version, index) => {
    const sidecars = await startBothVersions(`killed-${version}`);
    const peer = sidecars[1 - index];
    upstream.handler = createGatedHandler();
    void sidecars[index].postChat().catch(() => {});
    await waitUntil(async () => Number((await peer.getLimits()).budgets[0].held) > 0);
    await sidecars[index].stop('SIGKILL');
    await expectSpend(peer, '9.9998', '0.0002');
  });

  test('the spend of both is restored from a checkpoint after Redis loses its data', async () => {
    const sidecars = await startBothVersions('restored');
    for (const sidecar of sidecars) expect((await sidecar.postChat()).status).toBe(200);
    await waitUntil(() =>
      cluster.kubectl(['get', 'configmap', 'bursar-checkpoint-restored', '-n', OPERATOR_NAMESPACE]),
    );
    const redis = new Redis(cluster.redis.url);
    await redis.flushall();
    redis.disconnect();
    for (const sidecar of sidecars) await expectSpend(sidecar, '9.999', '0.001');
  });
});
