/** `npm run test:pods`: the chart's operator and Redis, and an injected Job, as real pods from the built image. */

import assert from 'node:assert/strict';
import { chmodSync, mkdirSync } from 'node:fs';
import { join } from 'node:path';
import { before, test } from 'node:test';
import { startCluster } from '../harness/cluster.ts';
import { buildResource } from '../harness/cluster-objects.ts';
import { runProcess } from '../harness/process.ts';
import { startProvider } from '../harness/provider.ts';
import { PRICE } from '../harness/resources.ts';
import { forwardTcp, NODE_ADDRESS, serveDns, startNode } from './node.ts';

const directory = process.env.BURSAR_PODS_DIR as string;
const upstream = await startProvider();
const cluster = await startCluster({
  directory: join(directory, 'cluster'),
  replicas: 0,
  values: {
    image: { repository: 'localhost/bursar', tag: 'test', pullPolicy: 'Never' },
    redis: { external: { url: '' }, image: 'localhost/redis:test' },
  },
});
const { api, kubectl } = cluster;
const parsePort = (url: string): number => Number(new URL(url).port);

/** Runs `kubectl wait`. On a timeout, prints the namespace's events and pod logs. */
async function waitForCondition(namespace: string, object: string, condition: string): Promise<void> {
  try {
    await kubectl(['wait', '-n', namespace, object, `--for=${condition}`, '--timeout=90s']);
  } catch (error) {
    console.error(await kubectl(['events', '-n', namespace]));
    const logs = await cluster.tryKubectl([
      'logs',
      '-n',
      namespace,
      '-l',
      '!none',
      '--all-containers',
      '--prefix',
      '--ignore-errors',
    ]);
    console.error(logs.stdout, logs.stderr);
    throw error;
  }
}

/** Picks a random ready endpoint of `service`, as kube-proxy would. */
async function pickEndpoint(service: string): Promise<[string, number]> {
  const query = `labelSelector=kubernetes.io/service-name=${service}`;
  const { items } = await api.get(`/apis/discovery.k8s.io/v1/namespaces/bursar-system/endpointslices?${query}`);
  const readyEndpoints = items[0].endpoints.filter(({ conditions }) => conditions.ready);
  return [readyEndpoints[Math.floor(Math.random() * readyEndpoints.length)].addresses[0], items[0].ports[0].port];
}

before(async () => {
  serveDns(['bursar.bursar-system.svc', 'bursar-redis.bursar-system.svc']);
  const { spec } = await api.get('/api/v1/namespaces/bursar-system/services/bursar');
  await runProcess('ip', ['address', 'add', `${spec.clusterIP}/32`, 'dev', 'lo'], {});
  for (const host of [spec.clusterIP, NODE_ADDRESS])
    forwardTcp([host, spec.ports[0].port], () => pickEndpoint('bursar'));
  forwardTcp([NODE_ADDRESS, 6379], () => pickEndpoint('bursar-redis'));
  forwardTcp(['10.96.0.1', 443], () => ['127.0.0.1', parsePort(cluster.url)]);
  forwardTcp([NODE_ADDRESS, 8000], () => ['127.0.0.1', parsePort(upstream.origin)]);

  const path = join(directory, 'volume');
  mkdirSync(path);
  chmodSync(path, 0o777);
  const volume = { capacity: { storage: '4Gi' }, accessModes: ['ReadWriteOnce'], hostPath: { path } };
  await cluster.apply({ apiVersion: 'v1', kind: 'PersistentVolume', metadata: { name: 'redis' }, spec: volume });
  await startNode(cluster, directory);
});

test('a fresh install becomes ready, with webhooks that fail closed', async () => {
  await waitForCondition('bursar-system', 'deployment/bursar', 'jsonpath={.status.readyReplicas}=2');
  await waitForCondition('bursar-system', 'statefulset/bursar-redis', 'jsonpath={.status.readyReplicas}=1');
});

test('a Job with no Bursar configuration is injected, served and charged, and completes', async () => {
  await cluster.createNamespace('shop', { 'bursar.dev/inject': 'enabled' });
  await kubectl(['create', 'secret', 'generic', 'main', '-n', 'bursar-system', '--from-literal=apiKey=made-up-key']);
  const credentials = { secretRef: { name: 'main', key: 'apiKey' } };
  await cluster.apply([
    buildResource('Provider', 'main', { type: 'openai', baseUrl: `http://${NODE_ADDRESS}:8000/v1`, credentials }),
    buildResource('Model', 'smart', { endpoints: [{ provider: 'main', model: 'upstream-model', price: PRICE }] }),
    buildResource('Wallet', 'shop/wallet', { credits: [{ id: 'first', amount: 10 }] }),
    buildResource('Budget', 'shop/all-time', { amount: 5, period: 'total' }),
  ]);
  await kubectl(['create', 'job', 'summarize', '-n', 'shop', '--image=localhost/app:test']);

  await waitForCondition('shop', 'job/summarize', 'condition=Complete');
  assert.equal(
    await kubectl(['logs', '-n', 'shop', 'job/summarize', '-c', 'summarize']),
    'response: Hello there\nstream: Hello there\n',
  );
  assert.deepEqual(
    upstream.received.map(({ headers }) => headers.authorization),
    ['Bearer made-up-key', 'Bearer made-up-key'],
  );
  const { items } = await api.get('/api/v1/namespaces/shop/pods');
  assert.deepEqual(
    items
      .flatMap(({ status }) => status.initContainerStatuses)
      .map(({ name, restartCount, state }) => [name, restartCount, state.terminated.exitCode]),
    [['bursar', 0, 0]],
  );
  await waitForCondition('shop', 'budget/all-time', 'jsonpath={.status.spent}=0.001');
});

test('the charge persists after the Redis pod is deleted', async () => {
  await kubectl(['delete', 'pod', '-n', 'bursar-system', 'bursar-redis-0']);
  await cluster.apply(buildResource('Wallet', 'shop/wallet', { credits: [{ id: 'first', amount: 20 }] }));
  await waitForCondition('shop', 'wallet/wallet', 'jsonpath={.status.balance}=19.999');
});
