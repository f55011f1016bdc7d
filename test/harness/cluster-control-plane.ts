/** A real etcd, API server and controller manager on loopback. */

import { generateKeyPairSync, randomBytes } from 'node:crypto';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { KubeConfig } from '@kubernetes/client-node';
import { findFreePort } from '../../cli/dev/ports.ts';
import { KubeClient } from '../../kube/client.ts';
import { createAuthority, issueCertificate } from '../../operator/services/tls/authority.ts';
import { type Daemon, startDaemon } from './process.ts';
import { findProgram, type ProgramName } from './programs.ts';

export interface ControlPlaneOptions {
  /** Identities besides `admin`, each with its groups. They have no permissions until a test binds a role. */
  users?: Record<string, string[]>;
  /** Additional flags for kube-apiserver. */
  apiServerFlags?: string[];
}

export interface ControlPlane {
  url: string;
  /** The admin's client. */
  api: KubeClient;
  getToken(user: string): string;
  /** Returns the path of a kubeconfig for one of `users`, or for any user name if `token` is given. */
  getKubeconfig(user: string, token?: string): string;
  startApiServer(): Promise<void>;
  killApiServer(): Promise<void>;
  startControllerManager(): Promise<void>;
  stop(): Promise<void>;
}

export async function startControlPlane(directory: string, options: ControlPlaneOptions): Promise<ControlPlane> {
  const writePrivateFile = (name: string, text: string): string => {
    writeFileSync(join(directory, name), text, { mode: 0o600 });
    return join(directory, name);
  };
  const daemons: Daemon[] = [];
  const startComponent = async (name: ProgramName, flags: string[]): Promise<Daemon> => {
    const daemon = startDaemon(await findProgram(name), flags, join(directory, `${name}.log`));
    daemons.push(daemon);
    return daemon;
  };

  const authority = await createAuthority();
  const servingCertificate = await issueCertificate(authority, ['127.0.0.1', 'localhost', '10.96.0.1']);
  const signingKey = generateKeyPairSync('ec', { namedCurve: 'P-256' }).privateKey;
  const signingKeyPath = writePrivateFile('signing.key', signingKey.export({ format: 'pem', type: 'sec1' }).toString());
  const caPath = writePrivateFile('ca.crt', authority.cert);
  const users = Object.entries({ admin: ['system:masters'], ...options.users });
  const tokens = new Map(users.map(([user]) => [user, randomBytes(16).toString('hex')]));
  const tokenLines = users.map(
    ([user, groups]) => `${tokens.get(user)},${user},${user}${groups.length > 0 ? `,"${groups}"` : ''}\n`,
  );
  const [etcdPort, peerPort, port] = await Promise.all([findFreePort(), findFreePort(), findFreePort()]);
  const [etcdUrl, peerUrl, url] = [
    `http://127.0.0.1:${etcdPort}`,
    `http://127.0.0.1:${peerPort}`,
    `https://127.0.0.1:${port}`,
  ];

  const getToken = (user: string): string => {
    const token = tokens.get(user);
    if (!token) throw new Error(`the cluster has no user "${user}"; add it to the users option`);
    return token;
  };
  const kubeconfigs = new Map<string, string>();
  const getKubeconfig = (user: string, token?: string): string => {
    const cachedPath = kubeconfigs.get(user);
    if (cachedPath && !token) return cachedPath;
    const config = new KubeConfig();
    const cluster = { name: 'bursar', server: url, caData: btoa(authority.cert), skipTLSVerify: false };
    config.loadFromClusterAndUser(cluster, { name: user, token: token ?? getToken(user) });
    const path = writePrivateFile(`${encodeURIComponent(user)}.kubeconfig`, config.exportConfig());
    kubeconfigs.set(user, path);
    return path;
  };
  const adminConfig = new KubeConfig();
  adminConfig.loadFromFile(getKubeconfig('admin'));
  const api = new KubeClient(adminConfig);

  const apiServerFlags = [
    `--etcd-servers=${etcdUrl}`,
    '--bind-address=127.0.0.1',
    '--advertise-address=127.0.0.1',
    `--secure-port=${port}`,
    '--endpoint-reconciler-type=none',
    '--service-cluster-ip-range=10.96.0.0/24',
    `--tls-cert-file=${writePrivateFile('apiserver.crt', servingCertificate.cert)}`,
    `--tls-private-key-file=${writePrivateFile('apiserver.key', servingCertificate.key)}`,
    `--token-auth-file=${writePrivateFile('tokens.csv', tokenLines.join(''))}`,
    '--authorization-mode=RBAC',
    `--service-account-issuer=${url}`,
    `--service-account-key-file=${signingKeyPath}`,
    `--service-account-signing-key-file=${signingKeyPath}`,
    '--kubelet-preferred-address-types=Hostname',
    '--shutdown-watch-termination-grace-period=1s',
    ...(options.apiServerFlags ?? []),
  ];
  let apiServer: Daemon;
  const startApiServer = async (): Promise<void> => {
    apiServer = await startComponent('kube-apiserver', apiServerFlags);
    await apiServer.waitUntilReady(() => api.get('/readyz'));
  };

  const stop = async (): Promise<void> => {
    await Promise.all(daemons.map((daemon) => daemon.stop('SIGKILL')));
  };
  try {
    const etcd = await startComponent('etcd', [
      `--data-dir=${join(directory, 'etcd')}`,
      `--listen-client-urls=${etcdUrl}`,
      `--advertise-client-urls=${etcdUrl}`,
      `--listen-peer-urls=${peerUrl}`,
      `--initial-advertise-peer-urls=${peerUrl}`,
      `--initial-cluster=default=${peerUrl}`,
      '--heartbeat-interval=20',
      '--election-timeout=100',
      '--unsafe-no-fsync',
    ]);
    await etcd.waitUntilReady(async () => (await fetch(`${etcdUrl}/health`)).ok);
    await startApiServer();
  } catch (error) {
    await stop();
    throw error;
  }

  return {
    url,
    api,
    getToken,
    getKubeconfig,
    startApiServer,
    killApiServer: async () => void (await apiServer.stop('SIGKILL')),
    async startControllerManager() {
      const manager = await startComponent('kube-controller-manager', [
        `--kubeconfig=${getKubeconfig('admin')}`,
        '--secure-port=0',
        '--leader-elect=false',
        '--kube-api-qps=500',
        '--kube-api-burst=500',
        `--service-account-private-key-file=${signingKeyPath}`,
        `--root-ca-file=${caPath}`,
        `--flex-volume-plugin-dir=${join(directory, 'flex')}`,
      ]);
      await manager.waitUntilReady(() => api.find('/api/v1/namespaces/default/serviceaccounts/default'));
    },
    stop,
  };
}
