/** Runs sidecars against each Redis topology, authenticated as their organization's ACL user. */

import { once } from 'node:events';
import { connect, createServer } from 'node:net';
import { join } from 'node:path';
import { pipeline } from 'node:stream';
import { Redis } from 'ioredis';
import { expect, onTestFinished, test } from 'vitest';
import { formatUsd } from '../../core/money.ts';
import type { RedisSettings } from '../../ledger/redis/connection.ts';
import { getKeyPrefix } from '../../ledger/redis/keys.ts';
import { replaceCredentials } from '../../ledger/redis/url.ts';
import { RedisUserManager } from '../../operator/services/redis-users/users.ts';
import { expectError } from '../harness/client.ts';
import { generateOrganizationName } from '../harness/ledger.ts';
import { waitUntil } from '../harness/poll.ts';
import { ADMIN_PASSWORD, MASTER_NAME, Topology } from '../harness/redis-topologies.ts';
import { useTestHarness } from '../harness/sidecar.ts';

const harness = useTestHarness();
const COST_NANO_USD = 500_000n;
const PASSWORD = 'made-up p@ss/word?#+%';

function createTopology() {
  const topology = new Topology();
  onTestFinished(() => topology.stop());
  return topology;
}

/** Sends steady requests with idempotency keys to two sidecars, until `stopAndVerify` checks the ledger. */
async function startLoad(adminSettings: RedisSettings) {
  const namespace = generateOrganizationName();
  const users = new RedisUserManager(adminSettings);
  onTestFinished(() => users.close());
  const syncUsers = () => users.sync([{ organization: namespace, password: PASSWORD }]);
  await syncUsers();
  const redis = { ...adminSettings, url: replaceCredentials(adminSettings.url, `bursar.${namespace}`, PASSWORD) };
  const sidecars = [
    await harness.startSidecar([], { namespace, redis }),
    await harness.startSidecar([], { namespace, redis }),
  ];
  const servedCounts = [0, 0];
  let isRunning = true;
  const clients = [0, 1, 0, 1].map(async (index) => {
    while (isRunning) {
      const response = await sidecars[index].postChat({}, { 'idempotency-key': crypto.randomUUID() });
      if (response.ok) servedCounts[index] += (await response.text()) ? 1 : 0;
      else await expectError(response, 503, 'ledger_unavailable');
      await new Promise((resolve) => setTimeout(resolve, 20));
    }
  });
  onTestFinished(async () => {
    isRunning = false;
    await Promise.allSettled(clients);
  });
  const waitForProgress = async () => {
    const initialCounts = [...servedCounts];
    await waitUntil(() => expect(servedCounts.every((count, index) => count > initialCounts[index] + 10)).toBe(true));
  };
  const stopAndVerify = async () => {
    await waitForProgress();
    isRunning = false;
    await Promise.all(clients);
    const requestCount = sidecars[0].upstream.received.length + sidecars[1].upstream.received.length;
    expect(requestCount).toBe(servedCounts[0] + servedCounts[1]);
    const balance = formatUsd(100_000_000_000n - BigInt(requestCount) * COST_NANO_USD);
    await waitUntil(async () => expect((await sidecars[0].getLimits()).wallet).toEqual({ balance, held: '0' }));
  };
  await waitForProgress();
  return { namespace, sidecars, waitForProgress, stopAndVerify, syncUsers };
}

test('Valkey over TLS, across a restart that loses its ACL users', async () => {
  const topology = createTopology();
  await topology.enableTls();
  const options = { program: 'valkey-server', dataDir: join(topology.directory, 'data') } as const;
  const server = await topology.startServer(options);
  const url = `rediss://:${ADMIN_PASSWORD}@localhost:${server.port}/2`;
  const load = await startLoad({ url: `${url}?ca=${join(topology.directory, 'ca')}` });
  expect(await server.admin.info('keyspace')).toMatch(/^db2:/m);
  expect(await server.admin.acl('LOG')).toEqual([]);
  await server.stop();
  await topology.startServer({ ...options, port: server.port });
  await waitUntil(async () => expect(await load.syncUsers()).toBeUndefined());
  await load.stopAndVerify();

  const sidecarWithoutCa = await harness.startSidecar([], { redis: { url } });
  await expectError(sidecarWithoutCa.postChat(), 503, 'ledger_unavailable');
  expect(JSON.stringify(sidecarWithoutCa.logs)).toContain('certificate');
}, 180_000);

test('Sentinel over TLS, across a master crash while the replica lags', async () => {
  const topology = createTopology();
  await topology.enableTls();
  const { url, port, master, replica, getMasterPort } = await topology.startSentinel(1000);
  const load = await startLoad({ url, ca: topology.ca });
  await replica.admin.config('SET', 'masterauth', 'wrong');
  await master.admin.client('KILL', 'TYPE', 'replica');
  await load.waitForProgress();
  await master.kill();
  await waitUntil(async () => expect(await getMasterPort()).toBe(replica.port));
  await load.stopAndVerify();
  expect(await load.sidecars[0].sumMetric('bursar_ledger_losses_total')).toBeGreaterThan(0);

  const credentials = { username: `bursar.${load.namespace}`, password: PASSWORD, enableReadyCheck: false };
  const sentinel = new Redis({ host: '127.0.0.1', port, tls: { ca: topology.ca }, ...credentials });
  onTestFinished(() => sentinel.disconnect());
  await expect(sentinel.call('SENTINEL', 'REMOVE', MASTER_NAME)).rejects.toThrow('NOPERM');
});

test('Cluster over TLS, across a failover and a resharding', async () => {
  const topology = createTopology();
  await topology.enableTls();
  const { url, nodes } = await topology.startCluster();
  const [first, target, third, replica] = nodes;
  const load = await startLoad({ url, ca: topology.ca });
  const slot = await first.admin.cluster('KEYSLOT', getKeyPrefix(load.namespace));
  await first.kill();
  await waitUntil(async () => expect((await replica.admin.role())[0]).toBe('master'));
  await load.waitForProgress();

  await target.admin.cluster('SETSLOT', slot, 'IMPORTING', replica.id);
  await replica.admin.cluster('SETSLOT', slot, 'MIGRATING', target.id);
  for (let keys = ['']; keys.length > 0;) {
    keys = await replica.admin.cluster('GETKEYSINSLOT', slot, 10);
    if (keys[0])
      await replica.admin.call(
        'MIGRATE',
        '127.0.0.1',
        target.port,
        '',
        0,
        5000,
        'AUTH',
        ADMIN_PASSWORD,
        'KEYS',
        ...keys,
      );
    // The delay lets requests reach the slot while it is partially migrated.
    await new Promise((resolve) => setTimeout(resolve, 10));
  }
  for (const { admin } of [target, replica, third]) await admin.cluster('SETSLOT', slot, 'NODE', target.id);
  await load.stopAndVerify();
  expect(await target.admin.info('errorstats')).toContain('TRYAGAIN');
  expect(await replica.admin.acl('LOG')).toEqual([]);
  expect(await target.admin.exists(`${getKeyPrefix(load.namespace)}wallet`)).toBe(1);
}, 120_000);

test('a single endpoint whose server is demoted, as in a managed failover', async () => {
  const topology = createTopology();
  const [first, second] = [await topology.startServer(), await topology.startServer()];
  await second.admin.replicaof('127.0.0.1', first.port);
  let { port } = first;
  const proxy = createServer((client) => pipeline(client, connect(port, '127.0.0.1'), client, () => {}));
  await once(proxy.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => void proxy.close());
  const load = await startLoad({ url: `redis://:${ADMIN_PASSWORD}@127.0.0.1:${proxy.address().port}` });
  await second.admin.replicaof('NO', 'ONE');
  await load.waitForProgress();
  port = second.port;
  await first.admin.replicaof('127.0.0.1', port);
  await waitUntil(async () => expect(await load.syncUsers().then(() => second.admin.acl('USERS'))).toHaveLength(2));
  await load.stopAndVerify();
});

test.each(['allkeys-lru', 'volatile-ttl'])(
  '%s is rejected at startup, even where CONFIG is forbidden',
  async (policy) => {
    const server = await createTopology().startServer({
      args: ['--maxmemory-policy', policy, '--rename-command', 'CONFIG', ''],
    });
    const redis = { url: replaceCredentials(server.url, '', ADMIN_PASSWORD) };
    await expect(harness.startSidecar([], { redis })).rejects.toThrow(new RegExp(`is ${policy}.*Set it to noeviction`));
  },
);

test('a Redis that restarts with an eviction policy is not used until the policy is corrected', async () => {
  const topology = createTopology();
  const server = await topology.startServer();
  const sidecar = await harness.startSidecar([], {
    redis: { url: replaceCredentials(server.url, '', ADMIN_PASSWORD) },
  });
  await server.stop();
  const { admin } = await topology.startServer({ port: server.port, args: ['--maxmemory-policy', 'allkeys-lfu'] });
  await waitUntil(() => expect(JSON.stringify(sidecar.logs)).toContain('Set it to noeviction'));
  await expectError(sidecar.postChat(), 503, 'ledger_unavailable');
  await admin.config('SET', 'maxmemory-policy', 'noeviction');
  await waitUntil(async () => expect((await sidecar.postChat()).status).toBe(200));
});
