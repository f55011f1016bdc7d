/** Replaces the kubelet: runs an injected pod's sidecar as a local process, with the pod's own token. */

import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { findFreePort } from '../../cli/dev/ports.ts';
import { type Client, createClient } from './client.ts';
import type { Cluster } from './cluster.ts';
import { type AdmittedPod, createPod, createPodToken, getContainerEnv, type PodOverrides } from './cluster-objects.ts';
import { BURSAR_CLI } from './cluster-operators.ts';
import { type Daemon, startDaemon } from './process.ts';

/** The client authenticates with the API key that was injected into the app container. */
export type PodSidecar = Daemon & Client & { pod: AdmittedPod; tokenFile: string };

/** Creates a pod and resolves once its sidecar's startup probe passes. The caller must stop the sidecar. */
export async function startPodSidecar(
  cluster: Cluster,
  namespace: string,
  name: string,
  labels: Record<string, string> = {},
  cliPath: string = BURSAR_CLI,
): Promise<PodSidecar> {
  const annotations = await allocatePortAnnotations();
  const overrides: PodOverrides = { metadata: { labels: { 'bursar.dev/inject': 'enabled', ...labels }, annotations } };
  return startInjectedSidecar(cluster, await createPod(cluster, namespace, name, overrides), cliPath);
}

/** Each sidecar needs its own ports, because all of them share this host's loopback interface. */
export async function allocatePortAnnotations(): Promise<Record<string, string>> {
  const [port, adminPort] = await Promise.all([findFreePort(), findFreePort()]);
  return { 'bursar.dev/port': String(port), 'bursar.dev/admin-port': String(adminPort) };
}

/** `pod` must have the annotations from `allocatePortAnnotations`. */
export async function startInjectedSidecar(
  cluster: Cluster,
  pod: AdmittedPod,
  cliPath: string = BURSAR_CLI,
): Promise<PodSidecar> {
  const [port, adminPort] = ['port', 'admin-port'].map((name) =>
    Number(pod.metadata.annotations[`bursar.dev/${name}`]),
  );
  const [container] = pod.spec.initContainers ?? [];
  const tokenFile = join(cluster.directory, `${pod.metadata.uid}.token`);
  writeFileSync(tokenFile, await createPodToken(cluster, pod));

  const localFlags = [`--operator=${cluster.operators.url}`, `--token-file=${tokenFile}`, '--admin-host=127.0.0.1'];
  const logPath = join(cluster.directory, `sidecar-${pod.metadata.uid}.log`);
  const daemon = startDaemon(
    process.execPath,
    [cliPath, ...(container?.args ?? []), ...localFlags],
    logPath,
    getContainerEnv(container),
  );
  await daemon.waitUntilReady(async () => (await fetch(`http://127.0.0.1:${adminPort}/healthz`)).ok);
  return {
    ...daemon,
    ...createClient(port, adminPort, getContainerEnv(pod.spec.containers[0]).OPENAI_API_KEY),
    pod,
    tokenFile,
  };
}
