/** Tries the candidates of an admitted request's plan in order, until one succeeds or a failure is final. */

import type { ApiError } from '../../core/errors.ts';
import type { RequestContext, Services } from '../context.ts';
import { StreamRecorder } from '../idempotency/stream-recorder.ts';
import type { RecordedOutcome, RequestBilling } from '../metering/billing.ts';
import { ProviderFailure } from '../protocols/failure.ts';
import type { ParsedRequest } from '../protocols/request.ts';
import { createCircuitOpenError, type Plan, type RouteCandidate } from '../routing/plan.ts';
import { CLIENT_CLOSED_REQUEST, logInternalError } from '../telemetry/access-log.ts';
import { Attempt } from './attempt.ts';
import { classifyFailure, type FailureClassification } from './failure-classification.ts';
import { buildResponseHeaders } from './response-headers.ts';
import { StreamForwarder } from './stream-forwarder.ts';

export interface AttemptsResult {
  /** The last attempt, which decides the response. */
  attempt: Attempt;
  failure: { error: ApiError; recordedAs: RecordedOutcome } | undefined;
}

export class FallbackExecutor {
  readonly #context: RequestContext;
  readonly #request: ParsedRequest;
  readonly #billing: RequestBilling;
  readonly #limitHeaders: string[];
  readonly #services: Services;
  #currentAttempt: Attempt | undefined;
  #drainTimer: NodeJS.Timeout | undefined;

  constructor(
    context: RequestContext,
    request: ParsedRequest,
    billing: RequestBilling,
    limitHeaders: string[],
    services: Services,
  ) {
    this.#context = context;
    this.#request = request;
    this.#billing = billing;
    this.#limitHeaders = limitHeaders;
    this.#services = services;
    context.response.onClientDisconnect = () => this.#handleClientDisconnect();
    context.cancelForShutdown = () => this.#cancelAttempt('the sidecar is stopping');
  }

  /** If no attempt can be made, releases the reservation and throws a 503. */
  async runAttempts({ model, candidates }: Plan): Promise<AttemptsResult> {
    let classification: FailureClassification | undefined;
    for (const candidate of candidates) {
      if (this.#context.response.isClientDisconnected && !this.#billing.hasIdempotencyKey) break;
      if (!candidate.endpoint.provider.circuitBreaker.tryAcquire(candidate.endpoint.model)) continue;
      const attempt = this.#startAttempt(candidate);
      await attempt.ended;
      classification = this.#recordAttempt(attempt);
      if (!classification?.shouldFallBack) break;
    }

    const attempt = this.#currentAttempt;
    if (!attempt) {
      // During admission, the client disconnected or another request acquired the circuit's only probe.
      this.#billing.releaseReservation();
      throw createCircuitOpenError(model, candidates);
    }
    const error = classification?.error;
    return { attempt, failure: error && { error, recordedAs: this.#getRecordedOutcome(attempt, error) } };
  }

  #startAttempt(candidate: RouteCandidate): Attempt {
    const { stream, route } = this.#request;
    let forwarder: StreamForwarder | undefined;
    if (stream) {
      const headers = buildResponseHeaders(candidate).concat('Cache-Control', 'no-cache', this.#limitHeaders);
      const recorder = this.#billing.hasIdempotencyKey ? new StreamRecorder(route) : undefined;
      forwarder = new StreamForwarder(this.#context, this.#services, headers, recorder);
    }
    const attempt = new Attempt(candidate, forwarder, this.#context, this.#services);
    if (stream) this.#billing.trackStream(attempt);
    this.#currentAttempt = attempt;
    this.#context.accessLog.attemptCount++;
    attempt.sendRequest();
    return attempt;
  }

  /** Reports an ended attempt to billing, metrics and the circuit breaker. Returns undefined if it succeeded. */
  #recordAttempt(attempt: Attempt): FailureClassification | undefined {
    const { metrics, drainTimers, log } = this.#services;
    const { response } = this.#context;
    const { route } = this.#request;
    const { endpoint } = attempt.candidate;
    if (this.#drainTimer) {
      clearTimeout(this.#drainTimer);
      drainTimers.delete(this.#drainTimer);
    }
    const classification =
      attempt.failure === undefined ? undefined : classifyFailure(attempt, response.isClientDisconnected);
    const outcome = classification ? this.#getRecordedOutcome(attempt, classification.error).code : 'ok';
    this.#billing.recordAttempt(attempt, outcome, classification?.isBillable ?? false);

    const endpointMetrics = metrics.getEndpointMetrics(endpoint, route.operation);
    if (classification) endpointMetrics.recordFailedAttempt(outcome);
    if (outcome === 'internal') logInternalError(log, response.requestId, attempt.failure);
    // Token counting does not affect the circuit: providers rate-limit it separately, and some do not support it.
    if (!route.isFree) {
      const { circuitResult = 'success', error } = classification ?? {};
      const { circuitBreaker } = endpoint.provider;
      const hasOpened = circuitBreaker.recordResult(endpoint.model, circuitResult, error?.details.retryAfterMs);
      if (hasOpened) endpointMetrics.recordCircuitOpened();
    }
    return classification;
  }

  /** Charges the usage observed so far, and keeps reading the response for the provider's own usage report. */
  #handleClientDisconnect(): void {
    const attempt = this.#currentAttempt;
    if (!attempt?.isRunning) return;
    this.#billing.chargeEstimate(attempt, CLIENT_CLOSED_REQUEST);
    // A request with an idempotency key runs to completion and is stored, so that a retry is replayed.
    if (this.#billing.hasIdempotencyKey) return;
    const { drainTimers, resourceLimits } = this.#services;
    const { drainTimeoutMs } = attempt.candidate.endpoint.provider.config;
    if (drainTimeoutMs === 0 || drainTimers.size >= resourceLimits.maxDrainingRequests) {
      this.#cancelAttempt('the client disconnected');
    } else {
      const reason = `drainTimeout (${drainTimeoutMs / 1000}s) passed after the client disconnected`;
      this.#drainTimer = setTimeout(() => this.#cancelAttempt(reason), drainTimeoutMs);
      drainTimers.add(this.#drainTimer);
    }
  }

  #cancelAttempt(reason: string): void {
    this.#currentAttempt?.abort(new ProviderFailure('cancelled', reason));
  }

  #getRecordedOutcome({ failure }: Attempt, error: ApiError): Required<RecordedOutcome> {
    const wasCancelled = failure instanceof ProviderFailure && failure.kind === 'cancelled';
    return wasCancelled && this.#context.response.isClientDisconnected ? CLIENT_CLOSED_REQUEST : error;
  }
}
