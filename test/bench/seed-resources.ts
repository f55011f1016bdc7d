/** Seeds 100 resources per namespace for the operator benchmark. */

import { createHash } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import pMap from 'p-map';
import { hasStatus } from '../../kube/client.ts';
import { buildResourcePath } from '../../kube/objects.ts';
import type { Cluster } from '../harness/cluster.ts';
import { PRICE } from '../harness/resources.ts';
import { createResource } from './seed-usage.ts';

const PERIODS = ['day', 'week', 'month'];
const hashSha256 = (text: string) => createHash('sha256').update(text).digest('hex');

const RESOURCE_MIX = [
  { kind: 'Wallet', count: 1, spec: () => ({ unlimited: true }) },
  { kind: 'Budget', count: 20, spec: (index) => ({ amount: 1000 + index, period: PERIODS[index % 3] }) },
  { kind: 'RateLimit', count: 19, spec: (index) => ({ requests: { limit: 600 + index, per: 'minute' } }) },
  { kind: 'ApiKey', count: 60, spec: (index, namespace) => ({ sha256: hashSha256(`${namespace} ${index}`) }) },
];
export const RESOURCES_PER_NAMESPACE = RESOURCE_MIX.reduce((sum, { count }) => sum + count, 0);

/** Creates the resources as a restore from backup does: with no operator running and its webhooks removed. */
export async function seedResources(cluster: Cluster, namespaces: string[], providerOrigin: string): Promise<void> {
  const removedWebhooks = await pMap(['mutating', 'validating'], async (type) => {
    const path = `/apis/admissionregistration.k8s.io/v1/${type}webhookconfigurations`;
    const { metadata, webhooks } = await cluster.api.get(`${path}/bursar`);
    await cluster.api.request('DELETE', `${path}/bursar`);
    return { path, configuration: { metadata: { name: metadata.name, labels: metadata.labels }, webhooks } };
  });
  // The API server responds with 500 until it observes that the webhook configurations are deleted.
  const tryCreateClusterBudget = () =>
    createResource(cluster, 'ClusterBudget', undefined, 'all', { amount: 1_000_000, period: 'month' }).catch(
      (error) => {
        if (!hasStatus(error, 500)) throw error;
      },
    );
  while (!(await tryCreateClusterBudget())) await sleep(100);
  for (const namespace of namespaces) await cluster.createNamespace(namespace);

  await createResource(cluster, 'Provider', undefined, 'main', { type: 'openai', baseUrl: `${providerOrigin}/v1` });
  await createResource(cluster, 'Model', undefined, 'smart', {
    endpoints: [{ provider: 'main', model: 'any', price: PRICE }],
  });
  const writes = namespaces.flatMap((namespace) =>
    RESOURCE_MIX.flatMap(({ kind, count, spec }) =>
      Array.from(
        { length: count },
        (_, index) => () =>
          createResource(cluster, kind, namespace, `${kind.toLowerCase()}-${index}`, spec(index, namespace)),
      ),
    ),
  );
  await pMap(writes, (write) => write(), { concurrency: 16 });

  for (const { path, configuration } of removedWebhooks) await cluster.api.create(path, configuration);
}

/** Polls one list at a time, to keep the load on the API server low. */
export async function waitForAllStatuses({ api }: Cluster, namespaces: string[]): Promise<void> {
  for (const namespace of namespaces.toSorted()) {
    for (const { kind } of RESOURCE_MIX) {
      const hasAllStatuses = async () =>
        (await api.get(buildResourcePath(kind, { namespace }))).items.every(({ status }) => status);
      while (!(await hasAllStatuses())) await sleep(500);
    }
  }
}
