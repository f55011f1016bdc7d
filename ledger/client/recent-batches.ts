/** Retains confirmed batches, so that their durable entries can be resent if Redis loses them. */

import { EMPTY_SECTION, type EncodedBatch } from './batch.ts';
import { RingBuffer, type Span } from './ring-buffer.ts';

interface RetainedBatch {
  sequence: number;
  atMs: number;
  entrySpan: Span | undefined;
  responseSpan: Span | undefined;
}

/** Must exceed both the duration of a Redis failover and the checkpoint interval. */
const RETENTION_MS = 600_000;
/** Fits about 5,000 sequential requests, or twice as many when they share batches. */
const ENTRY_BUFFER_BYTES = 4 * 1024 * 1024;
/** A separate buffer, so that large responses cannot evict charges. */
const RESPONSE_BUFFER_BYTES = 2 * 1024 * 1024;

export class RecentBatches {
  /** The sequence number of the newest evicted batch. */
  lastEvictedSequence = 0;
  /** Oldest first. */
  readonly #batches: RetainedBatch[] = [];
  readonly #entryBuffer = new RingBuffer(ENTRY_BUFFER_BYTES);
  readonly #responseBuffer = new RingBuffer(RESPONSE_BUFFER_BYTES);

  add({ sequence, durableSection, responses }: EncodedBatch): void {
    const atMs = Date.now();
    if (durableSection !== EMPTY_SECTION) {
      const entrySpan = this.#entryBuffer.write(`${durableSection.fields}\n${durableSection.lines}`);
      const responseSpan = responses === '' ? undefined : this.#responseBuffer.write(responses);
      this.#batches.push({ sequence, atMs, entrySpan, responseSpan });
    }
    for (let oldest = this.#batches[0]; oldest; oldest = this.#batches[0]) {
      if (this.#entryBuffer.has(oldest.entrySpan) && atMs - oldest.atMs <= RETENTION_MS) break;
      this.lastEvictedSequence = oldest.sequence;
      this.#batches.shift();
    }
  }

  /**
   * Returns batches newest first. If a batch's responses were evicted, it stores a `too-big` marker for each, so their
   * idempotency keys remain used.
   */
  listAfter(lastAppliedSequence: number): EncodedBatch[] {
    return this.#batches
      .filter(({ sequence, entrySpan }) => sequence > lastAppliedSequence && entrySpan)
      .map(({ sequence, entrySpan, responseSpan }): EncodedBatch => {
        const text = String(this.#entryBuffer.read(entrySpan));
        const fieldsEnd = text.indexOf('\n');
        const durableSection = { fields: text.slice(0, fieldsEnd), lines: text.slice(fieldsEnd + 1) };
        const responses = this.#responseBuffer.read(responseSpan) ?? '';
        return { sequence, durableSection, atMostOnceSection: EMPTY_SECTION, responses };
      })
      .reverse();
  }
}
