/** Decides which endpoints a request may try, and in which order. */

import { ApiError, quoteTruncated } from '../../core/errors.ts';
import type { ResolvedLimitsCache } from '../../ledger/resolved-limits.ts';
import { EMPTY_ARRAY, type JsonObject } from '../json/values.ts';
import type { Exchange, UpstreamTarget } from '../protocols/exchange.ts';
import { getExtraParameters } from '../protocols/extra-parameters.ts';
import type { DelegatedModel, ParsedRequest } from '../protocols/request.ts';
import { ROUTES } from '../routes/index.ts';
import type { Caller } from './callers.ts';
import { findViolatedConstraint, type RoutingOptions } from './constraints.ts';
import type { ResolvedDelegate } from './delegates.ts';
import type { Endpoint, Model } from './models.ts';
import { orderByPriorityAndWeight } from './order.ts';

/** An endpoint that can serve the request. */
export interface RouteCandidate {
  endpoint: Endpoint;
  exchange: Exchange;
  droppedParameters: readonly string[];
  /** The output cap per choice, if the provider is sent one. */
  outputCap: number | undefined;
  /** The upper bound on output tokens, over all choices. */
  maxOutputTokens: number;
  /** The body fields that this endpoint's `extraParameters` allows. */
  extras: JsonObject | undefined;
  /** The other models that the provider would call for this request. */
  delegates: (DelegatedModel & { endpoint: Endpoint })[] | undefined;
}

export interface Plan {
  model: Model;
  candidates: [RouteCandidate, ...RouteCandidate[]];
  limitsCache: ResolvedLimitsCache;
}

export interface RoutingInput {
  request: ParsedRequest;
  caller: Caller;
  options: RoutingOptions;
  model: Model;
  delegates?: ResolvedDelegate[] | undefined;
}

/** The output tokens that are held for a request without an output cap. */
export const UNCAPPED_OUTPUT_TOKENS = 16_384;

/** Returns its error instead of throwing it, because a replay is served even if there is no plan. */
export function buildPlan(input: RoutingInput, endpoints: Endpoint[]): Plan | ApiError {
  const { request, caller, model } = input;
  if (model.operation !== request.route.operation) return createWrongRouteError(model);

  let candidates: RouteCandidate[] = [];
  let rejection: ApiError | undefined;
  for (const endpoint of model.hasWeights ? orderByPriorityAndWeight(endpoints, Math.random) : endpoints) {
    const result = evaluateEndpoint(input, endpoint);
    if (!(result instanceof ApiError)) candidates.push(result);
    // The error of an endpoint that meets the constraints is more useful than that of one that violates them.
    else if (!rejection || rejection.code === 'no_eligible_route') rejection = result;
  }
  if (candidates.length === 0) return rejection as ApiError;

  const isFree = request.route.isFree ?? false;
  if (
    !isFree &&
    candidates.some(findUnpricedEndpoint) &&
    caller.limitSet.selectLimits(model, candidates, false).hasSpendLimit
  ) {
    const unpricedEndpoint = findUnpricedEndpoint(candidates[0] as RouteCandidate);
    candidates = candidates.filter((candidate) => !findUnpricedEndpoint(candidate));
    if (candidates.length === 0) return createUnpricedError(unpricedEndpoint as Endpoint);
  }
  if (candidates.some(isDegraded)) {
    const availableCandidates = candidates.filter((candidate) => getCircuitWaitMs(candidate) === 0);
    if (availableCandidates.length === 0) return createCircuitOpenError(model, candidates);
    candidates = availableCandidates.sort((a, b) => Number(isCoolingDown(a)) - Number(isCoolingDown(b)));
  }
  return {
    model,
    candidates: candidates as [RouteCandidate, ...RouteCandidate[]],
    limitsCache: caller.limitSet.selectLimits(model, candidates, isFree),
  };
}

function evaluateEndpoint(input: RoutingInput, endpoint: Endpoint): RouteCandidate | ApiError {
  const { request, caller, options, model } = input;
  const { name, config, adapter } = endpoint.provider;
  const constraint =
    findViolatedConstraint(caller.constraints, config) ?? findViolatedConstraint(options.constraints, config);
  if (constraint) {
    return new ApiError(
      'no_eligible_route',
      `no endpoint of ${quoteTruncated(model.name)} meets the constraint ${constraint}`,
    );
  }

  const target = buildTarget(request, model, endpoint);
  const exchange = adapter.createExchange(request, target);
  if ('reason' in exchange) {
    const { param } = exchange;
    const message = `no endpoint of ${quoteTruncated(model.name)} can serve this request: Provider "${name}" ${exchange.reason}`;
    if (exchange.requiresStoredState) return new ApiError('unsupported_parameter', message, { param });
    return new ApiError(param === undefined ? 'operation_unsupported' : 'capability_unsupported', message, { param });
  }
  const { omittedFields } = target;
  const droppedParameters =
    omittedFields.length === 0 ? exchange.droppedParameters : [...exchange.droppedParameters, ...omittedFields];
  const [param] = droppedParameters;
  if (param !== undefined && (options.isStrict || caller.isStrict)) {
    return new ApiError('capability_unsupported', `strict mode: Provider "${name}" cannot honour ${param}`, { param });
  }
  let delegates: RouteCandidate['delegates'];
  for (const { endpoints, ...delegate } of input.delegates ?? []) {
    const delegateEndpoint = endpoints.find(({ provider }) => provider === endpoint.provider);
    if (!delegateEndpoint) {
      const message = `Provider "${name}" does not serve ${quoteTruncated(delegate.model)} to you`;
      return new ApiError('capability_unsupported', message, { param: delegate.param });
    }
    delegates = [...(delegates ?? []), { ...delegate, endpoint: delegateEndpoint }];
  }
  const { choiceCount, extraOutputTokens = 0 } = request.estimate;
  const outputCap = exchange.outputCap ?? request.estimate.outputCap ?? target.outputCap;
  const maxOutputTokens = ((outputCap ?? UNCAPPED_OUTPUT_TOKENS) + extraOutputTokens) * choiceCount;
  return {
    endpoint,
    exchange,
    droppedParameters,
    outputCap,
    maxOutputTokens,
    extras: getExtraParameters(request, target),
    delegates,
  };
}

function buildTarget(request: ParsedRequest, model: Model, endpoint: Endpoint): UpstreamTarget {
  const outputCap = request.estimate.outputCap === undefined ? model.maxOutputTokens : undefined;
  const target: UpstreamTarget = {
    model: endpoint.model,
    outputCap,
    extraFields: EMPTY_ARRAY,
    omittedFields: EMPTY_ARRAY,
  };
  for (const field of request.body.fields) {
    if (request.route.fields.has(field)) continue;
    if (endpoint.extraParameters.has(field)) target.extraFields = [...target.extraFields, field];
    else target.omittedFields = [...target.omittedFields, field];
  }
  return target;
}

const findUnpricedEndpoint = ({ endpoint, delegates }: RouteCandidate): Endpoint | undefined =>
  endpoint.pricing ? delegates?.find((delegate) => !delegate.endpoint.pricing)?.endpoint : endpoint;
const isCoolingDown = ({ endpoint }: RouteCandidate): boolean =>
  endpoint.provider.circuitBreaker.isCoolingDown(endpoint.model);
const getCircuitWaitMs = ({ endpoint }: RouteCandidate): number =>
  endpoint.provider.circuitBreaker.getWaitMs(endpoint.model);
const isDegraded = (candidate: RouteCandidate): boolean => isCoolingDown(candidate) || getCircuitWaitMs(candidate) > 0;

function createWrongRouteError({ name, operation }: Model): ApiError {
  const path = ROUTES.find((route) => route.operation === operation)?.path ?? `the ${operation} route`;
  return new ApiError('operation_unsupported', `the model ${quoteTruncated(name)} is served on ${path}`, {
    param: 'model',
  });
}

function createUnpricedError({ model, provider }: Endpoint): ApiError {
  const remedy = `give it a price in a Model, or set fallbackPrice on Provider "${provider.name}"`;
  const message = `${quoteTruncated(model)} has no known price, and a Budget or Wallet applies; ${remedy}`;
  return new ApiError('no_eligible_route', message);
}

export function createCircuitOpenError({ name }: Model, candidates: RouteCandidate[]): ApiError {
  return new ApiError('overloaded', `every endpoint of ${quoteTruncated(name)} is failing, so its circuit is open`, {
    retryAfterMs: Math.min(...candidates.map(getCircuitWaitMs)),
  });
}
