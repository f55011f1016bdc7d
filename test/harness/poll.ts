import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';

export interface PollOptions {
  /** Default: 45 s, which is below the test timeout, so that a failure reports the last error of `check`. */
  timeoutMs?: number;
  /** Default: 25 ms. */
  intervalMs?: number;
  /** Ends the wait before the timeout. */
  signal?: AbortSignal;
}

/**
 * Calls `check` until it neither throws nor returns `false`, and resolves with its result. `check` may therefore be a
 * predicate or a block of assertions. Other falsy results, such as `undefined`, count as success.
 *
 * On timeout or abort, rejects with the last error of `check`, even if a call is still pending.
 */
export async function waitUntil<Result>(
  check: () => Result | Promise<Result>,
  { timeoutMs = 45_000, intervalMs = 25, signal }: PollOptions = {},
): Promise<Exclude<Result, false>> {
  const timeout = new AbortController();
  const timer = setTimeout(() => timeout.abort(), timeoutMs);
  const stopSignal = AbortSignal.any(signal ? [timeout.signal, signal] : [timeout.signal]);
  const stopped = once(stopSignal, 'abort').then(() => false as const);
  let lastError: unknown = new Error(`condition was not met (timeoutMs ${timeoutMs}): ${check}`);
  try {
    while (!stopSignal.aborted) {
      try {
        const result = await Promise.race([check(), stopped]);
        if (result !== false) return result as Exclude<Result, false>;
      } catch (error) {
        lastError = error;
      }
      await sleep(intervalMs);
    }
    throw lastError;
  } finally {
    clearTimeout(timer);
  }
}
