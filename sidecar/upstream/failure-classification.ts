/** Classifies a failed attempt: its client error, whether to fall back or bill it, and its circuit result. */

import { ApiError, type ErrorCode } from '../../core/errors.ts';
import { type FailureKind, ProviderFailure } from '../protocols/failure.ts';
import type { CircuitResult } from '../routing/circuit-breaker.ts';
import type { Attempt } from './attempt.ts';
import { redactMessage } from './redact.ts';

export interface FailureClassification {
  error: ApiError;
  shouldFallBack: boolean;
  /** Whether the provider has probably billed the attempt. */
  isBillable: boolean;
  circuitResult: CircuitResult;
}

const FAILURE_MAPPINGS: Record<FailureKind, [code: ErrorCode, summary: string, circuitResult: CircuitResult]> = {
  rejected: ['provider_http_4xx', 'rejected the request', 'success'],
  account: ['provider_http_4xx', 'rejected our account', 'failure'],
  'model-gone': ['provider_http_4xx', 'does not serve the model', 'failure'],
  'rate-limited': ['provider_rate_limit', 'is rate-limiting us', 'rate-limited'],
  overloaded: ['overloaded', 'is overloaded', 'failure'],
  failed: ['provider_error', 'failed', 'failure'],
  unreadable: ['provider_error', 'sent a response that cannot be read', 'failure'],
  cancelled: ['overloaded', 'had not finished when the request was cancelled', 'inconclusive'],
};

/** The statuses with which a compatible server responds on a path that it does not implement. */
const MISSING_ROUTE_STATUSES: ReadonlySet<number | undefined> = new Set([404, 405, 501]);

class UpstreamError extends ApiError {
  providerStatus: number | undefined;
}

export function classifyFailure(attempt: Attempt, isClientDisconnected: boolean): FailureClassification {
  const { failure, meter, forwarder, hasSuccessStatus, candidate } = attempt;
  if (!(failure instanceof ProviderFailure)) {
    const isBillable = hasSuccessStatus || meter.hasBillableUsage;
    return { error: ApiError.from(failure), shouldFallBack: false, isBillable, circuitResult: 'inconclusive' };
  }
  const { kind, details } = failure;
  const { provider, isPatternMatch } = candidate.endpoint;
  const [code, summary, circuitResult] = FAILURE_MAPPINGS[kind];
  const statusText = details.status === undefined ? '' : ` (HTTP ${details.status})`;
  const causeText = failure.message === '' ? '' : `: ${redactMessage(failure.message, provider.config)}`;
  const error = new UpstreamError(code, `Provider "${provider.name}" ${summary}${statusText}${causeText}`, {
    param: kind === 'rejected' ? details.param?.slice(0, 100) : undefined,
    retryAfterMs: details.retryAfterMs,
    headers: details.status === undefined ? [] : ['X-Bursar-Provider-Status', String(details.status)],
  });
  error.providerStatus = details.status;
  // A request is billed for one endpoint, so there is no fallback once an endpoint has delivered billable output.
  const hasDeliveredOutput = forwarder?.isCommitted || attempt.hasPartialResult;
  // The estimate charged at a disconnect is kept unless the provider reports that the request failed.
  const isOutcomeUnknown = kind === 'cancelled' || (isClientDisconnected && details.status === undefined);
  // The model name may be a client error, or the server may lack only this route.
  const isExpectedNotFound = kind === 'model-gone' && (isPatternMatch || candidate.exchange.isRouteOptional);
  return {
    error,
    shouldFallBack: !hasDeliveredOutput && kind !== 'cancelled' && (kind !== 'rejected' || hasSuccessStatus),
    isBillable: meter.hasBillableUsage || kind === 'unreadable' || (isOutcomeUnknown && attempt.wasSent),
    circuitResult: isExpectedNotFound ? 'inconclusive' : circuitResult,
  };
}

/** Whether `error` means that the request's route is served by no endpoint, or is missing at the provider. */
export function isRouteUnsupported(error: unknown): boolean {
  if (error instanceof UpstreamError) return MISSING_ROUTE_STATUSES.has(error.providerStatus);
  return error instanceof ApiError && error.code === 'operation_unsupported' && error.details.param === undefined;
}
