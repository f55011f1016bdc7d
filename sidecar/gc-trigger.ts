/**
 * V8 lets about 100 MiB of dead buffers and large strings accumulate before a full collection, which is enough to take
 * the sidecar past its memory limit. This module forces a collection when the process nears that limit.
 */

import { getHeapStatistics } from 'node:v8';
import { RESOURCE_LIMITS } from './resource-limits.ts';

export interface Runtime {
  getRssBytes(): number;
  /** The heap and the buffers that it refers to, garbage included. */
  getUsedBytes(): number;
  collectGarbage(): void;
}

/** Smaller allocations are not tracked, because V8's young-generation collections free them. */
const MIN_TRACKED_BYTES = 16 * 1024;
/** Parsing and rewriting a body makes about this many copies of it. */
const COPIES_PER_BODY = 4;
/** How long headroom for a large body's copies stays reserved, since similar bodies are likely to follow. */
const HEADROOM_TTL_MS = 10_000;

/** Returns a function to call with the size of each body or chunk that was received or is about to be copied. */
export function createGcTrigger(memoryLimitBytes: number, runtime: Runtime): (allocatedBytes: number) => void {
  const checkIntervalBytes = memoryLimitBytes / 64;
  const rssThresholdBytes = memoryLimitBytes * 0.8;
  // A collection takes 15 to 100 ms, so it runs only if it can free at least this many bytes.
  const minGarbageBytes = memoryLimitBytes / 10;
  let bytesSinceCheck = 0;
  let baselineBytes = 0;
  let headroom = { bytes: 0, expiresAtMs: 0 };
  return (allocatedBytes) => {
    if (allocatedBytes < MIN_TRACKED_BYTES) return;
    bytesSinceCheck += allocatedBytes;
    if (bytesSinceCheck < checkIntervalBytes) return;
    bytesSinceCheck = 0;
    const upcomingBytes = COPIES_PER_BODY * allocatedBytes;
    const nowMs = performance.now();
    if (upcomingBytes >= headroom.bytes || nowMs > headroom.expiresAtMs) {
      headroom = { bytes: upcomingBytes, expiresAtMs: nowMs + HEADROOM_TTL_MS };
    }
    const usedBytes = runtime.getUsedBytes();
    baselineBytes = Math.min(baselineBytes, usedBytes);
    if (usedBytes - baselineBytes + upcomingBytes < minGarbageBytes) return;
    if (runtime.getRssBytes() + headroom.bytes < rssThresholdBytes) return;
    runtime.collectGarbage();
    baselineBytes = runtime.getUsedBytes();
  };
}

export const recordAllocation: (allocatedBytes: number) => void = createGcTrigger(RESOURCE_LIMITS.memoryLimitBytes, {
  getRssBytes: () => process.memoryUsage.rss(),
  getUsedBytes: () => {
    const { used_heap_size, external_memory } = getHeapStatistics();
    return used_heap_size + external_memory;
  },
  // The launcher passes --expose-gc.
  collectGarbage: () => globalThis.gc?.(),
});
