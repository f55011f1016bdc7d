/** `npm run cluster`: a local control plane with Bursar installed, until Ctrl-C. `--demo` adds simulated traffic. */

import { copyFileSync, existsSync, mkdirSync, readFileSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { resolve } from 'node:path';
import { parseArgs } from 'node:util';
import { DEMO_USERS, startDemo } from '../demo/demo.ts';
import { startCluster } from './cluster.ts';
import { findProgram } from './programs.ts';

const isDemo = parseFlags().demo;
const directory = resolve('.bursar/cluster');
const kubeconfig = `${directory}/kubeconfig`;
const pidFile = `${directory}/pid`;

function parseFlags(): { demo?: boolean } {
  try {
    return parseArgs({ options: { demo: { type: 'boolean' } } }).values;
  } catch (error) {
    console.error(`${(error as Error).message}. The only option is --demo.`);
    process.exit(1);
  }
}

function isRunning(): boolean {
  try {
    return existsSync(pidFile) && process.kill(Number(readFileSync(pidFile, 'utf8')), 0);
  } catch {
    return false;
  }
}

if (isRunning()) {
  console.error(`A cluster is already running from this directory. Stop it first, or if it is not, delete ${pidFile}`);
  process.exit(1);
}
rmSync(directory, { recursive: true, force: true });
mkdirSync(directory, { recursive: true });
writeFileSync(pidFile, String(process.pid));

let stop = async (): Promise<void> => {};
for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP']) process.on(signal, () => stop().then(() => process.exit(0)));
process.once('exit', () => {
  for (const path of [kubeconfig, pidFile]) rmSync(path, { force: true });
});

console.log('Starting etcd, the API server, the controller manager, Redis and two operators');
const cluster = await startCluster({ directory, replicas: 2, users: isDemo ? DEMO_USERS : {} });
stop = cluster.stop;

if (isDemo) console.log('Adding organizations, their sidecars and simulated traffic');
const demo = isDemo ? await startDemo(cluster) : undefined;
stop = () => Promise.resolve(demo?.stop()).then(cluster.stop);

// Scripts wait for this file, so it is written atomically.
copyFileSync(cluster.getKubeconfig('admin'), `${kubeconfig}.new`);
renameSync(`${kubeconfig}.new`, kubeconfig);
console.log(`
Ready. Ctrl-C stops everything.

  export KUBECONFIG=${kubeconfig}
  ${await findProgram('kubectl')} get bursar -A

Operator  ${cluster.operators.url}
Metrics   ${cluster.operators.running.map(({ adminUrl }) => `${adminUrl}/metrics`).join(' ')}
Redis     ${cluster.redis.url}
Logs      ${directory}`);
if (demo) console.log(demo.instructions);
