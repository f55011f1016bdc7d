/** The state that `bursar dev` persists across restarts: its API key, and the Redis data that records spend. */

import { once } from 'node:events';
import { existsSync } from 'node:fs';
import { mkdir, readFile, rm, writeFile } from 'node:fs/promises';
import { connect, createServer, type Server, type Socket } from 'node:net';
import { generateKey } from '../api-key.ts';
import { type RunningRedis, startRedis } from './redis.ts';

/** Relative, because a socket's path may be only about 100 bytes long. */
const WORKSPACE_DIRECTORY = '.bursar/dev';

export interface Workspace {
  key: string;
  redis: RunningRedis;
  demoFile: string;
  close(): Promise<void>;
}

export async function openWorkspace(): Promise<Workspace> {
  await mkdir(WORKSPACE_DIRECTORY, { recursive: true, mode: 0o700 });
  await writeFile('.bursar/.gitignore', '*\n');
  const lock = await acquireLock(`${WORKSPACE_DIRECTORY}/lock.sock`);

  const keyFile = `${WORKSPACE_DIRECTORY}/key`;
  const key = (existsSync(keyFile) && (await readFile(keyFile, 'utf8')).trim()) || generateKey();
  await writeFile(keyFile, key, { mode: 0o600 });

  await stopOrphanedRedis(`${WORKSPACE_DIRECTORY}/redis/redis.sock`);
  // Detached, so that Ctrl-C does not stop Redis before the sidecar has written its last charges.
  const redis = await startRedis({
    dataDir: `${WORKSPACE_DIRECTORY}/redis`,
    args: ['--unixsocket', 'redis.sock'],
    detached: true,
  });
  return {
    key,
    redis,
    demoFile: `${WORKSPACE_DIRECTORY}/simulated.yaml`,
    close: async () => {
      await redis.stop();
      lock.close();
    },
  };
}

/** Two servers would corrupt one data directory. Unlike a pid file, a socket lock cannot go stale. */
async function acquireLock(path: string): Promise<Server> {
  if (await tryConnect(path)) {
    throw new Error('bursar dev is already running in this directory; stop it, or use another directory');
  }
  await rm(path, { force: true });
  const lock = createServer((socket) => socket.destroy()).listen(path);
  await once(lock, 'listening');
  return lock;
}

/** Redis keeps running if `bursar dev` is killed with SIGKILL. */
async function stopOrphanedRedis(path: string): Promise<void> {
  const socket = await tryConnect(path);
  if (!socket) return;
  socket.resume().write('SHUTDOWN\r\n');
  await once(socket, 'close');
}

function tryConnect(path: string): Promise<Socket | undefined> {
  return new Promise((resolve) => {
    const socket = connect(path, () => resolve(socket)).on('error', () => resolve(undefined));
  });
}
