import { ApiError } from '../../core/errors.ts';
import type { Ledger } from '../../ledger/client/ledger.ts';
import type { LedgerReader } from '../../ledger/reports/reader.ts';

/** Ensures that the 503 for a timed-out read is sent within one second. */
const READ_TIMEOUT_MS = 850;

export function createLedgerUnavailableError(): ApiError {
  return new ApiError('ledger_unavailable', 'the ledger cannot be reached, so limits cannot be enforced', {
    retryAfterMs: 1000,
  });
}

/** Reads from Redis on the request path, and rejects with a 503 on an error or after `READ_TIMEOUT_MS`. */
export function readLedgerWithTimeout<Result>(
  ledger: Ledger,
  readResult: (reader: LedgerReader) => Promise<Result>,
): Promise<Result> {
  return new Promise((resolve, reject) => {
    const rejectRead = (): void => reject(createLedgerUnavailableError());
    if (!ledger.isAvailable) return rejectRead();
    // Timers run before sockets are polled, so after a long event-loop iteration the reply may already be waiting.
    const timer = setTimeout(() => setImmediate(rejectRead), READ_TIMEOUT_MS);
    readResult(ledger.reader)
      .then(resolve, rejectRead)
      .finally(() => clearTimeout(timer));
  });
}
