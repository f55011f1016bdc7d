/**
 * The stages of an inference request, in the order of the error contract's checks. A stage rejects the request by
 * throwing an `ApiError`, which the router sends.
 */

import { ApiError } from '../core/errors.ts';
import { formatUsd } from '../core/money.ts';
import type { Replay } from '../ledger/scripts/outcomes.ts';
import { admitRequest, findReplayOrReject } from './admission/admit.ts';
import { checkAvailability } from './admission/availability.ts';
import { buildAdmissionHeaders, buildRateLimitHeaders } from './admission/headers.ts';
import { findConfigRejection } from './admission/rejections.ts';
import type { RequestContext, Services } from './context.ts';
import { parseIdempotencyKey } from './idempotency/key.ts';
import { decodeStoredResponse, encodeStoredResponse } from './idempotency/stored-response.ts';
import { RequestBilling } from './metering/billing.ts';
import type { ParsedRequest, Route } from './protocols/request.ts';
import { parseRoutingHeaders } from './routing/constraints.ts';
import { resolveDelegates } from './routing/delegates.ts';
import { buildPlan, type RoutingInput } from './routing/plan.ts';
import { resolveModel } from './routing/resolve.ts';
import { filterEndpointsByStoredState } from './routing/stored-state.ts';
import { isRouteUnsupported } from './upstream/failure-classification.ts';
import { FallbackExecutor } from './upstream/fallback-executor.ts';
import { buildResponseHeaders } from './upstream/response-headers.ts';

export async function handleInferenceRequest(context: RequestContext, route: Route, services: Services): Promise<void> {
  const { response, accessLog, memory } = context;
  const { headers, socket } = context.request.message;
  const { runtimeConfig, ledger, resourceLimits, memoryLimiter, metrics } = services;
  const { config, callers, models } = runtimeConfig;

  // Availability (503): too many open requests, shutdown, or a stale config.
  checkAvailability(context, services);

  // Authentication (401) precedes the body, so that an unknown client cannot make the sidecar buffer one.
  const caller = callers.authenticate(headers, socket);
  accessLog.caller = caller.name;

  // Parsing (413, 400). Only multipart routes parse asynchronously, and the others skip the await.
  const parsed = route.parseRequest(
    await context.request.readBody(resourceLimits.maxBodyBytes, memoryLimiter, memory),
    headers,
  );
  const request = parsed instanceof Promise ? await parsed : parsed;
  const idempotencyLock = parseIdempotencyKey(request);
  const options = parseRoutingHeaders(headers);

  // Model resolution (404, and the 400s that depend on the model).
  const model = resolveModel(models, caller, request);
  accessLog.model = model.name;
  const delegates = request.delegatedModels && resolveDelegates(models, caller, request.delegatedModels);
  const endpoints =
    request.storedState.length === 0
      ? model.endpoints
      : await filterEndpointsByStoredState(request, model, ledger, config.namespaceUid);

  // Routing (422, open circuits, no Wallet). A replay needs no plan, so these errors wait for the idempotency check.
  const input: RoutingInput = { request, caller, options, model, delegates };
  const planOrError = buildPlan(input, endpoints);
  const plan = planOrError instanceof ApiError ? planOrError : (findConfigRejection(config, request) ?? planOrError);
  if (plan instanceof ApiError) {
    if (trySendTokenEstimate(context, request, plan)) return;
    return sendReplay(context, await findReplayOrReject(context, input, idempotencyLock, plan, ledger));
  }

  // Admission (replay or 409, then 402, then 429) is one atomic script, which reserves everything or nothing.
  const admission = await admitRequest(context, input, plan, idempotencyLock, services);
  if (admission.outcome === 'replay') return sendReplay(context, admission);
  const { reservation, limitState, admittedAtMs } = admission;
  accessLog.holdNanoUsd = reservation.holdNanoUsd;
  metrics.recordLimitWarnings(limitState);

  try {
    // Attempts. A stream's frames reach the client during this stage, except for the final one.
    const billing = new RequestBilling(input, reservation, admittedAtMs, ledger);
    const limitHeaders = buildAdmissionHeaders(limitState);
    const executor = new FallbackExecutor(context, request, billing, limitHeaders, services);
    const { attempt, failure } = await executor.runAttempts(plan);

    // Settlement precedes the last byte of the response, so that a completed request is always charged.
    if (failure) {
      const { error, recordedAs } = failure;
      accessLog.charge = billing.computeFailureCharge(attempt);
      accessLog.errorCode = recordedAs.code;
      await billing.settle(attempt, accessLog.charge, recordedAs);
      if (error.status === 429) error.details.headers?.push(...buildRateLimitHeaders(limitState));
      throw error;
    }
    const { body, contentType } = attempt.response ?? {};
    const charge = billing.computeCharge(attempt);
    accessLog.charge = charge;
    const responseHeaders = buildResponseHeaders(attempt.candidate, contentType);
    if (body) responseHeaders.push('X-Bursar-Cost', formatUsd(charge.costNanoUsd));
    const storedResponse =
      idempotencyLock && encodeStoredResponse(responseHeaders, body ?? attempt.forwarder?.recorder?.finish());
    await billing.settle(attempt, charge, { status: 200 }, storedResponse);

    // Response.
    if (body) response.send(200, responseHeaders.concat(limitHeaders), body);
    else response.endStream(attempt.forwarder?.finalFrame ?? '');
  } catch (error) {
    // This has no effect on a reservation that is already settled or released.
    ledger.abandon(reservation);
    if (!trySendTokenEstimate(context, request, error)) throw error;
  }
}

function sendReplay({ response, accessLog }: RequestContext, replay: Replay): void {
  const { headers, body } = decodeStoredResponse(replay);
  headers.push('Idempotency-Replayed', 'true', ...buildRateLimitHeaders(replay));
  accessLog.replayedRequestId = replay.requestId;
  response.send(200, headers, body, replay.requestId);
}

/** A token-counting route responds with a local estimate if `error` means that no provider can count tokens. */
function trySendTokenEstimate({ response }: RequestContext, request: ParsedRequest, error: unknown): boolean {
  if (!request.route.buildEstimateResponse || !isRouteUnsupported(error)) return false;
  response.sendJson(request.route.buildEstimateResponse(request), ['X-Bursar-Cost', '0', 'X-Bursar-Estimated', 'true']);
  return true;
}
