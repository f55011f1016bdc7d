/** Runs the chart's operator Deployment as local processes, behind a TCP load balancer in place of its Service. */

import { once } from 'node:events';
import { type AddressInfo, connect, createServer } from 'node:net';
import { join } from 'node:path';
import { pipeline } from 'node:stream';
import { fileURLToPath } from 'node:url';
import { findFreePort } from '../../cli/dev/ports.ts';
import { getSecretValue } from '../../kube/secrets.ts';
import type { ControlPlane } from './cluster-control-plane.ts';
import { type Daemon, startDaemon } from './process.ts';

export const OPERATOR_NAMESPACE = 'bursar-system';
export const BURSAR_CLI: string = fileURLToPath(new URL('../../dist/bursar.js', import.meta.url));

export interface RunningOperator extends Daemon {
  /** The replica's direct URL, which bypasses the load balancer. */
  url: string;
  adminUrl: string;
  getMetrics(): Promise<string>;
}

export interface Operators {
  /** The load balancer's URL. Connections go to the ready replicas in round-robin order. */
  url: string;
  port: number;
  running: RunningOperator[];
  /** Starts a replica from the Deployment's current spec, with `flags` appended. */
  start(flags?: string[]): Promise<RunningOperator>;
  findLeader(): Promise<RunningOperator | undefined>;
  close(): Promise<void>;
}

interface Container {
  args: string[];
  env: { name: string; value?: string; valueFrom?: { secretKeyRef?: { name: string; key: string } } }[];
}

export async function createOperators(
  controlPlane: ControlPlane,
  directory: string,
  nodeFlags: string[] = [],
): Promise<Operators> {
  const running: RunningOperator[] = [];
  const daemons: Daemon[] = [];
  let connectionCount = 0;
  const balancer = createServer({ noDelay: true }, (client) => {
    const replica = running[connectionCount++ % running.length];
    if (!replica) return client.destroy();
    const port = Number(new URL(replica.url).port);
    pipeline(client, connect({ host: '127.0.0.1', port, noDelay: true }), client, () => {});
  });
  await once(balancer.listen(0, '127.0.0.1'), 'listening');
  const { port } = balancer.address() as AddressInfo;

  const start = async (flags: string[] = []): Promise<RunningOperator> => {
    const { args, env } = await readDeployment(controlPlane);
    const [port, adminPort] = await Promise.all([findFreePort(), findFreePort()]);
    const listenFlags = ['--bind-address=127.0.0.1', `--port=${port}`, `--admin-port=${adminPort}`];
    const logPath = join(directory, `operator-${port}.log`);
    const daemon = startDaemon(
      process.execPath,
      [...nodeFlags, BURSAR_CLI, ...args, ...listenFlags, ...flags],
      logPath,
      env,
    );
    daemons.push(daemon);
    const adminUrl = `http://127.0.0.1:${adminPort}`;
    await daemon.waitUntilReady(async () => (await fetch(`${adminUrl}/readyz`)).ok);
    const operator: RunningOperator = {
      ...daemon,
      url: `https://127.0.0.1:${port}`,
      adminUrl,
      getMetrics: async () => (await fetch(`${adminUrl}/metrics`)).text(),
      stop(signal) {
        if (running.includes(operator)) running.splice(running.indexOf(operator), 1);
        return daemon.stop(signal);
      },
    };
    running.push(operator);
    return operator;
  };

  return {
    url: `https://127.0.0.1:${port}`,
    port,
    running,
    start,
    async findLeader() {
      for (const operator of [...running]) {
        if ((await operator.getMetrics()).includes('\nbursar_operator_leader 1')) return operator;
      }
    },
    async close() {
      balancer.close();
      await Promise.all(daemons.map((daemon) => daemon.stop('SIGKILL')));
    },
  };
}

/** Resolves what a kubelet would give the container: arguments, environment and service account token. */
async function readDeployment(controlPlane: ControlPlane): Promise<{ args: string[]; env: NodeJS.ProcessEnv }> {
  const { api } = controlPlane;
  type Deployment = { spec: { template: { spec: { serviceAccountName: string; containers: [Container] } } } };
  const deployment = await api.get<Deployment>(`/apis/apps/v1/namespaces/${OPERATOR_NAMESPACE}/deployments/bursar`);
  const { serviceAccountName, containers } = deployment.spec.template.spec;
  const namespacePath = `/api/v1/namespaces/${OPERATOR_NAMESPACE}`;
  const { status } = await api.create<{ status: { token: string } }>(
    `${namespacePath}/serviceaccounts/${serviceAccountName}/token`,
    {
      spec: { expirationSeconds: 30 * 86_400 },
    },
  );
  const env: NodeJS.ProcessEnv = {
    KUBECONFIG: controlPlane.getKubeconfig(`operator-${crypto.randomUUID()}`, status.token),
  };
  for (const { name, value, valueFrom } of containers[0].env) {
    const reference = valueFrom?.secretKeyRef;
    env[name] = reference
      ? getSecretValue(await api.get(`${namespacePath}/secrets/${reference.name}`), reference.key)
      : value;
  }
  return { args: containers[0].args, env };
}
