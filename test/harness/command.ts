/** Runs commands as child processes of the current test. */

import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { onTestFinished } from 'vitest';
import { waitUntil } from './poll.ts';

export const REPOSITORY_ROOT = join(import.meta.dirname, '../..');
/** Runs the built bundle. */
export const BURSAR_COMMAND = [process.execPath, join(REPOSITORY_ROOT, 'dist/bursar.js')];

export interface CommandOptions {
  cwd?: string;
  /** Only PATH and BURSAR_PROGRAMS_DIR are inherited, so that the host's credentials never reach the command. */
  env?: NodeJS.ProcessEnv;
  input?: string;
}

/** Creates an empty directory that is deleted when the test finishes. */
export function createTempDirectory(): string {
  const directory = mkdtempSync(join(tmpdir(), 'bursar-'));
  onTestFinished(() => rmSync(directory, { recursive: true, force: true }));
  return directory;
}

/** Starts a program in its own process group, and stops it when the test finishes. */
export function startCommand([program = '', ...args]: string[], { cwd, env, input }: CommandOptions = {}) {
  const { PATH, BURSAR_PROGRAMS_DIR } = process.env;
  const child = spawn(program, args, { cwd, env: { PATH, BURSAR_PROGRAMS_DIR, ...env }, detached: true });
  child.stdin.on('error', () => {}).end(input);
  const output = { stdout: '', stderr: '' };
  for (const name of ['stdout', 'stderr'] as const) {
    child[name].setEncoding('utf8').on('data', (text) => {
      output[name] += text;
    });
  }
  const exited = once(child, 'close').then(([status]) => ({ status, ...output }));
  onTestFinished(async () => {
    child.kill();
    await exited;
  });

  /** Resolves with the match once stdout matches `pattern`, and rejects if the program exits first. */
  const waitForOutput = async (pattern: RegExp) => {
    await waitUntil(() => pattern.test(output.stdout) || child.exitCode !== null, {
      timeoutMs: 50_000,
      intervalMs: 10,
    });
    const match = output.stdout.match(pattern);
    if (!match) throw new Error(`${program} exited without printing ${pattern}: ${output.stdout}${output.stderr}`);
    return match;
  };
  return {
    child,
    output,
    exited,
    waitForOutput,
    pressCtrlC: () => process.kill(-(child.pid as number), 'SIGINT'),
  };
}

export function runCommand(command: string[], options?: CommandOptions) {
  return startCommand(command, options).exited;
}

/** Starts `bursar dev`, and parses its startup banner. */
export async function startDevCommand(command: string[], options: CommandOptions) {
  const dev = startCommand(command, options);
  const [, baseUrl, key, redisPort] = await dev.waitForOutput(
    /Base URL +(\S+)\s+Key +(\S+).*Redis +\S+:(\d+).*\/limits.*\n/s,
  );
  /** Runs the printed curl commands in a shell, and returns each response's status. */
  const runExamples = async () => {
    const { stdout } = await runCommand(['sh'], { input: dev.output.stdout.match(/^curl .*\n/gm)?.join('') });
    const responses = stdout.split(/^HTTP\/1.1 /m).slice(1);
    return responses.map(
      (response) => response.slice(0, 3) + (/^idempotency-replayed/im.test(response) ? ' replayed' : ''),
    );
  };
  return { ...dev, baseUrl, key, redisPort: Number(redisPort), runExamples };
}
