import { spawn } from 'node:child_process';
import { mkdir, mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { CONDA_FORGE } from './conda-forge.ts';
import { findFreePort } from './ports.ts';
import { type ProgramSpec, resolveProgram } from './program-resolver.ts';

export const REDIS_PACKAGE: ProgramSpec = { source: CONDA_FORGE, packageSpec: 'redis-server=8.8.0', minVersion: '7.0' };

export interface RedisOptions {
  /** The directory for the append-only file. Without it, Redis persists nothing. */
  dataDir?: string;
  port?: number;
  /** Additional server arguments, which override the defaults. */
  args?: string[];
  /** The path of the server's executable. Default: redis-server, from PATH or `REDIS_PACKAGE`. */
  program?: string;
  /** Runs Redis in its own process group, so that it does not receive the terminal's signals. */
  detached?: boolean;
}

export interface RunningRedis {
  url: string;
  port: number;
  pid: number;
  /** Resolves when the process has exited. Idempotent, and safe after the process was killed or paused. */
  stop(): Promise<void>;
}

/** Another process can bind a free port before Redis does. */
const MAX_PORT_ATTEMPTS = 5;

/** Starts Redis on loopback as a child process, and resolves when it accepts commands. */
export async function startRedis(options: RedisOptions = {}): Promise<RunningRedis> {
  const program = options.program ?? (await resolveProgram('redis-server', REDIS_PACKAGE));
  for (let attempt = 1; ; attempt++) {
    try {
      return await spawnRedis(program, options.port ?? (await findFreePort()), options);
    } catch (error) {
      const isPortConflict = options.port === undefined && String(error).includes('already in use');
      if (!isPortConflict || attempt === MAX_PORT_ATTEMPTS) throw error;
    }
  }
}

async function spawnRedis(program: string, port: number, options: RedisOptions): Promise<RunningRedis> {
  const { dataDir, args = [], detached } = options;
  const directory = dataDir ?? (await mkdtemp(join(tmpdir(), 'bursar-redis-')));
  await mkdir(directory, { recursive: true });
  const settings = { bind: '127.0.0.1', port, dir: directory, save: '', appendonly: dataDir ? 'yes' : 'no' };
  const defaultArgs = Object.entries(settings).flatMap(([name, value]) => [`--${name}`, String(value)]);
  const child = spawn(program, [...defaultArgs, ...args], { stdio: ['ignore', 'pipe', 'pipe'], detached });

  const terminate = (): void => {
    child.kill('SIGTERM');
    child.kill('SIGCONT');
  };
  process.once('exit', terminate);
  const exited = new Promise((resolve) => child.once('close', resolve)).then(async () => {
    process.off('exit', terminate);
    if (!dataDir) await rm(directory, { recursive: true, force: true });
  });

  // Readiness is read from the log, because a reply on the port could come from another process.
  await new Promise<void>((resolve, reject) => {
    let lastLines: string[] = [];
    for (const input of [child.stdout, child.stderr]) {
      createInterface({ input }).on('line', (line) => {
        lastLines = [...lastLines.slice(-2), line];
        if (line.includes('Ready to accept connections')) resolve();
      });
    }
    child.once('error', reject);
    exited.then(() => reject(new Error(`Redis did not start: ${lastLines.join(' ')}`)), reject);
  });

  return {
    url: `redis://127.0.0.1:${port}`,
    port,
    pid: child.pid as number,
    stop: () => {
      terminate();
      return exited;
    },
  };
}
