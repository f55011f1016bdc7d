/** Child processes whose lifetime is not tied to one test. */

import { type ChildProcess, execFile, spawn } from 'node:child_process';
import { closeSync, openSync, readFileSync } from 'node:fs';
import { waitUntil } from './poll.ts';

const READY_TIMEOUT_MS = 90_000;

const runningProcesses = new Set<ChildProcess>();
process.once('exit', () => {
  for (const child of runningProcesses) child.kill('SIGKILL');
});

export interface Daemon {
  pid: number;
  /** Returns the process's stdout and stderr so far. */
  readLog(): string;
  /** Resolves when `check` returns a truthy value. Rejects with the log's tail on exit or timeout. */
  waitUntilReady(check: () => unknown): Promise<void>;
  /** Resolves with the exit code once the process has exited. Idempotent. */
  stop(signal?: NodeJS.Signals): Promise<number | null>;
}

export function startDaemon(program: string, args: string[], logPath: string, env: NodeJS.ProcessEnv = {}): Daemon {
  const logDescriptor = openSync(logPath, 'a');
  const child = spawn(program, args, {
    stdio: ['ignore', logDescriptor, logDescriptor],
    env: { PATH: process.env.PATH, ...env },
  });
  closeSync(logDescriptor);
  runningProcesses.add(child);
  const exited = new Promise<number | null>((resolve) =>
    child.once('error', () => resolve(null)).once('exit', resolve),
  );
  const exitController = new AbortController();
  void exited.then(() => {
    runningProcesses.delete(child);
    exitController.abort();
  });
  const readLog = (): string => readFileSync(logPath, 'utf8');

  return {
    pid: child.pid as number,
    readLog,
    async waitUntilReady(check) {
      const options = { timeoutMs: READY_TIMEOUT_MS, intervalMs: 100, signal: exitController.signal };
      await waitUntil(async () => Boolean(await check()), options).catch((error) => {
        throw new Error(`${program} did not become ready (${error}):\n${readLog().slice(-3000)}`);
      });
    },
    stop(signal = 'SIGTERM') {
      child.kill(signal);
      return exited;
    },
  };
}

export interface ProcessResult {
  code: number;
  stdout: string;
  stderr: string;
}

/** Runs a program to completion. A failure resolves with a non-zero `code` instead of rejecting. */
export function runProcess(
  program: string,
  args: string[],
  env: NodeJS.ProcessEnv,
  input = '',
): Promise<ProcessResult> {
  return new Promise((resolve) => {
    const options = { env: { PATH: process.env.PATH, ...env }, maxBuffer: 2 ** 28 };
    const child = execFile(program, args, options, (error, stdout, stderr) =>
      resolve({ code: error ? Number(error.code) || 1 : 0, stdout, stderr: stderr || (error?.message ?? '') }),
    );
    child.stdin?.on('error', () => {}).end(input);
  });
}

/** Returns stdout, or throws stderr if the exit code is not 0. */
export function requireSuccess({ code, stdout, stderr }: ProcessResult): string {
  if (code !== 0) throw new Error(stderr);
  return stdout;
}
