/** Real provider exchanges, recorded by the Pydantic AI project. They are stored outside the repository. */

import { existsSync, readFileSync } from 'node:fs';
import type { ServerResponse } from 'node:http';
import { join } from 'node:path';
import { setImmediate } from 'node:timers/promises';

const RECORDINGS_DIRECTORY = join(import.meta.dirname, '../../../shared/recordings');

/** Tests that need the recordings are skipped when this is false. */
export const HAS_RECORDINGS = existsSync(RECORDINGS_DIRECTORY);

export function loadRecordings(name: string) {
  if (!HAS_RECORDINGS) return [];
  const lines = readFileSync(join(RECORDINGS_DIRECTORY, `${name}.jsonl`), 'utf8')
    .trim()
    .split('\n');
  return lines.map((line) => JSON.parse(line));
}

/** Sends the recorded response. With `shouldSplit`, writes it in chunks of deterministic pseudo-random sizes. */
export async function replayRecording(response: ServerResponse, recording, shouldSplit = false): Promise<void> {
  const bytes = recording.bodyBase64 ? Buffer.from(recording.bodyBase64, 'base64') : Buffer.from(recording.body);
  response.writeHead(recording.status, { 'content-type': recording.contentType });
  let seed = bytes.length;
  let start = 0;
  while (shouldSplit && start < bytes.length) {
    seed = (seed * 48_271) % 2_147_483_647;
    const end = start + 1 + (seed % Math.ceil(bytes.length / 100));
    // Each write is a separate HTTP chunk, which the sidecar reads separately even if TCP coalesces them.
    if (!response.write(bytes.subarray(start, end))) await setImmediate();
    start = end;
  }
  response.end(bytes.subarray(start));
}
