/** Runs three sidecar processes on a Redis under Sentinel, and defines the faults to inject. */

import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { findFreePort } from '../../cli/dev/ports.ts';
import { BURSAR_CLI } from '../harness/cluster-operators.ts';
import { waitUntil } from '../harness/poll.ts';
import { type Daemon, startDaemon } from '../harness/process.ts';
import { isReplicating, MASTER_NAME, type Topology } from '../harness/redis-topologies.ts';
import type { Manifest } from '../harness/resources.ts';

const DOWN_AFTER_MS = 2500;

export async function startSystem(topology: Topology, manifests: Manifest[]) {
  const config = join(topology.directory, 'bursar.yaml');
  writeFileSync(config, manifests.map((manifest) => `---\n${JSON.stringify(manifest)}\n`).join(''));
  const getStorageOptions = (index: number) => ({ dataDir: join(topology.directory, `data-${index}`) });
  const sentinel = await topology.startSentinel(DOWN_AFTER_MS, getStorageOptions);
  const servers = [sentinel.master, sentinel.replica];
  const sidecars: (Daemon & { name: string; adminPort: number })[] = [];
  const ports: number[] = [];
  /** The time at which each sidecar was killed, by name. */
  const killedAtMs = new Map<string, number>();
  const failoversAtMs: number[] = [];
  let processCount = 0;

  async function startSidecar(index: number) {
    const [name, port, adminPort] = [`sidecar-${processCount++}`, await findFreePort(), await findFreePort()];
    const flags = ['sidecar', `--config=${config}`, `--port=${port}`, `--admin-port=${adminPort}`];
    const env = { PROVIDER_KEY: name, BURSAR_REDIS_URL: sentinel.url };
    const daemon = startDaemon(process.execPath, [BURSAR_CLI, ...flags], join(topology.directory, `${name}.log`), env);
    sidecars[index] = { ...daemon, name, adminPort };
    await daemon.waitUntilReady(() => fetch(`http://127.0.0.1:${adminPort}/healthz`));
    ports[index] = port;
  }

  async function getMasterIndex() {
    const port = await sentinel.getMasterPort();
    return servers.findIndex((server) => server.port === port);
  }

  async function restartServer(index: number) {
    const master = await sentinel.getMasterPort();
    const { port } = servers[index];
    const args = master === port ? [] : ['--replicaof', '127.0.0.1', String(master)];
    await waitUntil(async () => {
      servers[index] = await topology.startServer({ ...getStorageOptions(index), port, args });
      return true;
    });
  }

  /** Waits until Redis has a master and a replica, and the master has confirmed every sidecar's pending charges. */
  async function waitForRecovery() {
    await waitUntil(async () => {
      const master = await getMasterIndex();
      const [role] = await servers[master].admin.role();
      return role === 'master' && isReplicating(servers[1 - master]);
    });
    for (const { adminPort } of sidecars) {
      await waitUntil(async () =>
        (await (await fetch(`http://127.0.0.1:${adminPort}/metrics`)).text()).includes('\nbursar_ledger_up 1'),
      );
    }
  }

  /** Each fault takes a number in [0, 1), which selects its target or its duration. */
  const faults = {
    async 'sidecar killed'(random: number) {
      const index = Math.floor(random * sidecars.length);
      await sidecars[index].stop('SIGKILL');
      killedAtMs.set(sidecars[index].name, Date.now());
      await startSidecar(index);
    },
    /** A long freeze triggers a failover, after which the old master resumes and briefly still acts as master. */
    async 'Redis frozen'(random: number) {
      const { pid } = servers[await getMasterIndex()];
      const frozenMs = 900 + random ** 2 * 6000;
      if (frozenMs > DOWN_AFTER_MS / 2) failoversAtMs.push(Date.now());
      process.kill(pid, 'SIGSTOP');
      await sleep(frozenMs);
      process.kill(pid, 'SIGCONT');
    },
    async 'Redis restarted'() {
      const index = await getMasterIndex();
      await servers[index].kill();
      await restartServer(index);
    },
    /** The replica is disconnected first, so that the failover loses writes that the master has confirmed. */
    async 'Redis failed over'(random: number) {
      const index = await getMasterIndex();
      const [master, replica] = [servers[index], servers[1 - index]];
      await waitUntil(async () =>
        (await sentinel.admin.call('SENTINEL', 'REPLICAS', MASTER_NAME)).flat().includes('slave'),
      );
      const [, password] = await replica.admin.config('GET', 'masterauth');
      await replica.admin.config('SET', 'masterauth', 'wrong');
      await master.admin.client('KILL', 'TYPE', 'replica');
      await sleep(random * 500);
      await master.kill();
      failoversAtMs.push(Date.now());
      await replica.admin.config('SET', 'masterauth', password);
      await waitUntil(async () => (await getMasterIndex()) !== index);
      await restartServer(index);
    },
  };

  const stop = () => Promise.all(sidecars.map((sidecar) => sidecar.stop('SIGKILL')));
  await Promise.all([0, 1, 2].map(startSidecar)).catch((error) => stop().then(() => Promise.reject(error)));
  const getMasterClient = async () => servers[await getMasterIndex()].admin;
  return { ports, faults, waitForRecovery, killedAtMs, failoversAtMs, getMasterClient, stop };
}

export type System = Awaited<ReturnType<typeof startSystem>>;
