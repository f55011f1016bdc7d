import { afterAll, beforeAll } from 'vitest';
import { type Cluster, startCluster } from '../harness/cluster.ts';
import { buildResource } from '../harness/cluster-objects.ts';
import { type FakeProvider, startProvider } from '../harness/provider.ts';
import { PRICE } from '../harness/resources.ts';

export let cluster: Cluster;
/** Serves the Model `smart`, through the Provider `main`, to every namespace. */
export let upstream: FakeProvider;

export const buildSecret = (name: string, stringData: object) => ({
  apiVersion: 'v1',
  kind: 'Secret',
  metadata: { name, namespace: 'bursar-system' },
  stringData,
});

/** Starts a cluster with two operator replicas for the current test file. */
export function useOperatorCluster() {
  beforeAll(async () => {
    upstream = await startProvider();
    cluster = await startCluster({ replicas: 2, users: { editor: [], viewer: [] } });
    const credentials = { secretRef: { name: 'main', key: 'apiKey' } };
    await cluster.apply([
      buildSecret('main', { apiKey: 'first-provider-key\n' }),
      buildResource('Provider', 'main', { type: 'openai', baseUrl: `${upstream.origin}/v1`, credentials }),
      buildResource('Model', 'smart', { endpoints: [{ provider: 'main', model: 'upstream-model', price: PRICE }] }),
    ]);
  });
  afterAll(async () => {
    await cluster?.stop();
    await upstream?.stop();
  });
}

/** Returns the status with each condition also keyed by its type. `qualifiedName` is NAME or NAMESPACE/NAME. */
export async function getStatus(plural: string, qualifiedName: string) {
  const [name, namespace] = qualifiedName.split('/').reverse();
  const path = `/apis/bursar.dev/v1alpha1${namespace ? `/namespaces/${namespace}` : ''}/${plural}/${name}`;
  const { status = {} } = await cluster.api.get(path);
  return { ...status, ...Object.fromEntries(status.conditions?.map((condition) => [condition.type, condition]) ?? []) };
}

export async function listEvents(namespace: string, name: string) {
  const { items } = await cluster.api.get(
    `/api/v1/namespaces/${namespace}/events?fieldSelector=involvedObject.name=${name}`,
  );
  return items.map(({ reason, message }) => `${reason}: ${message}`).sort();
}
