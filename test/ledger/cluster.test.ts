/** Tests checkpoints and isolation between organizations, with real operators, sidecars and API server. */

import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { get } from 'node:https';
import { createInterface } from 'node:readline';
import { gunzipSync } from 'node:zlib';
import { Redis } from 'ioredis';
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { getKeyPrefix } from '../../ledger/redis/keys.ts';
import { parseRedisUrl } from '../../ledger/redis/url.ts';
import { expectError } from '../harness/client.ts';
import { type Cluster, startCluster } from '../harness/cluster.ts';
import { buildResource, createPodToken, getContainerEnv } from '../harness/cluster-objects.ts';
import { OPERATOR_NAMESPACE, type RunningOperator } from '../harness/cluster-operators.ts';
import { type PodSidecar, startPodSidecar } from '../harness/cluster-sidecar.ts';
import { waitUntil } from '../harness/poll.ts';
import {
  buildCompletion,
  createErrorHandler,
  type FakeProvider,
  sendChatResponse,
  sendJson,
  startProvider,
} from '../harness/provider.ts';
import { startRedis } from '../harness/redis.ts';
import { ADMIN_PASSWORD, type RedisServer, Topology } from '../harness/redis-topologies.ts';
import { PRICE } from '../harness/resources.ts';

const PROMPT = 'a confidential prompt';
const RESPONSE_TEXT = 'a confidential response';
const topology = new Topology();
const startedSidecars: PodSidecar[] = [];
const stoppedOperators: RunningOperator[] = [];
const managedPasswords: string[] = [];
let cluster: Cluster;
let server: RedisServer;
let upstream: FakeProvider;
let red: PodSidecar;
let blue: PodSidecar;

const buildSecret = (name: string, stringData: object) => ({
  apiVersion: 'v1',
  kind: 'Secret',
  metadata: { name, namespace: OPERATOR_NAMESPACE },
  stringData,
});
const readEvents = (namespace: string) => cluster.kubectl(['get', 'events', '-n', namespace, '-o', 'json']);
const readSpend = async (sidecar: PodSidecar) => (await sidecar.getLimits()).budgets?.[0].spent;
const readCheckpoint = (namespace: string) =>
  cluster.api.get(`/api/v1/namespaces/${OPERATOR_NAMESPACE}/configmaps/bursar-checkpoint-${namespace}`);
const readCheckpointContent = async (namespace: string) =>
  String(gunzipSync(Buffer.from((await readCheckpoint(namespace)).binaryData['checkpoint.json.gz'], 'base64')));

async function startPod(namespace: string) {
  startedSidecars.push(await startPodSidecar(cluster, namespace, `pod-${crypto.randomUUID()}`));
  return startedSidecars.at(-1);
}

/** Returns the config that the operator serves to any holder of the pod's token. */
async function fetchConfig(sidecar: PodSidecar, { url } = cluster.operators, query = '') {
  const headers = { authorization: `Bearer ${await createPodToken(cluster, sidecar.pod)}` };
  const request = get(`${url}/sidecar/config${query}`, { ca: cluster.operatorCa, headers, agent: false });
  const [response] = await once(request, 'response');
  const [line] = await once(
    createInterface({ input: response }).on('error', () => {}),
    'line',
  );
  request.on('error', () => {}).destroy();
  return JSON.parse(line);
}

function connectAs({ url, ca }) {
  const { addresses, username, password } = parseRedisUrl(url);
  const redis = new Redis({ ...addresses[0], username, password, tls: { ca }, retryStrategy: null });
  onTestFinished(() => redis.disconnect());
  return redis.on('error', () => {});
}

beforeAll(async () => {
  await topology.enableTls();
  [server, upstream] = await Promise.all([topology.startServer(), startProvider()]);
  cluster = await startCluster();
  await cluster.apply(
    buildSecret('ledger', { url: `rediss://:${ADMIN_PASSWORD}@127.0.0.1:${server.port}`, ca: topology.ca }),
  );
  const external = { url: '', urlSecret: { name: 'ledger', key: 'url' }, caSecret: { name: 'ledger', key: 'ca' } };
  await cluster.installChart({ redis: { external } });
  await cluster.operators.running[0].stop();
  await cluster.operators.start();
  for (const team of ['red', 'blue']) {
    await cluster.createNamespace(team, { team });
    const namespaceSelector = { matchLabels: { team } };
    const credentials = { secretRef: { name: team, key: 'apiKey' } };
    const endpoints = [{ provider: team, model: 'upstream-model', price: PRICE }];
    const manifests = [
      buildSecret(team, { apiKey: `provider-key-of-${team}` }),
      buildResource('Provider', team, {
        type: 'openai',
        baseUrl: `${upstream.origin}/v1`,
        credentials,
        namespaceSelector,
      }),
      buildResource('Model', team, { endpoints, namespaceSelector }),
      buildResource('Wallet', `${team}/wallet`, { credits: [{ id: 'first', amount: 10 }] }),
      buildResource('Budget', `${team}/lifetime`, { amount: 5, period: 'total' }),
    ];
    await waitUntil(() => cluster.apply(manifests));
  }
  [red, blue] = [await startPod('red'), await startPod('blue')];
});

afterAll(async () => {
  await Promise.all(startedSidecars.map((sidecar) => sidecar.stop('SIGKILL')));
  await Promise.all([cluster?.stop(), topology.stop(), upstream?.stop()]);
});

describe('organization isolation', () => {
  test("a pod's token and Redis credentials give no access to another organization", async () => {
    upstream.handler = (response) => sendJson(response, 200, buildCompletion(RESPONSE_TEXT));
    const body = { model: 'blue', messages: [{ role: 'user', content: PROMPT }] };
    const original = await blue.postChat(body, { 'idempotency-key': 'same' });
    expect(original.status).toBe(200);

    await expectError(red.postChat(body), 404, 'not_found');
    await expectError(red.get(`/v1/requests/${original.headers.get('x-request-id')}`), 404, 'not_found');
    const redResponse = await red.postChat({ ...body, model: 'red' }, { 'idempotency-key': 'same' });
    expect([redResponse.status, redResponse.headers.get('idempotency-replayed')]).toEqual([200, null]);
    const update = await fetchConfig(red, undefined, '?namespace=blue');
    expect(JSON.stringify(update)).toContain('provider-key-of-red');
    expect(JSON.stringify({ ...update, redis: update.redis.url })).not.toMatch(new RegExp(`blue|${ADMIN_PASSWORD}`));

    managedPasswords.push(parseRedisUrl(update.redis.url).password);
    const redis = connectAs(update.redis);
    expect(await redis.hget(`${getKeyPrefix('red')}wallet`, 'spent')).toBe('500000');
    const keys = await server.admin.keys(`${getKeyPrefix('blue')}*`);
    expect(keys.join()).toMatch(/:answer:/);
    for (const key of keys) {
      for (const command of ['GET', 'HGETALL', 'EXISTS', 'DEL']) {
        await expect(redis.call(command, key)).rejects.toThrow('NOPERM');
        await expect(redis.eval('return redis.call(ARGV[1], ARGV[2])', 0, command, key)).rejects.toThrow(
          /ACL failure|can't access/,
        );
      }
    }
    for (const command of [
      'KEYS *',
      'SCAN 0',
      'RANDOMKEY',
      'FLUSHALL',
      'MONITOR',
      'SLOWLOG GET',
      'CLIENT LIST',
      'ACL LIST',
      'CONFIG GET *',
      'SCRIPT FLUSH',
      'PSUBSCRIBE *',
    ]) {
      const [name, ...args] = command.split(' ');
      await expect(redis.call(name, args), command).rejects.toThrow('NOPERM');
    }
    const token = await createPodToken(cluster, red.pod);
    cluster.getKubeconfig('pod', token);
    expect((await cluster.tryKubectl(['get', 'secrets', '-n', OPERATOR_NAMESPACE], { as: 'pod' })).stderr).toContain(
      'Unauthorized',
    );
  });

  test("extra permissions of an ACL user are revoked, and a deleted namespace's user is removed", async () => {
    await server.admin.acl('SETUSER', 'bursar.red', 'allkeys', '+keys');
    await server.admin.acl('SETUSER', 'bursar.operator', 'on', '>password', '~*');
    await server.admin.acl('SETUSER', 'bursar.deleted', 'on', '>password', '~bursar:v1:{deleted}:*');
    await server.admin.acl('SETUSER', 'unrelated', 'on', '>password');
    await waitUntil(async () =>
      expect(await server.admin.acl('USERS')).toEqual([
        'bursar.blue',
        'bursar.operator',
        'bursar.red',
        'default',
        'unrelated',
      ]),
    );
    await waitUntil(async () => expect((await server.admin.acl('LIST'))[2]).not.toMatch(/~\* |\+keys/));
  });
});

describe('checkpoints', { timeout: 120_000 }, () => {
  const sendRequest = async (sidecar: PodSidecar) =>
    expect((await sidecar.postChat({ model: 'red' })).status).toBe(200);
  async function waitForCheckpoint(namespace: string) {
    const spent = await server.admin.hget(`${getKeyPrefix(namespace)}wallet`, 'spent');
    await waitUntil(async () => expect(await readCheckpointContent(namespace)).toContain(`"${spent}"`));
  }
  /** Spends through a sidecar and stops it, so that only a checkpoint can restore the charge. */
  async function spendOnTemporarySidecar() {
    const temporarySidecar = await startPod('red');
    await sendRequest(temporarySidecar);
    await temporarySidecar.stop();
    await waitForCheckpoint('red');
  }

  test('after Redis restarts empty, users and spend are restored, with each charge counted once', async () => {
    upstream.handler = sendChatResponse;
    await waitForCheckpoint('blue');
    await spendOnTemporarySidecar();
    await sendRequest(red);
    await server.kill();
    server = await topology.startServer({ port: server.port });
    await waitUntil(async () => expect((await red.postChat({ model: 'red' })).status).toBe(200));
    expect([await readSpend(red), (await red.getLimits()).wallet]).toEqual(['0.002', { balance: '9.998', held: '0' }]);
    await waitUntil(async () => expect(await readSpend(blue)).toBe('0.0005'));
    await waitUntil(async () => expect(await readEvents('red')).toContain('SpendRestored'));
    expect(await cluster.operators.running[0].getMetrics()).toContain('bursar_operator_checkpoint_restores_total 2');
  });

  test('while Redis is behind its checkpoint, neither an existing nor a new sidecar admits requests', async () => {
    const keys = await server.admin.keys(`${getKeyPrefix('red')}*`);
    const backup = await Promise.all(keys.map((key) => server.admin.dumpBuffer(key)));
    await spendOnTemporarySidecar();
    await sendRequest(red);
    // The operator still serves config, but cannot run ledger scripts.
    await server.admin.acl('SETUSER', 'default', '-evalsha', '-eval');
    const rollback = server.admin.multi().del(await server.admin.keys(`${getKeyPrefix('red')}*`));
    for (const [index, key] of keys.entries()) rollback.restore(key, 0, backup[index]);
    await rollback.exec();
    const newSidecar = await startPod('red');
    for (const sidecar of [red, newSidecar])
      await expectError(sidecar.postChat({ model: 'red' }), 503, 'ledger_unavailable');

    await server.admin.acl('SETUSER', 'default', '+@all');
    await waitUntil(async () => expect((await newSidecar.postChat({ model: 'red' })).status).toBe(200));
    expect(await readSpend(newSidecar)).toBe('0.0035');
  });

  test('no checkpoint is written while spend is unchanged', async () => {
    const { data } = await readCheckpoint('blue');
    // Wait for two more checkpoint intervals.
    await waitUntil(() => expect(Date.now() - Date.parse(data.takenAt)).toBeGreaterThan(12_000));
    expect((await readCheckpoint('blue')).data).toEqual(data);
  });
});

describe('a Redis that forbids creating ACL users', () => {
  const restartOperator = async (flags: string[]) => {
    await Promise.all(
      [...cluster.operators.running].map((operator) => stoppedOperators.push(operator) && operator.stop()),
    );
    return cluster.operators.start(flags);
  };

  test("is reported, and no sidecar receives the operator's credentials", async () => {
    await server.admin.acl('SETUSER', 'own', 'on', '>own:password', `~${getKeyPrefix('red')}*`, '+@all');
    await server.admin.acl('SETUSER', 'default', '-acl');
    await waitUntil(async () =>
      expect(await readEvents(OPERATOR_NAMESPACE)).toMatch(/redis.users to \\"supplied\\" or \\"shared/),
    );
    expect((await fetchConfig(red)).redis.url).toContain('//bursar.red:');
  });

  test('uses the credentials that the admin supplies', async () => {
    await cluster.apply(buildSecret('bursar-redis-logins', { red: 'own:own:password\n' }));
    await restartOperator(['--redis-users=supplied']);
    await waitUntil(async () => expect(await server.admin.client('LIST')).toContain('user=own'));
    await waitUntil(async () => expect((await red.postChat({ model: 'red' })).status).toBe(200));
    await waitUntil(async () => expect(await readEvents(OPERATOR_NAMESPACE)).toContain('needs an entry \\"blue\\"'));
    expect((await fetchConfig(blue)).redis.url).not.toContain(ADMIN_PASSWORD);
  });

  test('shares one user with --redis-users=shared', async () => {
    await restartOperator(['--redis-users=shared']);
    expect(await connectAs((await fetchConfig(blue)).redis).exists(`${getKeyPrefix('red')}wallet`)).toBe(1);
  });
});

test('an operator does not start on a Redis that evicts', async () => {
  const evictingRedis = await startRedis({ args: ['--maxmemory-policy', 'volatile-lru'] });
  onTestFinished(evictingRedis.stop);
  await expect(cluster.operators.start([`--redis-url=${evictingRedis.url}`])).rejects.toThrow('Set it to noeviction');
});

test('after the tests above, no log, metric, error, status, Event or checkpoint contains a secret or prompt', async () => {
  const messages = [{ role: 'user', content: PROMPT }];
  upstream.handler = createErrorHandler(401, { message: 'the key provider-key-of-blue is wrong' });
  const rejections = [
    await blue.postChat({ model: 'blue', messages }),
    await blue.postChat({ model: 'blue', messages, max_tokens: 1e7 }),
    await blue.post('/v1/chat/completions', `{"messages": ${PROMPT}}`),
    await blue.postChat({ messages }, { authorization: 'Bearer a confidential wrong key' }),
  ];
  expect(rejections.map(({ ok }) => ok)).not.toContain(true);
  const texts = await Promise.all([
    ...rejections.map((response) => response.text()),
    ...[...startedSidecars, ...stoppedOperators, ...cluster.operators.running].map((daemon) => daemon.readLog()),
    ...[red, blue, ...cluster.operators.running].map((daemon) => daemon.getMetrics()),
    cluster.kubectl(['get', 'bursar,events,configmaps', '-A', '-o', 'json']),
    readCheckpointContent('blue'),
  ]);
  const appKey = getContainerEnv(blue.pod.spec.containers[0]).OPENAI_API_KEY;
  const secrets = [
    'confidential',
    'provider-key-of',
    ADMIN_PASSWORD,
    'own:password',
    'own%3Apassword',
    ...managedPasswords,
    appKey,
    readFileSync(blue.tokenFile, 'utf8'),
  ];
  expect(managedPasswords).toHaveLength(1);
  for (const text of texts) expect(secrets.filter((secret) => text.includes(secret))).toEqual([]);
});
