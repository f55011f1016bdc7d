/** Limits the total memory of concurrent usage reports. */

import { ApiError } from '../../../core/errors.ts';
import { MAX_REPORT_ROWS, TooManyRowsError } from '../../../ledger/reports/usage.ts';

/** MAX_CONCURRENT_REPORTS * SMALL_REPORT_ROWS is at most MAX_REPORT_ROWS. */
export const MAX_CONCURRENT_REPORTS = 64;
const SMALL_REPORT_ROWS = 1000;
/** Must be shorter than the API server's 30 s webhook timeout for a Query. */
const QUEUE_TIMEOUT_MS = 25_000;

/** Small reports run concurrently. A report that exceeds SMALL_REPORT_ROWS is discarded and rerun from a serial queue. */
export class ReportQueue {
  #activeCount = 0;
  #queueTail: Promise<unknown> = Promise.resolve();

  async run<Report>(readReport: (maxRows: number) => Promise<Report>): Promise<Report> {
    if (this.#activeCount === MAX_CONCURRENT_REPORTS) throw createOverloadedError();
    this.#activeCount++;
    try {
      return await readReport(SMALL_REPORT_ROWS);
    } catch (error) {
      if (!(error instanceof TooManyRowsError)) throw error;
      return await this.#enqueue(() => readReport(MAX_REPORT_ROWS));
    } finally {
      this.#activeCount--;
    }
  }

  #enqueue<Report>(readReport: () => Promise<Report>): Promise<Report> {
    const deadlineMs = performance.now() + QUEUE_TIMEOUT_MS;
    const report = this.#queueTail.then(() => {
      if (performance.now() >= deadlineMs) throw createOverloadedError();
      return readReport();
    });
    // Resolves to undefined, so that the queue does not retain the rows.
    this.#queueTail = Promise.allSettled([report]).then(() => {});
    return report;
  }
}

function createOverloadedError(): ApiError {
  return new ApiError('overloaded', 'the operator is busy with other reports; try again', { retryAfterMs: 5000 });
}
