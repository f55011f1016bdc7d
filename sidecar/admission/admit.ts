/** Reserves a request's funds and rate-limit tokens in the ledger, retrying while other requests hold the funds. */

import { setTimeout as sleep } from 'node:timers/promises';
import type { ApiError } from '../../core/errors.ts';
import type { IdempotencyLock, Reservation } from '../../ledger/client/entries.ts';
import type { Ledger } from '../../ledger/client/ledger.ts';
import type { Admitted, Replay } from '../../ledger/scripts/outcomes.ts';
import type { RequestContext, Services } from '../context.ts';
import { computeHoldNanoUsd } from '../routing/hold.ts';
import type { Plan, RoutingInput } from '../routing/plan.ts';
import { createRejectionError } from './rejections.ts';

export interface AdmittedRequest {
  outcome: 'admitted';
  /** The bucket levels and budget warnings at the time of admission. */
  limitState: Admitted;
  reservation: Reservation;
  /** On Redis' clock. */
  admittedAtMs: number;
}

/** Token buckets reserve the expected output tokens of a request, not the maximum. */
const DEFAULT_OUTPUT_TOKENS = 4096;
const INITIAL_BACKOFF_MS = 10;
const MAX_BACKOFF_MS = 200;

export async function admitRequest(
  { response }: RequestContext,
  input: RoutingInput,
  plan: Plan,
  idempotencyLock: IdempotencyLock | undefined,
  { ledger, resourceLimits }: Services,
): Promise<AdmittedRequest | Replay> {
  let deadlineMs: number | undefined;
  for (let backoffMs = INITIAL_BACKOFF_MS; ; backoffMs = Math.min(2 * backoffMs, MAX_BACKOFF_MS)) {
    const admittedAtMs = ledger.now();
    const reservation = buildReservation(response.requestId, input, plan, idempotencyLock, admittedAtMs);
    const result = await ledger.admit(reservation);
    if (result.outcome === 'admitted') return { outcome: 'admitted', limitState: result, reservation, admittedAtMs };
    if (result.outcome === 'replay') return result;

    deadlineMs ??= performance.now() + resourceLimits.contentionTimeoutMs;
    const isTransient = result.outcome === 'contended' || result.outcome === 'retry';
    if (!isTransient || response.isClientDisconnected || performance.now() >= deadlineMs) {
      throw createRejectionError(result, input.request, reservation.holdNanoUsd);
    }
    // The jitter keeps the waiting requests of several sidecars from retrying at the same moment.
    await sleep(backoffMs * (0.5 + Math.random() / 2));
  }
}

/** For a request that cannot be dispatched: an earlier use of its idempotency key takes precedence over `rejection`. */
export async function findReplayOrReject(
  { response }: RequestContext,
  { request, caller, model }: RoutingInput,
  idempotencyLock: IdempotencyLock | undefined,
  rejection: ApiError,
  ledger: Ledger,
): Promise<Replay> {
  if (!idempotencyLock) throw rejection;
  const emptyReservation: Reservation = {
    id: response.requestId,
    caller: caller.name,
    limits: caller.limitSet.selectLimits(model, [], true).resolve(ledger.now()),
    usageRowJson: '',
    holdNanoUsd: 0n,
    promptNanoUsd: 0n,
    promptTokens: 0,
    reservedTokens: 0,
    idempotencyLock,
    getObservedUsage: undefined,
  };
  const result = await ledger.admit(emptyReservation, true);
  if (result.outcome === 'replay') return result;
  const isKeyUnused = result.outcome === 'admitted' || result.outcome === 'key-unused';
  throw isKeyUnused ? rejection : createRejectionError(result, request, 0n);
}

function buildReservation(
  requestId: string,
  { request, caller }: RoutingInput,
  plan: Plan,
  idempotencyLock: IdempotencyLock | undefined,
  atMs: number,
): Reservation {
  const { endpoint, outputCap = DEFAULT_OUTPUT_TOKENS } = plan.candidates[0];
  const { estimatedInputTokens: promptTokens, choiceCount, images, characters, seconds } = request.estimate;
  const promptUsage = { input: promptTokens, cacheRead: 0, cacheWrite: 0, output: 0, images, characters, seconds };
  const isFree = request.route.isFree;
  return {
    id: requestId,
    caller: caller.name,
    limits: plan.limitsCache.resolve(atMs),
    usageRowJson: caller.serializeUsageRow(endpoint),
    holdNanoUsd: isFree ? 0n : computeHoldNanoUsd(request, plan, atMs),
    promptNanoUsd: isFree ? 0n : (endpoint.pricing?.computeCostNanoUsd(promptUsage, atMs) ?? 0n),
    promptTokens,
    reservedTokens: isFree ? 0 : promptTokens + Math.min(outputCap, DEFAULT_OUTPUT_TOKENS) * choiceCount,
    idempotencyLock,
    getObservedUsage: undefined,
    indexInSet: undefined,
    isClosing: false,
  };
}
