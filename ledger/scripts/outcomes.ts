/** The outcomes that the Lua scripts return, and the decoder of admit replies. `index.ts` inlines their codes. */

import type { Bucket, Counter, ResolvedLimits } from '../resolved-limits.ts';

export interface BucketLevel {
  bucket: Bucket;
  /** Exceeds the limit while the bucket is in debt. */
  used: number;
}

/** The bucket of each kind with the least remaining capacity. */
export interface BucketLevels {
  requests: BucketLevel | undefined;
  tokens: BucketLevel | undefined;
}

export interface Admitted extends BucketLevels {
  outcome: 'admitted';
  /** The counters of Budgets that are past a warning threshold. */
  warnings: Counter[] | undefined;
  /** A warn-only bucket that would otherwise have rejected the request. */
  exceeded: Bucket | undefined;
}

/** The result of an earlier request with the same idempotency key. */
export interface Replay extends BucketLevels {
  outcome: 'replay';
  requestId: string;
  /** Undefined if the response was too large to store. */
  response: Buffer | undefined;
}

type AdmissionWithValues =
  | Admitted
  | Replay
  | { outcome: 'no-funds'; counter: Counter; spentNanoUsd: bigint }
  | ({ outcome: 'rate-limited'; bucket: Bucket; waitMs: number } & BucketLevels);

/** The result of an admit, or `unavailable` if the script returned none. */
export type Admission =
  | AdmissionWithValues
  | { outcome: Exclude<ReturnType<typeof OUTCOMES.admit.decode>, AdmissionWithValues['outcome']> | 'unavailable' };

interface OutcomeTable<Outcome> {
  codes: Record<string, number>;
  /** Returns the outcome whose code is the first element of `reply`. */
  decode(reply: unknown): Outcome;
}

/** An outcome's code is its index in `outcomes`. Codes are never stored, so the order may change between versions. */
function defineOutcomes<const Outcome extends string>(outcomes: Outcome[]): OutcomeTable<Outcome> {
  return {
    codes: Object.fromEntries(outcomes.map((outcome, code) => [outcome, code])),
    decode: (reply) => outcomes[(reply as [number])[0]] as Outcome,
  };
}

export const OUTCOMES = {
  admit: defineOutcomes([
    'admitted',
    'replay',
    'no-funds',
    'rate-limited',
    'retry', // A missed deadline, an ended period, paused admissions, or too many replays in one batch.
    'redis-full',
    'contended', // The funds exist, but other requests hold them.
    'key-unused', // A lookup-only admit found no earlier use of the idempotency key.
    'key-reused',
    'in-progress',
    'response-store-full', // The organization's storage for idempotent responses is full.
  ]),
  batch: defineOutcomes([
    'applied',
    'duplicate',
    'sequence-gap', // Redis has lost confirmed batches.
    'checkpoint-missing', // Redis is older than the checkpoint that the sidecar requires.
  ]),
  snapshot: defineOutcomes(['current', 'behind', 'taken']),
  rollback: defineOutcomes(['current', 'restored']),
};

export function decodeAdmission(reply: unknown[], { counters, buckets }: ResolvedLimits): Admission {
  const outcome = OUTCOMES.admit.decode(reply);
  switch (outcome) {
    case 'admitted': {
      const exceeded = reply[5] === 0 ? undefined : getByLuaIndex(buckets, reply[5]);
      const warnings = (reply[6] as number[] | undefined)?.map((index) => getByLuaIndex(counters, index));
      return { outcome, ...decodeBucketLevels(reply, buckets), exceeded, warnings };
    }
    case 'replay': {
      const stored = reply[5] as Buffer;
      const lineEnd = stored.indexOf('\n');
      const requestId = stored.toString('latin1', 0, lineEnd < 0 ? undefined : lineEnd).split(' ')[2] as string;
      const response = lineEnd < 0 ? undefined : stored.subarray(lineEnd + 1);
      return { outcome, ...decodeBucketLevels(reply, buckets), requestId, response };
    }
    case 'no-funds':
      return { outcome, counter: getByLuaIndex(counters, reply[1]), spentNanoUsd: BigInt(String(reply[2])) };
    case 'rate-limited': {
      const bucket = getByLuaIndex(buckets, reply[5]);
      return { outcome, ...decodeBucketLevels(reply, buckets), bucket, waitMs: reply[6] as number };
    }
    default:
      return { outcome };
  }
}

function decodeBucketLevels(reply: unknown[], buckets: Bucket[]): BucketLevels {
  const decodeLevel = (index: unknown, thousandths: unknown): BucketLevel | undefined =>
    index ? { bucket: getByLuaIndex(buckets, index), used: (thousandths as number) / 1000 } : undefined;
  return { requests: decodeLevel(reply[1], reply[2]), tokens: decodeLevel(reply[3], reply[4]) };
}

function getByLuaIndex<Item>(items: Item[], oneBasedIndex: unknown): Item {
  return items[(oneBasedIndex as number) - 1] as Item;
}
