import 'reflect-metadata';
import { KeyObject } from 'node:crypto';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import * as x509 from '@peculiar/x509';
import { Redis } from 'ioredis';
import { Agent, request } from 'undici';
import { afterAll, beforeAll, expect } from 'vitest';
import { buildResourcePath } from '../../kube/objects.ts';
import { type Cluster, startCluster } from '../harness/cluster.ts';
import { buildResource } from '../harness/cluster-objects.ts';
import { type PodSidecar, startPodSidecar } from '../harness/cluster-sidecar.ts';
import { BURSAR_COMMAND, runCommand } from '../harness/command.ts';
import { waitUntil } from '../harness/poll.ts';
import { createErrorHandler, type FakeProvider, sendChatResponse, startProvider } from '../harness/provider.ts';
import { PRICE } from '../harness/resources.ts';

export let cluster: Cluster;
export let redis: Redis;
/** A client certificate for the user `on-call`, who has read access to every namespace. */
export let certificate: { cert: string; key: string };
let upstream: FakeProvider;
let dispatcher: Agent;
const sidecars: PodSidecar[] = [];
let directory: string;

/** The upstream name of the Model `unsafe`: a spreadsheet formula and a terminal escape sequence. */
const UNSAFE_MODEL_NAME = '=HYPERLINK("x"),\u001b[2J';

/** Starts a cluster for the current test file. A request to `smart` costs $0.0005, and one to `broken` fails. */
export function useSpendCluster() {
  beforeAll(async () => {
    directory = mkdtempSync(join(tmpdir(), 'bursar-spend-'));
    upstream = await startProvider((response, received) =>
      (received.json.model === 'broken' ? createErrorHandler(500) : sendChatResponse)(response, received),
    );
    certificate = await createSelfSignedCertificate('on-call');
    writeFileSync(join(directory, 'clients.crt'), certificate.cert);
    cluster = await startCluster({
      replicas: 2,
      users: { member: [], 'unauthorized-user': [], approver: [] },
      apiServerFlags: [`--client-ca-file=${join(directory, 'clients.crt')}`],
    });
    redis = new Redis(cluster.redis.url).on('error', () => {});
    dispatcher = new Agent({ connect: { ca: cluster.operatorCa } });
    await createResource('Provider', 'main', { type: 'openai', baseUrl: `${upstream.origin}/v1` });
    for (const [name, model] of Object.entries({
      smart: 'upstream-model',
      broken: 'broken',
      unsafe: UNSAFE_MODEL_NAME,
    })) {
      await createResource('Model', name, { endpoints: [{ provider: 'main', model, price: PRICE }] });
    }
    await bindViewer('on-call');
  });
  afterAll(async () => {
    await Promise.all(sidecars.map((sidecar) => sidecar.stop('SIGKILL')));
    redis?.disconnect();
    await cluster?.stop();
    await upstream?.stop();
    rmSync(directory, { recursive: true });
  });
}

async function createSelfSignedCertificate(name: string) {
  const algorithm = { name: 'ECDSA', namedCurve: 'P-256', hash: 'SHA-256' };
  const keys = await crypto.subtle.generateKey(algorithm, true, ['sign', 'verify']);
  const cert = await x509.X509CertificateGenerator.createSelfSigned({
    name: `CN=${name}`,
    keys,
    signingAlgorithm: algorithm,
  });
  return { cert: cert.toString('pem'), key: KeyObject.from(keys.privateKey).export({ format: 'pem', type: 'pkcs8' }) };
}

/** `qualifiedName` is NAME or NAMESPACE/NAME. */
function buildPath(kind, qualifiedName: string) {
  const [name, namespace] = qualifiedName.split('/').reverse();
  return buildResourcePath(kind, { name, namespace });
}

export const createResource = (kind, qualifiedName: string, spec: object) =>
  cluster.api.create(buildPath(kind, qualifiedName.replace(/[^/]+$/, '')), buildResource(kind, qualifiedName, spec));
export const patchSpec = (kind, qualifiedName: string, spec: object) =>
  cluster.api.request('PATCH', buildPath(kind, qualifiedName), { spec }, 'application/merge-patch+json');
export const deleteResource = (kind, qualifiedName: string) =>
  cluster.api.request('DELETE', buildPath(kind, qualifiedName));
export const getStatus = async (kind, qualifiedName: string) =>
  (await cluster.api.get(buildPath(kind, qualifiedName))).status;

export const patchNamespaceLabels = (namespace: string, labels: object) =>
  cluster.api.request(
    'PATCH',
    `/api/v1/namespaces/${namespace}`,
    { metadata: { labels } },
    'application/merge-patch+json',
  );

/** Empties and finalizes the namespace directly, because the namespace controller first waits five seconds. */
export async function deleteNamespace(name: string) {
  const path = `/api/v1/namespaces/${name}`;
  await cluster.api.request('DELETE', `${path}/pods`);
  await deleteResource('Wallet', `${name}/wallet`);
  await cluster.api.request('DELETE', path);
  await waitUntil(async () => {
    const namespace = await cluster.api.find(path);
    if (namespace) await cluster.api.replace(`${path}/finalize`, { ...namespace, spec: { finalizers: [] } });
    expect(await cluster.api.find(path)).toBeUndefined();
  });
}

/** Binds the ClusterRole bursar-view to a user, in `namespace` or else cluster-wide. */
export function bindViewer(name: string, namespace?: string) {
  const collection = namespace ? `namespaces/${namespace}/rolebindings` : 'clusterrolebindings';
  return cluster.api.create(`/apis/rbac.authorization.k8s.io/v1/${collection}`, {
    metadata: { generateName: 'viewer-' },
    roleRef: { apiGroup: 'rbac.authorization.k8s.io', kind: 'ClusterRole', name: 'bursar-view' },
    subjects: [{ kind: 'User', name }],
  });
}

/** Creates a namespace with a Wallet of $100 and the pod `app`, whose sidecar runs until the test file ends. */
export async function createOrganization(name: string, labels: Record<string, string> = {}) {
  await cluster.createNamespace(name, labels);
  await createResource('Wallet', `${name}/wallet`, { credits: [{ id: 'first', amount: 100 }] });
  const sidecar = await startPodSidecar(cluster, name, 'app');
  sidecars.push(sidecar);
  await waitUntil(async () => expect((await sidecar.getLimits()).wallet.balance).toBe('100'));
  return sidecar;
}

/** `identity` is a user name, or the path of a kubeconfig. */
export function runBursar(identity: string, commandLine: string) {
  const kubeconfig = identity.startsWith('/') ? identity : cluster.getKubeconfig(identity);
  return runCommand([...BURSAR_COMMAND, ...commandLine.split(' '), '--kubeconfig', kubeconfig]);
}

export async function callApi(user: string, path: string) {
  const headers = { authorization: `Bearer ${cluster.getToken(user)}` };
  const { statusCode: status, body } = await request(cluster.operators.url + path, { dispatcher, headers });
  return { status, body: await body.json() };
}
