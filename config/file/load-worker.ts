/** Entry point of the worker thread that `loadConfigInWorker` starts. */

import { parentPort, workerData } from 'node:worker_threads';
import { loadConfig } from './load.ts';

// JSON omits undefined properties, so the sidecar receives the same config as from the operator's feed.
parentPort?.postMessage(JSON.stringify(loadConfig(workerData.bytes, workerData.options)));
