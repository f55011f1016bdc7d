/** Measures config push latency and the operator's peak memory. `npm run bench:push -- --changes 100` */

import { setMaxListeners } from 'node:events';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { parseArgs } from 'node:util';
import { buildResourcePath } from '../../kube/objects.ts';
import { watchConfigUpdates } from '../../sidecar/managed/feed.ts';
import { type Cluster, startCluster } from '../harness/cluster.ts';
import { createPod, createPodToken } from '../harness/cluster-objects.ts';
import { createResource } from './seed-usage.ts';

const NAMESPACE_COUNT = 100;
const PODS_PER_NAMESPACE = 10;
const PAUSE_MS = 50;

export interface PushResult {
  connections: number;
  changes: number;
  /** Time from just before the API server write until a sidecar's feed client has parsed the update. */
  latencyMs: { p50: number; p99: number; max: number };
  /** Updates pushed in excess of one per sidecar for each change in that sidecar's namespace. */
  extraUpdates: number;
  operatorPeakMb: number;
}

/** One operator replica, built and run as in the image, serves all connections. Each uses the sidecar's feed client. */
export async function measurePush(changes: number): Promise<PushResult> {
  const [, ...imageEntry] = JSON.parse(/^ENTRYPOINT (.*)$/m.exec(readFileSync('Dockerfile', 'utf8'))?.[1] ?? '');
  const operatorNodeFlags = imageEntry.slice(0, -1);
  const cluster = await startCluster({ operatorNodeFlags, values: { operator: { leaseSeconds: 15 } } });
  const abortController = new AbortController();
  setMaxListeners(0, abortController.signal);
  try {
    const namespaces = Array.from({ length: NAMESPACE_COUNT }, (_, index) => `team-${index}`);
    const tokenFiles = await seedNamespaces(cluster, namespaces);
    const { url, running } = cluster.operators;
    const feeds = tokenFiles.map((files) =>
      files.map((tokenFile) =>
        watchConfigUpdates({
          operatorUrl: url,
          ca: cluster.operatorCa,
          tokenFile,
          signal: abortController.signal,
          onConnectionError() {},
        }),
      ),
    );
    await Promise.all(feeds.flat().map((feed) => feed.next()));

    const readPushCount = async (): Promise<number> =>
      Number(/^bursar_operator_config_pushes_total (\d+)/m.exec(await running[0].getMetrics())?.[1]);
    const initialPushCount = await readPushCount();
    const latenciesMs: number[] = [];
    for (let change = 0; change < changes; change++) {
      const amount = 1000 + change;
      const path = buildResourcePath('Budget', { namespace: namespaces[change % NAMESPACE_COUNT], name: 'monthly' });
      const startedAt = performance.now();
      const arrivals = feeds[change % NAMESPACE_COUNT].map(async (feed) => {
        const { value } = await feed.next();
        latenciesMs.push(performance.now() - startedAt);
        if (value.config.budgets[0].amountNanoUsd !== `${amount}000000000`)
          throw new Error(`expected an update with a Budget amount of ${amount} USD`);
      });
      await cluster.api.request('PATCH', path, { spec: { amount } }, 'application/merge-patch+json');
      await Promise.all(arrivals);
      await sleep(PAUSE_MS);
    }

    latenciesMs.sort((a, b) => a - b);
    const getQuantile = (fraction: number): number => latenciesMs[Math.ceil(fraction * latenciesMs.length) - 1];
    const peakKib = /VmHWM:\s+(\d+)/.exec(readFileSync(`/proc/${running[0].pid}/status`, 'utf8'))?.[1];
    return {
      connections: feeds.flat().length,
      changes,
      latencyMs: { p50: getQuantile(0.5), p99: getQuantile(0.99), max: getQuantile(1) },
      extraUpdates: (await readPushCount()) - initialPushCount - latenciesMs.length,
      operatorPeakMb: (Number(peakKib) * 1024) / 1e6,
    };
  } finally {
    abortController.abort();
    await cluster.stop();
  }
}

/** Creates each namespace with its limits and injected pods, and returns the pods' token files by namespace. */
async function seedNamespaces(cluster: Cluster, namespaces: string[]): Promise<string[][]> {
  await createResource(cluster, 'Provider', undefined, 'main', { type: 'openai', baseUrl: 'http://127.0.0.1:9/v1' });
  for (let index = 0; index < 20; index++) {
    await createResource(cluster, 'Model', undefined, `model-${index}`, {
      endpoints: [{ provider: 'main', model: `model-${index}` }],
    });
  }
  const tokenFiles: string[][] = [];
  for (const namespace of namespaces) {
    await cluster.createNamespace(namespace, { 'bursar.dev/inject': 'enabled' });
    await createResource(cluster, 'Wallet', namespace, 'wallet', { unlimited: true });
    await createResource(cluster, 'Budget', namespace, 'monthly', { amount: 1, period: 'month' });
    await createResource(cluster, 'RateLimit', namespace, 'requests', { requests: { limit: 600, per: 'minute' } });
    const pods = Array.from({ length: PODS_PER_NAMESPACE }, async (_, index) => {
      const pod = await createPod(cluster, namespace, `pod-${index}`);
      const path = join(cluster.directory, `${pod.metadata.uid}.token`);
      writeFileSync(path, await createPodToken(cluster, pod));
      return path;
    });
    tokenFiles.push(await Promise.all(pods));
  }
  return tokenFiles;
}

if (import.meta.main) {
  const changes = Number(parseArgs({ options: { changes: { type: 'string', default: '500' } } }).values.changes);
  if (!Number.isInteger(changes) || changes < 1)
    throw new Error(`--changes must be a positive integer, got ${changes}`);
  const { connections, latencyMs, extraUpdates, operatorPeakMb } = await measurePush(changes);
  const [p50, p99, max] = Object.values(latencyMs).map((valueMs) => valueMs.toFixed(1));
  console.log(`Config push: ${connections} connections over ${NAMESPACE_COUNT} namespaces, ${changes} changes
  write to sidecar     p50 ${p50} ms, p99 ${p99} ms, max ${max} ms (target: p99 within 250 ms)
  extra updates        ${extraUpdates} (target: 0)
  operator's peak RSS  ${operatorPeakMb.toFixed(0)} MB (target: under 250 MB)`);
  process.exitCode = latencyMs.p99 <= 250 && extraUpdates === 0 && operatorPeakMb < 250 ? 0 : 1;
}
