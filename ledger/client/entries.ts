/** A request's reservation, and encoders for its entries. Arguments are in the order of the Lua `operations`. */

import type { Indexed } from '../../core/indexed-set.ts';
import { type StoredRecord, serializeRecord } from '../records.ts';
import type { ResolvedLimits } from '../resolved-limits.ts';
import type { BatchEncoder, EncodedEntry } from './batch.ts';

/** The hash of an idempotency key, and the fingerprint of the request that uses it. Neither contains spaces. */
export interface IdempotencyLock {
  key: string;
  fingerprint: string;
}

export interface Reservation extends Indexed {
  id: string;
  /** `key/NAME` or `serviceaccount/NAME`; selects the buckets with Key scope. */
  caller: string;
  /** Resolved at admission, so that the request is charged to the period that admitted it. */
  limits: ResolvedLimits;
  /** The serialized `UsageRowKey` to charge if the hold is reaped. */
  usageRowJson: string;
  holdNanoUsd: bigint;
  promptNanoUsd: bigint;
  promptTokens: number;
  reservedTokens: number;
  idempotencyLock: IdempotencyLock | undefined;
  /** Returns the cost and output tokens observed so far. Set once the response has started streaming. */
  getObservedUsage: (() => [costNanoUsd: bigint, outputTokens: number]) | undefined;
  /** True while the request's settle or release entry is unconfirmed. Set by the ledger. */
  isClosing?: boolean;
}

export interface Charge {
  /** `record.row`, serialized. */
  usageRowJson: string;
  record: StoredRecord;
  /** The ids of state that the request created at a provider, and the endpoint that stores it. */
  storedState?: { endpoint: string; ids: string[] } | undefined;
}

export interface Settlement extends Charge {
  /** False for a failure that cost nothing, which stays out of the usage history. */
  billed: boolean;
  /** The successful response to store under the idempotency key; empty if too large. Undefined releases the lock. */
  response?: string | Buffer | undefined;
}

export function encodeAdmit(reservation: Reservation, isLookupOnly: boolean, encoder: BatchEncoder): EncodedEntry {
  const { idempotencyLock } = reservation;
  encoder.setContext(reservation.caller, reservation.limits, reservation.usageRowJson);
  return [
    'admit',
    reservation.id,
    String(reservation.holdNanoUsd),
    String(reservation.promptNanoUsd),
    String(reservation.promptTokens),
    reservation.reservedTokens,
    encoder.attachShared(reservation.limits.capsJson),
    idempotencyLock?.key ?? false,
    idempotencyLock?.fingerprint ?? false,
    isLookupOnly,
  ];
}

export function encodeRestore(reservation: Reservation, encoder: BatchEncoder): EncodedEntry {
  const [, ...parameters] = encodeAdmit(reservation, false, encoder);
  return ['restore', ...parameters];
}

export function encodeEstimate(
  reservation: Reservation,
  { usageRowJson, record, storedState }: Charge,
  encoder: BatchEncoder,
): EncodedEntry {
  const { idempotencyLock } = reservation;
  const remainingNanoUsd = reservation.holdNanoUsd - BigInt(record.cost);
  encoder.setContext(reservation.caller, reservation.limits, usageRowJson);
  return [
    'estimate',
    reservation.id,
    encoder.attach(serializeRecord(record)),
    remainingNanoUsd > 0n ? String(remainingNanoUsd) : '0',
    record.cost,
    String(reservation.promptTokens),
    reservation.reservedTokens,
    encodeStoredState(storedState),
    idempotencyLock?.key ?? false,
    idempotencyLock?.fingerprint ?? false,
  ];
}

export function encodeSettle(reservation: Reservation, settlement: Settlement, encoder: BatchEncoder): EncodedEntry {
  const { idempotencyLock } = reservation;
  const { usageRowJson, record, billed, response, storedState } = settlement;
  const [input, cacheRead, cacheWrite, output] = record.usage;
  const responseRange = idempotencyLock && response !== undefined ? encoder.attachResponse(response) : undefined;
  encoder.setContext(reservation.caller, reservation.limits, usageRowJson);
  return [
    'settle',
    reservation.id,
    encoder.attach(serializeRecord(record)),
    record.cost,
    reservation.reservedTokens,
    billed,
    record.estimated,
    input,
    cacheRead,
    cacheWrite,
    output,
    encodeStoredState(storedState),
    idempotencyLock?.key ?? false,
    idempotencyLock?.fingerprint ?? false,
    responseRange?.[0] ?? false,
    responseRange?.[1] ?? false,
  ];
}

function encodeStoredState(storedState: Charge['storedState']): string[] | false {
  if (!storedState) return false;
  // cjson rejects a lone surrogate, which would fail the whole batch.
  return [storedState.endpoint, ...storedState.ids].map((text) => text.toWellFormed());
}

export function encodeRelease(reservation: Reservation, encoder: BatchEncoder): EncodedEntry {
  encoder.setContext(reservation.caller, reservation.limits, reservation.usageRowJson);
  return ['release', reservation.id, reservation.reservedTokens, reservation.idempotencyLock?.key ?? false];
}
