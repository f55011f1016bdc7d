/**
 * The key names, hash fields and enumerated values that are stored in Redis. Sidecars of different versions share one
 * Redis, so the strings must never change. `scripts/index.ts` inlines the tables into the Lua scripts.
 *
 * Key names are relative to `getKeyPrefix`. Every variable part is a Kubernetes name, a hash or a generated id, so no
 * name can escape that prefix.
 */

import type { LimitConfig } from '../../config/sidecar-config.ts';

export const META_KEY = 'meta';
export const WALLET_KEY = 'wallet';

/** A value that ends in a colon is a prefix. */
export const KEY = {
  budget: 'budget:',
  budgetHistory: 'history:',
  bucket: 'bucket:',
  /** Sorted set of counter names, scored by expiry time. */
  counterIndex: 'counters',
  /** Hash from a Budget's name to the marker of its last rejection. */
  rejections: 'refusals',
  /** Hash from `<measure> <usage row>` to the total for one UTC day. */
  usage: 'usage:',
  /** Sorted sets of sidecar ids, scored by the time of renewal and of expiry respectively. */
  leases: 'leases',
  expiredLeases: 'lapsed',
  sidecar: 'sidecar:',
  holds: 'holds:',
  /** Hash from an hour to the bytes of idempotent responses stored in that hour. */
  responseBytes: 'answer-bytes',
  /** Never exists; the target of a write that only checks ACL permissions. */
  permissionProbe: 'nothing',

  // These follow `<namespace UID>:`. An index is a list of ids, newest first.
  idempotency: 'answer:',
  record: 'request:',
  recordIndex: 'requests',
  storedState: 'state:',
  storedStateIndex: 'states',
} as const;

export const FIELD = {
  // Fields of a counter, each followed by a scope suffix.
  spent: 'spent',
  held: 'held',

  // Fields of `META_KEY`.
  checkpoint: 'checkpoint',
  /** The highest checkpoint number that a sidecar is waiting for. */
  requiredCheckpoint: 'awaited',
  pausedUntil: 'pausedUntil',
  configVersion: 'configVersion',
  configPublishedAt: 'configPublishedAt',

  // Fields of a sidecar.
  sequence: 'sequence',
  /** The last batch that the usage history included when a checkpoint was restored. */
  historySequence: 'historyThrough',
  sidecarVersion: 'version',
  observedUsage: 'seen',
  reaped: 'reaped',

  // Field of a Budget's history.
  firstSample: 'first',
} as const;

export const MEASURE = {
  requests: 'requests',
  cost: 'cost',
  estimatedCost: 'estimatedCost',
  input: 'input',
  cacheRead: 'cacheRead',
  cacheWrite: 'cacheWrite',
  output: 'output',
} as const;

export const HOLD_STAGE = { held: 'held', estimated: 'estimated', reaped: 'reaped' } as const;
export const LOCK_STATE = { running: 'running', stored: 'stored', tooLarge: 'too-big' } as const;

/** The hash tag puts all of an organization's keys in one cluster slot, so one script can access any of them. */
export function getKeyPrefix(organization: string): string {
  return `bursar:v1:{${organization}}:`;
}

/** Followed by a month. The dot prevents a collision with a namespace's name. */
export const ORGANIZATION_INDEX_PREFIX: string = getKeyPrefix('.roster');
/** Exists for a day after a rebuild. It shares the index's hash tag, so that neither is lost without the other. */
export const ORGANIZATION_INDEX_REBUILT_KEY: string = `${ORGANIZATION_INDEX_PREFIX}searched`;

export function getScriptKeys(organization: string): [string, string] {
  return [getKeyPrefix(organization), getKeyPrefix(organization) + META_KEY];
}

export const getBudgetKey = (name: string, periodId: string): string => `${KEY.budget}${name}:${periodId}`;
export const getBucketKey = (name: string, kind: string, suffix: string): string =>
  `${KEY.bucket}${name}:${kind}${suffix}`;
export const getRecordKey = (namespaceUid: string, id: string): string => `${namespaceUid}:${KEY.record}${id}`;
export const getRecordIndexKey = (namespaceUid: string): string => `${namespaceUid}:${KEY.recordIndex}`;
export const getStoredStateKey = (namespaceUid: string, id: string): string =>
  `${namespaceUid}:${KEY.storedState}${id}`;
export const getUsageKey = (day: string): string => KEY.usage + day;

/** Identifies the period and amount of a rejection, so that the marker stops matching when either changes. */
export function formatRejectionMarker(counterKey: string, amountNanoUsd: bigint | string | undefined): string {
  return `${counterKey} ${amountNanoUsd}`;
}

/** Selects a request's counters and buckets for limits with Key or Pod scope. */
export interface CounterOwner {
  /** `key/NAME` or `serviceaccount/NAME`. */
  caller: string;
  pod: string;
}

/** Returns the suffix of a counter's fields or a bucket's key that makes it specific to one caller or pod. */
export function getScopeSuffix({ scope }: Pick<LimitConfig, 'scope'>, { caller, pod }: CounterOwner): string {
  if (scope === 'Organization') return '';
  return scope === 'Key' ? `:${caller}` : `:pod/${pod}`;
}
