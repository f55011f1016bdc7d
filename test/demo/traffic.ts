/** Runs a workload: a real Deployment, its pod's real sidecar, and a request loop that simulates the app. */

import { setTimeout as sleep } from 'node:timers/promises';
import type { Cluster } from '../harness/cluster.ts';
import type { AdmittedPod } from '../harness/cluster-objects.ts';
import { allocatePortAnnotations, type PodSidecar, startInjectedSidecar } from '../harness/cluster-sidecar.ts';
import type { Workload } from './company.ts';

export const FAILING_MODEL = 'simulated-preview';

/** Resolves after the workload's first request completes. */
export async function startWorkload(cluster: Cluster, workload: Workload, signal: AbortSignal): Promise<PodSidecar> {
  const sidecar = await startInjectedSidecar(cluster, await createDeployment(cluster, workload));
  const sendRequest = async (): Promise<void> => {
    const model = Math.random() < (workload.failureRate ?? 0) ? FAILING_MODEL : workload.model;
    // The simulator counts four bytes as a token.
    const content = 'word'.repeat(workload.promptTokens * (0.5 + Math.random()));
    await (await sidecar.postChat({ model, messages: [{ role: 'user', content }] }, {}, signal)).arrayBuffer();
  };
  const runRequestLoop = async (): Promise<void> => {
    while (!signal.aborted) {
      const pauseMs = (60_000 / workload.requestsPerMinute) * (0.5 + Math.random());
      await sleep(pauseMs, undefined, { signal })
        .then(sendRequest)
        .catch(
          (error) => signal.aborted || console.error(`request from ${workload.name} to its sidecar failed: ${error}`),
        );
    }
  };
  await sendRequest();
  void runRequestLoop();
  return sidecar;
}

async function createDeployment(cluster: Cluster, { organization, name }: Workload): Promise<AdmittedPod> {
  const namespacePath = `/api/v1/namespaces/${organization}`;
  const labels = { app: name };
  const template = {
    metadata: { labels, annotations: await allocatePortAnnotations() },
    spec: { serviceAccountName: name, containers: [{ name: 'app', image: 'app' }] },
  };
  await cluster.api.create(`${namespacePath}/serviceaccounts`, { metadata: { name } });
  await cluster.api.create(`/apis/apps/v1/namespaces/${organization}/deployments`, {
    metadata: { name },
    spec: { selector: { matchLabels: labels }, template },
  });
  let pod: AdmittedPod;
  await cluster.operators.running[0].waitUntilReady(async () => {
    [pod] = (await cluster.api.get(`${namespacePath}/pods?labelSelector=app%3D${name}`)).items;
    return pod;
  });
  return pod;
}
