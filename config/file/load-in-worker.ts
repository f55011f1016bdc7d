import { once } from 'node:events';
import { extname } from 'node:path';
import { Worker } from 'node:worker_threads';
import type { LoadOptions, LoadResult } from './load.ts';

/** In the same directory as this module, both in the source tree and in dist/. */
const WORKER_URL = new URL(`./load-worker${extname(import.meta.url)}`, import.meta.url);
/** A file of the maximum size takes seconds to load on one core, and a sidecar's CPU limit may be 0.1 cores. */
const LOAD_TIMEOUT_MS = 120_000;
/** With the default young generation size, the largest file needs about 50 MiB more at its peak. */
const RESOURCE_LIMITS = { maxOldGenerationSizeMb: 1024, maxYoungGenerationSizeMb: 8 };

/** Runs `loadConfig` in a worker thread, which keeps the event loop free and discards the parser's heap on exit. */
export async function loadConfigInWorker(bytes: Uint8Array, options: Omit<LoadOptions, 'env'>): Promise<LoadResult> {
  const workerData = { bytes, options: { ...options, env: { ...process.env } } };
  const worker = new Worker(WORKER_URL, { workerData, resourceLimits: RESOURCE_LIMITS });
  const signal = AbortSignal.timeout(LOAD_TIMEOUT_MS);
  try {
    const [json] = await once(worker, 'message', { signal });
    return JSON.parse(json);
  } catch (error) {
    const reason = signal.aborted ? `timed out after ${LOAD_TIMEOUT_MS / 1000} s` : (error as Error).message;
    throw new Error(`cannot load the config file: ${reason}`, { cause: error });
  } finally {
    await worker.terminate();
  }
}
