/** Starts the benchmark's processes on fixed cores, and measures their CPU time and memory. */

import { type ChildProcess, execFileSync, spawn } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { mkdirSync, openSync, readdirSync, readFileSync, rmdirSync, writeFileSync } from 'node:fs';
import { connect } from 'node:net';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';

export const ROOT_DIRECTORY = join(import.meta.dirname, '../..');
export const OUTPUT_DIRECTORY = join(ROOT_DIRECTORY, '.bursar/bench');
/** The proxy under test has one core. The load generator, Redis and the provider share the other. */
export const PROXY_CORE = '0';
export const LOAD_CORE = '1';

export interface ServerProcess {
  pid: number;
  port: number;
  stop(): Promise<void>;
}

const runningChildren = new Set<ChildProcess>();
process.on('exit', () => {
  for (const child of runningChildren) child.kill();
});

/** Starts a server that logs to a file, as in a container, and waits until `port` accepts connections. */
export async function startServer(
  name: string,
  core: string,
  port: number,
  command: string[],
  env = {},
): Promise<ServerProcess> {
  mkdirSync(OUTPUT_DIRECTORY, { recursive: true });
  const logPath = join(OUTPUT_DIRECTORY, `${name}.log`);
  const logFd = openSync(logPath, 'w');
  const child = spawn('taskset', ['-c', core, ...command], {
    env: { PATH: process.env.PATH, ...env },
    stdio: ['ignore', logFd, logFd],
  });
  runningChildren.add(child);
  const exited = once(child, 'exit');
  while (!(await canConnect(port))) {
    if (child.exitCode !== null) throw new Error(`${name} did not start: ${readFileSync(logPath, 'utf8')}`);
    await sleep(2);
  }
  const stop = async () => {
    child.kill();
    await exited;
    runningChildren.delete(child);
  };
  return { pid: child.pid as number, port, stop };
}

async function canConnect(port: number): Promise<boolean> {
  const socket = connect(port, '127.0.0.1');
  const isConnected = await once(socket, 'connect').then(
    () => true,
    () => false,
  );
  socket.destroy();
  return isConnected;
}

const TICKS_PER_SECOND = Number(execFileSync('getconf', ['CLK_TCK']));

/** Returns the user and system CPU time of all threads of process `pid`. */
export function readCpuSeconds(pid: number): number {
  const fields = readFileSync(`/proc/${pid}/stat`, 'utf8').split(') ')[1].split(' ');
  return (Number(fields[11]) + Number(fields[12])) / TICKS_PER_SECOND;
}

/** `VmRSS` is the current resident memory, `RssFile` its file-backed part, and `VmHWM` its peak. 1 MB is 2^20 bytes. */
export function readMemoryMb(pid: number, field: 'VmRSS' | 'RssFile' | 'VmHWM'): number {
  return Number(new RegExp(`${field}:\\s+(\\d+)`).exec(readFileSync(`/proc/${pid}/status`, 'utf8'))?.[1]) / 1024;
}

/** Creates a child cgroup with a memory limit, like a container's. Returns the prefix that runs a command in it. */
export function createMemoryCgroup(limitMb: number) {
  const ownCgroups = readFileSync('/proc/self/cgroup', 'utf8');
  const [, v1Path] = /^\d+:memory:(.*)$/m.exec(ownCgroups) ?? [];
  const directory = join(
    '/sys/fs/cgroup',
    v1Path ? `memory${v1Path}` : (/^0::(.*)$/m.exec(ownCgroups)?.[1] ?? ''),
    `bursar-${randomUUID()}`,
  );
  mkdirSync(directory);
  writeFileSync(join(directory, v1Path ? 'memory.limit_in_bytes' : 'memory.max'), String(limitMb * 2 ** 20));
  process.on('exit', () => rmdirSync(directory));
  return ['sh', '-c', 'echo $$ > "$0" && exec "$@"', join(directory, 'cgroup.procs')];
}

export function countOpenFiles(pid: number): number {
  return readdirSync(`/proc/${pid}/fd`).length;
}

export function computeMedian(values: number[]): number {
  return values.toSorted((a, b) => a - b)[Math.floor(values.length / 2)];
}

export function printTable(header: string[], rows: (string | number)[][]): void {
  for (const row of [header, header.map(() => '---'), ...rows]) console.log(`| ${row.join(' | ')} |`);
  console.log();
}
