/** Generates load with wrk, and parses the summary that load.lua prints. */

import { execFile } from 'node:child_process';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { findProgram } from '../harness/programs.ts';
import { API_KEY } from '../harness/resources.ts';
import { LOAD_CORE, OUTPUT_DIRECTORY } from './processes.ts';

export interface Load {
  path: string;
  body: object | Buffer;
  connections: number;
  headers?: Record<string, string>;
  /** Returns a header whose value is `format` applied to a per-request counter, which wraps after `maxCounter`. */
  getCounterHeader?: () => [header: string, format: string, maxCounter: number];
}

export interface LoadResult {
  requests: number;
  bytes: number;
  p50Us: number;
  p99Us: number;
}

export async function runLoad(port: number, load: Load, seconds: number): Promise<LoadResult> {
  const bodyFile = join(OUTPUT_DIRECTORY, 'body');
  writeFileSync(bodyFile, Buffer.isBuffer(load.body) ? load.body : JSON.stringify(load.body));
  const headers = { 'Content-Type': 'application/json', Authorization: `Bearer ${API_KEY}`, ...load.headers };
  const { stdout } = await promisify(execFile)('taskset', [
    ...[
      '-c',
      LOAD_CORE,
      await findProgram('wrk'),
      '-t1',
      `-c${load.connections}`,
      `-d${seconds}s`,
      '--timeout',
      '120s',
    ],
    ...Object.entries(headers).flatMap(([name, value]) => ['-H', `${name}: ${value}`]),
    ...['-s', join(import.meta.dirname, 'load.lua'), `http://127.0.0.1:${port}${load.path}`, '--', bodyFile],
    ...(load.getCounterHeader?.().map(String) ?? []),
  ]);
  const result = JSON.parse(stdout.trim().split('\n').at(-1));
  if (result.errors > 0) throw new Error(`invalid run: ${result.errors} of ${result.requests} requests failed`);
  return result;
}
