import { createPrivateKey } from 'node:crypto';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { get } from 'node:https';
import { createInterface } from 'node:readline';
import { Redis } from 'ioredis';
import { decodeJwt, SignJWT } from 'jose';
import { beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { getKeyPrefix, META_KEY } from '../../ledger/redis/keys.ts';
import { buildResource, createPod, createPodToken } from '../harness/cluster-objects.ts';
import { waitUntil } from '../harness/poll.ts';
import { buildSecret, cluster, getStatus, listEvents, useOperatorCluster } from './fixture.ts';

useOperatorCluster();

/** Opens a connection to the config feed, and collects every update in `lines`. */
async function connectFeed(token, { url = cluster.operators.url, query = '' } = {}) {
  const headers = { authorization: `Bearer ${token}` };
  const request = get(`${url}/sidecar/config${query}`, { ca: cluster.operatorCa, headers, agent: false });
  onTestFinished(() => void request.on('error', () => {}).destroy());
  const [response] = await once(request, 'response');
  const feed = {
    status: response.statusCode,
    lines: [],
    closed: false,
    getLatest: () => JSON.parse(feed.lines.at(-1)),
  };
  createInterface({ input: response })
    .on('line', (line) => line && feed.lines.push(line))
    .on('error', () => {});
  response.on('close', () => Object.assign(feed, { closed: true }));
  await waitUntil(() => expect(feed.lines.length).toBeGreaterThan(0));
  return feed;
}

let sequenceNumber = 0;
const createNumberedPod = (namespace) => createPod(cluster, namespace, `pod-${sequenceNumber++}`);
const connectNewPod = async (namespace, options) =>
  connectFeed(await createPodToken(cluster, await createNumberedPod(namespace)), options);

/** The API server issues no token with a TTL under 10 minutes, so `token` is signed again with the cluster's key. */
function signWithTtl(ttlSeconds, token) {
  const key = createPrivateKey(readFileSync(`${cluster.directory}/signing.key`));
  const claims = { ...decodeJwt(token), exp: Math.floor(Date.now() / 1000) + ttlSeconds };
  return new SignJWT(claims).setProtectedHeader({ alg: 'ES256' }).sign(key);
}

describe('the config feed', () => {
  beforeAll(async () => {
    for (const name of ['red', 'blue'])
      await cluster.createNamespace(name, { 'bursar.dev/inject': 'enabled', team: name });
    await cluster.apply([
      buildSecret('blue', { apiKey: 'key-of-blue' }),
      buildResource('Provider', 'blue', {
        type: 'openai',
        baseUrl: 'http://127.0.0.1:9/v1',
        credentials: { secretRef: { name: 'blue', key: 'apiKey' } },
        namespaceSelector: { matchLabels: { team: 'blue' } },
      }),
      buildResource('Budget', 'blue/plans-of-blue', { amount: 1, period: 'day' }),
    ]);
  });

  test('rejects an invalid, expired, wrong-audience or unbound token', async () => {
    const pod = await createNumberedPod('red');
    const token = await createPodToken(cluster, pod);
    const [header, , signature] = token.split('.');
    const otherClaims = (await createPodToken(cluster, await createNumberedPod('blue'))).split('.')[1];
    const invalidTokens = [
      '',
      'nonsense',
      cluster.getToken('admin'),
      `${header}.${otherClaims}.${signature}`,
      await signWithTtl(-5, token),
      await createPodToken(cluster, pod, cluster.url),
      (await cluster.kubectl(['create', 'token', 'default', '-n', 'red', '--audience=bursar.dev/sidecar'])).trim(),
    ];
    for (const invalidToken of invalidTokens) {
      expect(await connectFeed(invalidToken)).toMatchObject({
        status: 401,
        lines: [expect.stringContaining('needs an unexpired token')],
      });
    }
    expect((await connectFeed(await signWithTtl(600, token))).status).toBe(200);
  });

  test('sends no update after the token has expired or its pod has been deleted', async () => {
    const pod = await createNumberedPod('red');
    const token = await createPodToken(cluster, pod);
    const feed = await connectFeed(token);
    const expiringFeed = await waitUntil(async () => {
      const attempt = await connectFeed(await signWithTtl(2, token));
      expect(attempt.status).toBe(200);
      return attempt;
    });
    await waitUntil(async () => {
      await cluster.apply(buildResource('Budget', 'red/changing', { amount: sequenceNumber++, period: 'day' }));
      expect(expiringFeed.closed).toBe(true);
    });
    expect(feed.closed).toBe(false);
    await cluster.kubectl(['delete', 'pod', '-n', 'red', pod.metadata.name]);
    await waitUntil(() => expect(feed.closed).toBe(true));
    await waitUntil(async () => expect((await connectFeed(token)).status).toBe(401));
  });

  test("a change goes to its own namespace's sidecars, with one version from every replica, and to no others", async () => {
    const [redFeed, ...blueFeeds] = await Promise.all([
      connectNewPod('red', { query: '?namespace=blue' }),
      ...cluster.operators.running.map(({ url }) => connectNewPod('blue', { url })),
    ]);
    await cluster.apply(buildResource('Budget', 'blue/plans-of-blue', { amount: 2, period: 'day' }));
    await waitUntil(() => {
      expect(blueFeeds.map((feed) => feed.getLatest().config.budgets[0].amountNanoUsd)).toEqual([
        '2000000000',
        '2000000000',
      ]);
    });
    expect(blueFeeds[0].getLatest().version).toBe(blueFeeds[1].getLatest().version);
    const redis = new Redis(cluster.redis.url);
    onTestFinished(() => redis.disconnect());
    const getPublishedVersion = () => redis.hget(getKeyPrefix('blue') + META_KEY, 'configVersion');
    await waitUntil(async () => expect(await getPublishedVersion()).toBe(blueFeeds[0].getLatest().version));
    expect(blueFeeds[0].lines[0]).toContain('key-of-blue');

    // An update for the namespace blue would have arrived before this marker.
    await cluster.apply(buildResource('RateLimit', 'red/marker', { requests: { limit: 1, per: 'day' } }));
    await waitUntil(() => expect(redFeed.getLatest().config.rateLimits).toHaveLength(1));
    expect(redFeed.lines).toHaveLength(2);
    expect(redFeed.lines.join()).not.toContain('blue');
  });

  test('sends an update when the labels of the pod or its namespace change', async () => {
    const feed = await connectNewPod('blue');
    await cluster.kubectl(['label', 'pod', '-n', 'blue', feed.getLatest().pod.name, 'tier=gold']);
    await waitUntil(() => expect(feed.getLatest().pod.labels.tier).toBe('gold'));
    await cluster.kubectl(['label', '--overwrite', 'namespace', 'blue', 'team=green']);
    await waitUntil(() => expect(feed.getLatest().config.providers.map(({ name }) => name)).toEqual(['main']));
  });

  test("a dangling reference is reported only in its resource's conditions, until it resolves", async () => {
    const feed = await connectNewPod('red');
    const buildProvider = (name, secretRef) =>
      buildResource('Provider', name, { type: 'openai', baseUrl: 'http://127.0.0.1:9', credentials: { secretRef } });
    await cluster.apply([
      buildProvider('keyless', { name: 'later', key: 'apiKey' }),
      buildProvider('mistaken', { name: 'bursar-ca', key: 'tls.key' }),
      buildResource('Model', 'orphan', { endpoints: [{ provider: 'absent', model: 'any' }] }),
    ]);
    const getResolvedRefs = async (plural, name) => (await getStatus(plural, name)).ResolvedRefs;
    await waitUntil(async () => {
      const message = expect.stringContaining('spec.credentials: Secret "later" has no entry "apiKey"; create it');
      expect(await getResolvedRefs('providers', 'keyless')).toMatchObject({
        status: 'False',
        reason: 'SecretNotFound',
        message,
      });
      expect(await getResolvedRefs('providers', 'mistaken')).toMatchObject({ status: 'False' });
      expect(await getResolvedRefs('models', 'orphan')).toMatchObject({ status: 'False', reason: 'ProviderNotFound' });
      expect(await getResolvedRefs('models', 'smart')).toMatchObject({ status: 'True', observedGeneration: 1 });
      expect(await listEvents('default', 'orphan')).toEqual([expect.stringContaining('there is no Provider "absent"')]);
    });
    expect(feed.getLatest().config.providers.map(({ name }) => name)).toEqual(['main']);

    await cluster.apply(buildSecret('later', { apiKey: 'late-key' }));
    await waitUntil(async () =>
      expect(await getResolvedRefs('providers', 'keyless')).toMatchObject({ status: 'True' }),
    );
    await waitUntil(() =>
      expect(feed.getLatest().config.providers[0]).toMatchObject({ name: 'keyless', apiKey: 'late-key' }),
    );
  });

  test('an invalid stored limit keeps its last valid spec, or blocks requests if it has none', async () => {
    // The webhooks exclude kube-system, so it can store resources that they would reject.
    const feed = await connectNewPod('kube-system');
    const buildBudget = (name, amount) => buildResource('Budget', `kube-system/${name}`, { amount, period: 'day' });
    await cluster.apply(buildBudget('edited', 5));
    await waitUntil(async () =>
      expect((await getStatus('budgets', 'kube-system/edited')).Accepted?.status).toBe('True'),
    );
    await cluster.apply(buildBudget('edited', 'lots'));
    await waitUntil(async () => {
      expect(await getStatus('budgets', 'kube-system/edited')).toMatchObject({
        Accepted: {
          status: 'False',
          observedGeneration: 2,
          message: expect.stringMatching(/spec\.amount.*last valid spec/),
        },
        Enforced: { status: 'False' },
      });
    });
    const newFeed = await connectNewPod('kube-system');
    expect(newFeed.getLatest().config).toMatchObject({ budgets: [{ amountNanoUsd: '5000000000' }], blocks: [] });

    await cluster.apply(buildBudget('never-valid', 'lots'));
    await waitUntil(() =>
      expect(feed.getLatest().config.blocks[0].message).toContain('Budget "never-valid" is invalid'),
    );
    await cluster.kubectl(['delete', 'budgets', '--all', '-n', 'kube-system']);
    await waitUntil(() => expect(feed.getLatest().config).toMatchObject({ budgets: [], blocks: [] }));
  });
});
