/** The errors for requests that are not admitted. */

import type { SidecarConfig } from '../../config/sidecar-config.ts';
import { ApiError } from '../../core/errors.ts';
import { formatUsd } from '../../core/money.ts';
import type { Admission, Admitted, Replay } from '../../ledger/scripts/outcomes.ts';
import type { ParsedRequest } from '../protocols/request.ts';
import { createLedgerUnavailableError } from '../routing/ledger-read.ts';
import { buildRateLimitHeaders } from './headers.ts';

type Rejection = Exclude<Admission, Admitted | Replay>;

const IDEMPOTENCY_KEY = 'Idempotency-Key';

/** Finds a rejection that needs no ledger: the organization has no Wallet, or the operator has blocked it. */
export function findConfigRejection(
  { namespace, wallet, blocks }: SidecarConfig,
  request: ParsedRequest,
): ApiError | undefined {
  if (request.route.isFree) return undefined;
  if (!wallet) return new ApiError('insufficient_funds', `the organization "${namespace}" has no Wallet; create one`);
  return blocks[0] && new ApiError('budget_exceeded', blocks[0].message, { param: 'budget' });
}

export function createRejectionError(rejection: Rejection, request: ParsedRequest, holdNanoUsd: bigint): ApiError {
  switch (rejection.outcome) {
    case 'no-funds':
      return createInsufficientFundsError(rejection, request, holdNanoUsd);
    case 'rate-limited': {
      const { bucket, waitMs } = rejection;
      const limit = `${bucket.rateLimit.scope.toLowerCase()} ${bucket.kind} limit of ${bucket.limit} per ${bucket.per}`;
      return new ApiError('rate_limit', `${limit} exceeded; retry in ${Math.ceil(waitMs / 1000)}s`, {
        param: bucket.kind,
        retryAfterMs: waitMs,
        headers: buildRateLimitHeaders(rejection),
      });
    }
    case 'contended':
      return new ApiError('funds_contended', 'the funds for this request are held by others that are still running', {
        retryAfterMs: 1000,
      });
    case 'key-reused':
      return new ApiError('idempotency_key_reused', 'this key was already used for a different request', {
        param: IDEMPOTENCY_KEY,
      });
    case 'in-progress': {
      const message = 'the request with this key is still running; retry for its response';
      return new ApiError('idempotency_in_progress', message, { param: IDEMPOTENCY_KEY, retryAfterMs: 1000 });
    }
    case 'response-store-full': {
      const message = "the organization's store of idempotency keys is full until older ones expire";
      return new ApiError('overloaded', message, { param: IDEMPOTENCY_KEY });
    }
    case 'retry':
    case 'redis-full':
    case 'key-unused':
    case 'unavailable':
      return createLedgerUnavailableError();
  }
}

function createInsufficientFundsError(
  { counter, spentNanoUsd }: Rejection & { outcome: 'no-funds' },
  request: ParsedRequest,
  holdNanoUsd: bigint,
): ApiError {
  const capNanoUsd = BigInt(counter.capNanoUsd ?? 0);
  const estimate = `this request could cost up to $${formatUsd(holdNanoUsd)}`;
  const remedy = `a smaller ${request.route.costField} would lower the estimate`;
  if (!counter.budget) {
    const message = `the wallet's balance is $${formatUsd(capNanoUsd - spentNanoUsd)} and ${estimate}; ${remedy}`;
    return new ApiError('insufficient_funds', message);
  }
  const spent = `$${formatUsd(spentNanoUsd)} of $${formatUsd(capNanoUsd)} is spent`;
  const message = `budget "${counter.budget.name}" would be exceeded: ${spent} and ${estimate}; ${remedy}`;
  return new ApiError('budget_exceeded', message, { param: 'budget' });
}
