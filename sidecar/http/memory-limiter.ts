/** The shared limit on bytes in memory: request bodies, provider responses, and output that clients have not read. */

import { ApiError } from '../../core/errors.ts';
import { recordAllocation } from '../gc-trigger.ts';

/** The bytes that one request counts against the limit. Only `MemoryLimiter` changes them. */
export interface MemoryAccount {
  requestBytes: number;
  responseBytes: number;
}

export interface Pausable {
  pause(): void;
  resume(): void;
}

/** A response up to this size is never paused. */
const SMALL_RESPONSE_BYTES = 64 * 1024;
/** A larger request body counts twice its size, to cover the temporary copies that parsing makes. */
const LARGE_BODY_BYTES = 4 * 2 ** 20;
/** One body counts as at most this share of the limit, so that small requests can be served concurrently. */
const MAX_BODY_SHARE = 0.8;

export class MemoryLimiter {
  usedBytes = 0;
  readonly #limitBytes: number;
  readonly #pausedSources = new Map<MemoryAccount, Pausable>();
  /** One response may exceed the limit. Otherwise all of them could be paused, and none would free its memory. */
  #overLimitAccount: MemoryAccount | undefined;

  constructor(limitBytes: number) {
    this.#limitBytes = limitBytes;
  }

  /** Sets the size of the request body, or throws a 503 if that would exceed the limit. */
  reserveRequestBytes(account: MemoryAccount, bodyBytes: number): void {
    const bytes =
      bodyBytes > LARGE_BODY_BYTES ? Math.min(2 * bodyBytes, Math.floor(MAX_BODY_SHARE * this.#limitBytes)) : bodyBytes;
    const addedBytes = bytes - account.requestBytes;
    if (this.usedBytes + addedBytes > this.#limitBytes) {
      const message = `the sidecar is full: it buffers at most ${this.#limitBytes / 2 ** 20} MiB of requests and responses`;
      throw new ApiError('overloaded', message, { retryAfterMs: 1000 });
    }
    this.usedBytes += addedBytes;
    account.requestBytes = bytes;
    recordAllocation(addedBytes);
  }

  /** Sets the size of the response. It is already billed, so over the limit `source` is paused instead of rejected. */
  reserveResponseBytes(account: MemoryAccount, bytes: number, source?: Pausable): void {
    this.usedBytes += bytes - account.responseBytes;
    account.responseBytes = bytes;
    if (!source || this.usedBytes <= this.#limitBytes || bytes <= SMALL_RESPONSE_BYTES) return;
    this.#overLimitAccount ??= account;
    if (this.#overLimitAccount === account) return;
    source.pause();
    this.#pausedSources.set(account, source);
  }

  release(account: MemoryAccount): void {
    this.usedBytes -= account.requestBytes + account.responseBytes;
    account.requestBytes = 0;
    account.responseBytes = 0;
    if (this.#overLimitAccount === account) this.#overLimitAccount = undefined;
    if (this.#pausedSources.size === 0) return;
    this.#pausedSources.delete(account);
    // A source that is resumed can pause again at once, so the loop runs over a copy.
    for (const [pausedAccount, source] of [...this.#pausedSources]) {
      if (this.usedBytes > this.#limitBytes) {
        if (this.#overLimitAccount) return;
        this.#overLimitAccount = pausedAccount;
      }
      this.#pausedSources.delete(pausedAccount);
      source.resume();
    }
  }
}
