/** The errors that several routes share. */

import type { Logger } from 'pino';
import { ApiError } from '../../core/errors.ts';
import { hasStatus } from '../../kube/client.ts';

/** Enough attempts for concurrent votes from the maximum number of approvers that a policy can require. */
const MAX_ATTEMPTS = 25;

/** Converts a failed Redis read into a 503. */
export function mapLedgerError<Value>(log: Logger, ledgerRead: Promise<Value>): Promise<Value> {
  return ledgerRead.catch((error) => {
    if (error instanceof ApiError) throw error;
    log.warn({ error: String(error) }, 'cannot read the ledger');
    const message = 'the operator cannot read Redis; run bursar doctor';
    throw new ApiError('ledger_unavailable', message, { retryAfterMs: 1000 });
  });
}

/** The same 404 for a missing resource and for one whose existence must be hidden from the caller. */
export function createNotFoundError(): ApiError {
  return new ApiError('not_found', 'there is no such resource, or you have no access to its organization');
}

/** Repeats a read-modify-write `operation` while the API server responds with 409. */
export async function retryOnConflict<Result>(operation: () => Promise<Result>): Promise<Result> {
  for (let attempt = 0; attempt < MAX_ATTEMPTS; attempt++) {
    try {
      return await operation();
    } catch (error) {
      if (!hasStatus(error, 409)) throw error;
    }
  }
  throw new ApiError('overloaded', `the write conflicted with another ${MAX_ATTEMPTS} times`, { retryAfterMs: 1000 });
}
