/** Bursar installed from its chart on a real control plane. There is no kubelet, so pods are admitted but never run. */

import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { getSecretValue } from '../../kube/secrets.ts';
import { type ControlPlane, type ControlPlaneOptions, startControlPlane } from './cluster-control-plane.ts';
import { createOperators, OPERATOR_NAMESPACE, type Operators } from './cluster-operators.ts';
import { type ProcessResult, requireSuccess, runProcess } from './process.ts';
import { findProgram } from './programs.ts';
import { startRedis, type TestRedis } from './redis.ts';

export const CHART_DIRECTORY: string = fileURLToPath(new URL('../../charts/bursar', import.meta.url));

export interface ClusterOptions extends ControlPlaneOptions {
  /** Helm values, which override those of the harness. */
  values?: object;
  /** Operator replicas to start. Default: 1. With 0, the Deployment must run on a real node. */
  replicas?: number;
  operatorNodeFlags?: string[];
  /** The directory for logs and state, which is kept after `stop`. Default: a temporary directory. */
  directory?: string;
}

export interface KubectlOptions {
  /** The user to run as. Default: admin. */
  as?: string;
  input?: string;
}

export interface Cluster extends ControlPlane {
  directory: string;
  redis: TestRedis;
  operators: Operators;
  /** The CA certificate, in PEM, that signs the operators' serving certificate. */
  operatorCa: string;
  /** Resolves with stdout, and rejects with stderr. */
  kubectl(args: string[], options?: KubectlOptions): Promise<string>;
  tryKubectl(args: string[], options?: KubectlOptions): Promise<ProcessResult>;
  /** `kubectl apply` of YAML, or of objects. */
  apply(manifests: string | object | object[], options?: KubectlOptions): Promise<string>;
  /** Resolves once pods can be created in the namespace. */
  createNamespace(name: string, labels?: Record<string, string>): Promise<void>;
  helm(args: string[]): Promise<ProcessResult>;
  /** `helm upgrade --install`, with `values` overriding those that the cluster started with. */
  installChart(values?: object): Promise<void>;
}

export async function startCluster(options: ClusterOptions = {}): Promise<Cluster> {
  const directory = options.directory ?? mkdtempSync(join(tmpdir(), 'bursar-cluster-'));
  mkdirSync(directory, { recursive: true });
  const cleanups: (() => unknown)[] = options.directory
    ? []
    : [() => rmSync(directory, { recursive: true, force: true })];
  const stop = async (): Promise<void> => {
    for (const cleanup of cleanups.splice(0).reverse()) await cleanup();
  };

  try {
    const redis = await startRedis();
    cleanups.push(redis.stop);
    const controlPlane = await startControlPlane(directory, options);
    cleanups.push(controlPlane.stop);
    const operators = await createOperators(controlPlane, directory, options.operatorNodeFlags);
    cleanups.push(operators.close);
    const tools = await createClientTools(controlPlane, directory);

    const harnessValues = {
      operator: { servicePort: operators.port, leaseSeconds: 4 },
      redis: { external: { url: redis.url } },
    };
    const installChart = async (values: object = {}): Promise<void> => {
      const valuesFlags = [harnessValues, options.values ?? {}, values].map((layer, index) => {
        writeFileSync(join(directory, `values-${index}.json`), JSON.stringify(layer));
        return `--values=${join(directory, `values-${index}.json`)}`;
      });
      const release = ['bursar', CHART_DIRECTORY, '--namespace', OPERATOR_NAMESPACE, '--create-namespace'];
      requireSuccess(await tools.helm(['upgrade', '--install', ...release, ...valuesFlags]));
    };
    await installChart();
    // The controller manager starts after the CRDs exist, or it would take 20 s to discover them.
    const [, operatorCa] = await Promise.all([
      controlPlane.startControllerManager(),
      options.replicas === 0 ? '' : startOperators(controlPlane, operators, options.replicas ?? 1),
    ]);

    return {
      ...controlPlane,
      ...tools,
      directory,
      redis,
      operators,
      operatorCa,
      installChart,
      async createNamespace(name, labels = {}) {
        await controlPlane.api.create('/api/v1/namespaces', { metadata: { name, labels } });
        // The controller manager also creates this ServiceAccount, but asynchronously.
        const account = { metadata: { name: 'default' } };
        await controlPlane.api.create(`/api/v1/namespaces/${name}/serviceaccounts`, account).catch((error) => {
          if (error.status !== 409) throw error;
        });
      },
      stop,
    };
  } catch (error) {
    await stop();
    throw error;
  }
}

/** Resolves with the operators' CA certificate once the webhooks respond and a replica is the leader. */
async function startOperators(controlPlane: ControlPlane, operators: Operators, replicas: number): Promise<string> {
  // With no pod network, the API server reaches the webhooks by this alias for the load balancer.
  const alias = { spec: { type: 'ExternalName', externalName: 'localhost' } };
  const namespacePath = `/api/v1/namespaces/${OPERATOR_NAMESPACE}`;
  await controlPlane.api.request('PATCH', `${namespacePath}/services/bursar`, alias, 'application/merge-patch+json');
  const [first] = await Promise.all(Array.from({ length: replicas }, () => operators.start()));
  await first?.waitUntilReady(() => probeWebhooks(controlPlane));
  await first?.waitUntilReady(() => operators.findLeader());
  return getSecretValue(await controlPlane.api.get(`${namespacePath}/secrets/bursar-ca`), 'tls.crt') as string;
}

type ClientTools = Pick<Cluster, 'kubectl' | 'tryKubectl' | 'apply' | 'helm'>;

async function createClientTools(controlPlane: ControlPlane, directory: string): Promise<ClientTools> {
  const [kubectlPath, helmPath] = await Promise.all([findProgram('kubectl'), findProgram('helm')]);
  const buildEnv = (user: string): NodeJS.ProcessEnv => ({
    HOME: directory,
    KUBECONFIG: controlPlane.getKubeconfig(user),
  });
  const tryKubectl: Cluster['tryKubectl'] = (args, { as: user = 'admin', input } = {}) =>
    runProcess(kubectlPath, args, buildEnv(user), input);
  const kubectl: Cluster['kubectl'] = async (args, options) => requireSuccess(await tryKubectl(args, options));
  return {
    tryKubectl,
    kubectl,
    apply(manifests, options) {
      const documents = [manifests].flat().map((item) => (typeof item === 'string' ? item : JSON.stringify(item)));
      // A leading separator makes kubectl read JSON documents as YAML too.
      return kubectl(['apply', '-f', '-'], { ...options, input: `---\n${documents.join('\n---\n')}` });
    },
    helm: (args) => runProcess(helmPath, args, buildEnv('admin')),
  };
}

/** Sends a dry run through both webhook configurations. Rejects until the API server has their caBundles. */
async function probeWebhooks({ api }: ControlPlane): Promise<boolean> {
  await api.create('/apis/bursar.dev/v1alpha1/namespaces/default/ratelimits?dryRun=All', {
    apiVersion: 'bursar.dev/v1alpha1',
    kind: 'RateLimit',
    metadata: { name: 'probe' },
    spec: { requests: { limit: 1, per: 'day' } },
  });
  await api.create('/api/v1/namespaces/default/pods?dryRun=All', {
    metadata: { name: 'probe', labels: { 'bursar.dev/inject': 'enabled' } },
    spec: { containers: [{ name: 'app', image: 'app' }] },
  });
  return true;
}
