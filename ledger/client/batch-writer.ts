/**
 * Sends a sidecar's ledger entries to Redis in numbered batches, one at a time. A durable entry, such as a charge, is
 * applied exactly once: it is resent until Redis confirms it, and then retained in case a failover loses it. An
 * at-most-once entry, such as an admit, is never resent.
 */

import { OUTCOMES } from '../scripts/outcomes.ts';
import type { ScriptArgument } from '../scripts/run-script.ts';
import { Batch, type EncodedBatch, type Entry } from './batch.ts';
import { RecentBatches } from './recent-batches.ts';

export interface BatchWriterEvents {
  onRoundTrip(seconds: number): void;
  onAvailability(isAvailable: boolean, cause: Error | undefined): void;
  /** Redis has lost confirmed batches. `isIncomplete` means that some of them are too old to be resent. */
  onLoss(resentCount: number, isIncomplete: boolean): void;
  onError(error: Error): void;
}

export interface BatchWriterOptions extends BatchWriterEvents {
  sidecarId: string;
  getMaxResponseBytes(): number;
  send(parameters: ScriptArgument[]): Promise<unknown>;
}

/** The entries' results follow the four header values of a batch's reply. */
const FIRST_RESULT_INDEX = 4;

/** Under one second, so that the client gets its 503 within one second if Redis is unresponsive. */
const REPLY_TIMEOUT_MS = 750;
const RETRY_DELAY_MS = 100;
/** Redis rejects an admit that arrives later than this, because its client has already received a 503. */
const ADMIT_DEADLINE_MS = 2000;

export const noop = (): void => {};

export class BatchWriter {
  readonly #options: BatchWriterOptions;
  readonly #durableQueue: Entry[] = [];
  readonly #atMostOnceQueue: Entry[] = [];
  readonly #recentBatches = new RecentBatches();
  /** The batch that Redis has not yet confirmed. */
  #pendingBatch: Batch | undefined;
  /** Confirmed batches that Redis has lost, newest first. They are resent before `#pendingBatch`. */
  #lostBatches: EncodedBatch[] = [];
  #requiredCheckpoint = 0;
  #retryDelayMs = 0;
  #sequence = 0;
  #confirmedSequence = 0;
  #isFlushing = false;
  #isClosed = false;
  #isAvailable = true;
  #lastError: Error | undefined;
  #clockOffsetMs = 0;
  /** When the wait for the outstanding reply began, or 0 if there is none. */
  #waitingSinceMs = 0;
  #replyTimer: NodeJS.Timeout | undefined;
  #connectedSinceMs = 0;
  #lastReplyMs = 0;

  constructor(options: BatchWriterOptions) {
    this.#options = options;
  }

  get isAvailable(): boolean {
    return this.#isAvailable;
  }

  /** Treats Redis as unavailable while it is older than checkpoint `number`. */
  requireCheckpoint(number: number): void {
    this.#requiredCheckpoint = Math.max(this.#requiredCheckpoint, number);
  }

  /** Like `Date.now()`, but by Redis' clock. */
  now(): number {
    return Date.now() + this.#clockOffsetMs;
  }

  /** Returns how long replies have been arriving with no gap longer than `maxGapMs`. */
  getUptimeMs(maxGapMs: number): number {
    if (performance.now() - this.#lastReplyMs > maxGapMs) this.#connectedSinceMs = 0;
    return this.#connectedSinceMs === 0 ? 0 : performance.now() - this.#connectedSinceMs;
  }

  enqueueDurable(entry: Entry): void {
    this.#durableQueue.push(entry);
    if (!this.#isAvailable) entry.onUnavailable(false);
    this.#scheduleFlush();
  }

  enqueueAtMostOnce(entry: Entry): void {
    if (!this.#isAvailable) {
      entry.onUnavailable(false);
      return;
    }
    this.#atMostOnceQueue.push(entry);
    this.#scheduleFlush();
  }

  close(): void {
    this.#isClosed = true;
    clearTimeout(this.#replyTimer);
    this.#markUnavailable();
  }

  #scheduleFlush(): void {
    if (this.#isFlushing) return;
    this.#isFlushing = true;
    setImmediate(this.#flush);
  }

  readonly #flush = (): void => {
    if (this.#isClosed) return;
    this.#pendingBatch ??= new Batch(++this.#sequence, this.#durableQueue, this.#atMostOnceQueue);
    const batch = this.#lostBatches.at(-1) ?? this.#pendingBatch;
    const { durableSection, atMostOnceSection, responses } = batch;
    const { sidecarId, getMaxResponseBytes } = this.#options;
    const deadlineMs = this.now() + ADMIT_DEADLINE_MS;
    const header = `"${sidecarId}",${batch.sequence},${this.#confirmedSequence},${deadlineMs},${this.#requiredCheckpoint},${getMaxResponseBytes()}`;
    const entriesJson = `[${header}${durableSection.fields}${atMostOnceSection.fields}]`;
    const sentAtMs = performance.now();
    this.#waitingSinceMs ||= sentAtMs;
    this.#replyTimer ??= setTimeout(this.#checkReplyTimeout, REPLY_TIMEOUT_MS);
    this.#options.send([entriesJson, responses, durableSection.lines + atMostOnceSection.lines]).then(
      (reply) => this.#handleReply(batch, reply as unknown[], sentAtMs),
      (error: Error) => this.#handleFailure(batch, error),
    );
  };

  #handleReply(batch: EncodedBatch, reply: unknown[], sentAtMs: number): void {
    const outcome = OUTCOMES.batch.decode(reply);
    const [, nowMs, lastSequence, checkpointNumber] = reply as [number, number, number, number];
    if (outcome === 'checkpoint-missing') {
      this.#handleFailure(batch, new Error('Redis lacks the last checkpoint; waiting for the operator to restore it'));
      return;
    }
    this.#lastReplyMs = performance.now();
    this.#connectedSinceMs ||= this.#lastReplyMs;
    this.#clockOffsetMs = nowMs - Date.now();
    this.#waitingSinceMs = 0;
    this.#retryDelayMs = 0;
    this.requireCheckpoint(checkpointNumber);
    this.#options.onRoundTrip((this.#lastReplyMs - sentAtMs) / 1000);

    if (outcome === 'sequence-gap') {
      this.#lostBatches = this.#recentBatches.listAfter(lastSequence);
      this.#options.onLoss(this.#lostBatches.length, this.#recentBatches.lastEvictedSequence > lastSequence);
      this.#confirmedSequence = lastSequence;
      this.#connectedSinceMs = 0;
    } else {
      this.#confirmedSequence = batch.sequence;
      if (batch === this.#pendingBatch) this.#dispatchResults(this.#pendingBatch, reply, outcome === 'duplicate');
      else this.#lostBatches.pop();
    }
    this.#isFlushing = false;
    if (this.#pendingBatch || this.#durableQueue.length > 0 || this.#atMostOnceQueue.length > 0) this.#scheduleFlush();
  }

  #dispatchResults(batch: Batch, reply: unknown[], isDuplicate: boolean): void {
    this.#pendingBatch = undefined;
    this.#recentBatches.add(batch);
    this.#setAvailable(true);
    if (isDuplicate) {
      // The batch was already applied, and the results of that run are lost.
      for (const entry of batch.durableEntries) entry.onReply([]);
      for (const entry of batch.atMostOnceEntries) entry.onUnavailable(true);
      return;
    }
    let index = FIRST_RESULT_INDEX;
    for (const entry of batch.durableEntries.concat(batch.atMostOnceEntries)) {
      const valueCount = reply[index++];
      if (typeof valueCount === 'number') {
        index += valueCount;
        entry.onReply(reply.slice(index - valueCount, index));
      } else {
        this.#options.onError(new Error(`a ledger entry failed: ${valueCount}`));
        entry.onReply(undefined);
      }
    }
  }

  #handleFailure(batch: EncodedBatch, error: Error): void {
    this.#lastError = error;
    this.#connectedSinceMs = 0;
    if (batch === this.#pendingBatch)
      for (const entry of this.#pendingBatch.takeAtMostOnceEntries()) entry.onUnavailable(true);
    if (!this.#isClosed) setTimeout(this.#flush, this.#retryDelayMs);
    this.#retryDelayMs = RETRY_DELAY_MS;
  }

  // After the event loop has been blocked, the reply may be unread in the socket. It has timed out only if it was due
  // before the last poll phase.
  readonly #checkReplyTimeout = (): void => {
    const beforePollMs = performance.now();
    setImmediate(() => {
      const dueMs = this.#waitingSinceMs + REPLY_TIMEOUT_MS;
      this.#replyTimer = undefined;
      if (this.#waitingSinceMs === 0 || this.#isClosed) return;
      if (dueMs <= beforePollMs) this.#markUnavailable();
      else this.#replyTimer = setTimeout(this.#checkReplyTimeout, Math.max(1, dueMs - performance.now()));
    });
  };

  #markUnavailable(): void {
    if (!this.#isAvailable) return;
    this.#connectedSinceMs = 0;
    this.#setAvailable(false);
    for (const entry of this.#pendingBatch?.takeAtMostOnceEntries() ?? []) entry.onUnavailable(true);
    for (const entry of this.#atMostOnceQueue.splice(0)) entry.onUnavailable(false);
    for (const entry of [...(this.#pendingBatch?.durableEntries ?? []), ...this.#durableQueue])
      entry.onUnavailable(false);
  }

  #setAvailable(isAvailable: boolean): void {
    if (isAvailable === this.#isAvailable) return;
    this.#isAvailable = isAvailable;
    if (!this.#isClosed) this.#options.onAvailability(isAvailable, this.#lastError);
    this.#lastError = undefined;
  }
}
