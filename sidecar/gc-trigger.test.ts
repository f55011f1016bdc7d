import { expect, test } from 'vitest';
import { createGcTrigger } from './gc-trigger.ts';

const MIB = 2 ** 20;

/** Simulates a process that allocates `totalMib` of garbage in chunks, and returns its peak RSS and GC count. */
function simulateAllocations({ limitMib, liveMib = 80, totalMib = 4000, chunkBytes = 64 * 1024 }) {
  let garbageBytes = 0;
  let peakBytes = 0;
  let collectionCount = 0;
  const getUsedBytes = () => liveMib * MIB + garbageBytes;
  const collectGarbage = () => {
    garbageBytes = 0;
    collectionCount++;
  };
  const recordAllocation = createGcTrigger(limitMib * MIB, { getRssBytes: getUsedBytes, getUsedBytes, collectGarbage });
  for (let bytes = 0; bytes < totalMib * MIB; bytes += chunkBytes) {
    recordAllocation(chunkBytes);
    garbageBytes += chunkBytes;
    peakBytes = Math.max(peakBytes, getUsedBytes());
  }
  return { peakMib: peakBytes / MIB, collectionCount };
}

test.each([128, 256, 1024])('keeps a process within a limit of %i MiB', (limitMib) => {
  expect(simulateAllocations({ limitMib }).peakMib).toBeLessThan(limitMib);
});

test('collects before a large body is copied', () => {
  expect(simulateAllocations({ limitMib: 256, chunkBytes: 32 * MIB }).peakMib).toBeLessThan(128);
});

test('does not collect while the process is far below its limit', () => {
  expect(simulateAllocations({ limitMib: 2048, totalMib: 500 }).collectionCount).toBe(0);
});

test('does not collect repeatedly when live data alone is above the threshold', () => {
  expect(simulateAllocations({ limitMib: 256, liveMib: 220, totalMib: 250 }).collectionCount).toBeLessThanOrEqual(11);
});
