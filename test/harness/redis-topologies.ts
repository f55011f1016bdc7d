/** Production-like Redis deployments on loopback: TLS, Sentinel and Cluster. */

import { waitUntil } from './poll.ts';
import 'reflect-metadata';
import { KeyObject } from 'node:crypto';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import * as x509 from '@peculiar/x509';
import { Redis } from 'ioredis';
import { findFreePort } from '../../cli/dev/ports.ts';
import { startDaemon } from './process.ts';
import { findProgram } from './programs.ts';
import { type LocalRedisOptions, startLocalRedis } from './redis.ts';

export const ADMIN_PASSWORD = 'made-up-admin-password';
export const SENTINEL_PASSWORD = 'made-up-sentinel-password';
export const MASTER_NAME = 'ledger';

export type RedisServer = Awaited<ReturnType<Topology['startServer']>>;

/** Owns the processes and files of one Redis deployment. Every server requires a password. */
export class Topology {
  readonly directory = mkdtempSync(join(tmpdir(), 'bursar-topology-'));
  readonly #cleanups: (() => unknown)[] = [];
  ca: string | undefined;

  /** Servers started after this call accept only TLS. */
  async enableTls() {
    // Self-signed and without key usage restrictions, because cluster nodes are also each other's TLS clients.
    const keys = await crypto.subtle.generateKey({ name: 'ECDSA', namedCurve: 'P-256' }, true, ['sign', 'verify']);
    const hosts = new x509.SubjectAlternativeNameExtension([
      { type: 'ip', value: '127.0.0.1' },
      { type: 'dns', value: 'localhost' },
    ]);
    const signingAlgorithm = { name: 'ECDSA', hash: 'SHA-256' };
    const certificate = await x509.X509CertificateGenerator.createSelfSigned({
      name: 'CN=Redis',
      keys,
      signingAlgorithm,
      extensions: [hosts],
    });
    this.ca = certificate.toString('pem');
    writeFileSync(join(this.directory, 'ca'), this.ca);
    writeFileSync(
      join(this.directory, 'key'),
      KeyObject.from(keys.privateKey).export({ format: 'pem', type: 'pkcs8' }),
    );
  }

  async startServer(options: LocalRedisOptions = {}) {
    const port = options.port ?? (await findFreePort());
    const settings = {
      requirepass: ADMIN_PASSWORD,
      masterauth: ADMIN_PASSWORD,
      'repl-diskless-sync-delay': 0,
      ...this.#getTlsSettings(port),
    };
    const args = Object.entries(settings).flatMap(([name, value]) => [`--${name}`, String(value)]);
    const server = await startLocalRedis({ ...options, port, args: [...args, ...(options.args ?? [])] });
    const kill = () => {
      process.kill(server.pid, 'SIGKILL');
      return server.stop();
    };
    this.#cleanups.push(server.stop);
    return { ...server, kill, admin: this.#createClient(port, ADMIN_PASSWORD) };
  }

  /** Starts a master, a replica and one sentinel with a quorum of 1. */
  async startSentinel(downAfterMs: number, getServerOptions: (index: number) => LocalRedisOptions = () => ({})) {
    const master = await this.startServer(getServerOptions(0));
    const replica = await this.startServer({
      ...getServerOptions(1),
      args: ['--replicaof', '127.0.0.1', String(master.port), ...(getServerOptions(1).args ?? [])],
    });
    await waitUntil(() => isReplicating(replica));
    const port = await findFreePort();
    const lines = [
      ...Object.entries({ bind: '127.0.0.1', port, requirepass: SENTINEL_PASSWORD, ...this.#getTlsSettings(port) }).map(
        (pair) => pair.join(' '),
      ),
      `sentinel monitor ${MASTER_NAME} 127.0.0.1 ${master.port} 1`,
      `sentinel auth-pass ${MASTER_NAME} ${ADMIN_PASSWORD}`,
      `sentinel down-after-milliseconds ${MASTER_NAME} ${downAfterMs}`,
      `sentinel failover-timeout ${MASTER_NAME} 3000`,
    ];
    const file = join(this.directory, 'sentinel.conf');
    writeFileSync(file, lines.join('\n'));
    const daemon = startDaemon(await findProgram('redis-server'), [file, '--sentinel'], `${file}.log`);
    this.#cleanups.push(() => daemon.stop('SIGKILL'));
    const admin = this.#createClient(port, SENTINEL_PASSWORD);
    await waitUntil(async () => (await admin.call('SENTINEL', 'REPLICAS', MASTER_NAME))[0].includes('ok'));
    const url = `${this.#scheme}+sentinel://:${ADMIN_PASSWORD}@127.0.0.1:${port}/${MASTER_NAME}?sentinelPassword=${SENTINEL_PASSWORD}`;
    const getMasterPort = async () => Number((await admin.call('SENTINEL', 'GET-MASTER-ADDR-BY-NAME', MASTER_NAME))[1]);
    return { url, port, master, replica, admin, getMasterPort };
  }

  /** Starts three masters and a replica of the first, which owns all slots except 0 and 1. */
  async startCluster() {
    const nodes = [];
    for (let index = 0; index < 4; index++) {
      const busPort = await findFreePort();
      const args = ['--cluster-enabled', 'yes', '--cluster-port', String(busPort), '--cluster-node-timeout', '1500'];
      const node = await this.startServer({ args: [...args, '--cluster-replica-validity-factor', '0'] });
      await node.admin.cluster('SET-CONFIG-EPOCH', index + 1);
      nodes.push({ ...node, busPort, id: await node.admin.cluster('MYID') });
    }
    const [first, second, third, replica] = nodes;
    await first.admin.call('CLUSTER', 'ADDSLOTSRANGE', 2, 16_383);
    await second.admin.cluster('ADDSLOTS', 0);
    await third.admin.cluster('ADDSLOTS', 1);
    for (const [index, node] of nodes.entries()) {
      for (const peer of nodes.slice(0, index))
        await node.admin.call('CLUSTER', 'MEET', '127.0.0.1', peer.port, peer.busPort);
    }
    await waitUntil(() => replica.admin.cluster('REPLICATE', first.id));
    await waitUntil(() => isReplicating(replica));
    for (const { admin } of nodes) {
      await waitUntil(
        async () => (await admin.cluster('INFO')).includes('state:ok') && /slave/.test(await admin.cluster('NODES')),
      );
    }
    const url = `${this.#scheme}+cluster://:${ADMIN_PASSWORD}@127.0.0.1:${first.port},127.0.0.1:${third.port}`;
    return { url, nodes };
  }

  async stop() {
    for (const stop of this.#cleanups.splice(0).reverse()) await stop();
    rmSync(this.directory, { recursive: true, force: true });
  }

  get #scheme() {
    return this.ca ? 'rediss' : 'redis';
  }

  #createClient(port: number, password: string) {
    const tls = this.ca ? { ca: this.ca } : undefined;
    const client = new Redis({
      host: '127.0.0.1',
      port,
      password,
      tls,
      retryStrategy: () => 50,
      commandTimeout: 10_000,
    });
    this.#cleanups.push(() => client.disconnect());
    return client.on('error', () => {});
  }

  #getTlsSettings(port: number) {
    if (!this.ca) return {};
    const [ca, key] = ['ca', 'key'].map((name) => join(this.directory, name));
    const files = { 'tls-ca-cert-file': ca, 'tls-cert-file': ca, 'tls-key-file': key };
    return {
      port: 0,
      'tls-port': port,
      ...files,
      'tls-auth-clients': 'no',
      'tls-replication': 'yes',
      'tls-cluster': 'yes',
    };
  }
}

export async function isReplicating({ admin }: { admin: Redis }) {
  return (await admin.info('replication')).includes('master_link_status:up');
}
