/** Resolves the limits on one caller's use of one model into the counters, buckets and JSON that the scripts read. */

import type { BucketConfig, BudgetConfig, RateLimitConfig, WalletConfig } from '../config/sidecar-config.ts';
import { DAY_MS, formatUtcDay, getPeriodBounds } from '../core/periods.ts';
import { type CounterOwner, getBucketKey, getBudgetKey, getScopeSuffix, WALLET_KEY } from './redis/keys.ts';

export interface Limits {
  namespaceUid: string;
  owner: CounterOwner;
  wallet: WalletConfig | null;
  budgets: BudgetConfig[];
  rateLimits: RateLimitConfig[];
}

export interface CounterId {
  key: string;
  /** From `getScopeSuffix`; empty for an organization-wide counter. */
  scopeSuffix: string;
}

export interface Counter extends CounterId {
  /** Undefined if the counter only tracks spend. */
  capNanoUsd?: string | undefined;
  isBlocking?: boolean;
  warnFromNanoUsd?: number;
  expiresAtMs?: number | undefined;
  /** Undefined for the Wallet's counter and for a scoped Budget's organization total. */
  budget?: BudgetConfig;
  resetsAtMs?: number;
}

export interface Bucket extends BucketConfig {
  /** With Key scope, the script appends the caller's name, so that callers can share one `ResolvedLimits`. */
  key: string;
  kind: 'requests' | 'tokens';
  windowMs: number;
  /** `limit` as a string, precomputed for response headers. */
  limitText: string;
  rateLimit: RateLimitConfig;
}

/** Limits resolved for the interval from `startsAtMs` to `endsAtMs`, which contains no period boundary. */
export interface ResolvedLimits {
  startsAtMs: number;
  endsAtMs: number;
  counters: Counter[];
  buckets: Bucket[];
  outageAllowanceNanoUsd: bigint;
  /** The counters and UTC day to charge. Each hold stores a copy. */
  accountJson: string;
  /** A flat array: `endsAtMs`, then each counter's blocking amount and warning threshold, or `false` for none. */
  capsJson: string;
  /**
   * A flat array of six values per bucket: its key, whether it is per caller, whether it counts tokens, its limit, its
   * window in ms, and whether it blocks.
   */
  bucketsJson: string;
}

const WINDOW_MS = { second: 1000, minute: 60_000, hour: 3_600_000, day: DAY_MS };
/** Retention after a period ends, for late charges and reads of that period. `snapshot.lua` uses the same value. */
const COUNTER_RETENTION_MS = 35 * DAY_MS;

export function resolveLimits(limits: Limits, atMs: number): ResolvedLimits {
  const { namespaceUid, owner, wallet, budgets, rateLimits } = limits;
  let { startsAtMs, endsAtMs } = getPeriodBounds('day', 'UTC', atMs);
  const counters: Counter[] = [
    { key: WALLET_KEY, scopeSuffix: '', capNanoUsd: wallet?.creditsNanoUsd ?? undefined, isBlocking: true },
  ];

  for (const budget of budgets) {
    const period = getPeriodBounds(budget.period, budget.timeZone, atMs);
    startsAtMs = Math.max(startsAtMs, period.startsAtMs);
    endsAtMs = Math.min(endsAtMs, period.endsAtMs);
    const key = getBudgetKey(budget.name, period.id);
    const scopeSuffix = getScopeSuffix(budget, owner);
    const expiresAtMs = budget.period === 'total' ? undefined : period.endsAtMs + COUNTER_RETENTION_MS;
    const warnFromNanoUsd = (Number(budget.amountNanoUsd) * Math.min(100, ...budget.warnAt)) / 100;
    const isBlocking = budget.action === 'Block';
    counters.push({
      key,
      scopeSuffix,
      capNanoUsd: budget.amountNanoUsd,
      isBlocking,
      warnFromNanoUsd,
      expiresAtMs,
      budget,
      resetsAtMs: period.endsAtMs,
    });
    // The organization's total is also tracked, in case the Budget's scope is later widened.
    if (scopeSuffix !== '') counters.push({ key, scopeSuffix: '', expiresAtMs });
  }

  const caps = counters.flatMap(({ capNanoUsd, isBlocking, warnFromNanoUsd }) => [
    (isBlocking && capNanoUsd) ?? false,
    warnFromNanoUsd ?? false,
  ]);
  const buckets = rateLimits.flatMap((rateLimit) => buildBuckets(rateLimit, owner.pod));
  const bucketFields = buckets.flatMap(({ key, kind, limit, windowMs, rateLimit }) => {
    return [key, rateLimit.scope === 'Key', kind === 'tokens', limit, windowMs, rateLimit.action === 'Block'];
  });
  return {
    startsAtMs,
    endsAtMs,
    counters,
    buckets,
    outageAllowanceNanoUsd: BigInt(wallet?.outageAllowanceNanoUsd ?? 0),
    accountJson: serializeAccount(namespaceUid, startsAtMs, counters),
    capsJson: JSON.stringify([endsAtMs, ...caps]),
    bucketsJson: JSON.stringify(bucketFields),
  };
}

/** Writes the stored JSON of an account. Other versions read it, so its keys must not change. */
function serializeAccount(namespaceUid: string, startsAtMs: number, counters: Counter[]): string {
  return JSON.stringify({
    uid: namespaceUid,
    day: formatUtcDay(startsAtMs),
    startsAt: startsAtMs,
    counters: counters.map(({ key, scopeSuffix, expiresAtMs }) => ({ key, who: scopeSuffix, expiresAt: expiresAtMs })),
    // Version 0.1 cannot reap a hold without this field.
    buckets: [],
  });
}

function buildBuckets(rateLimit: RateLimitConfig, pod: string): Bucket[] {
  return (['requests', 'tokens'] as const).flatMap((kind): Bucket | [] => {
    if (!rateLimit[kind]) return [];
    const { limit, per } = rateLimit[kind];
    const key = getBucketKey(rateLimit.name, kind, getScopeSuffix(rateLimit, { caller: '', pod }));
    return { limit, per, key, kind, windowMs: WINDOW_MS[per], limitText: String(limit), rateLimit };
  });
}

/** Caches the result of `resolveLimits` until a period ends. */
export class ResolvedLimitsCache {
  readonly limits: Limits;
  #resolved: ResolvedLimits | undefined;

  constructor(limits: Limits) {
    this.limits = limits;
  }

  /** Whether a Budget or a finite Wallet applies. */
  get hasSpendLimit(): boolean {
    return this.limits.budgets.length > 0 || typeof this.limits.wallet?.creditsNanoUsd === 'string';
  }

  resolve(nowMs: number): ResolvedLimits {
    if (!this.#resolved || nowMs >= this.#resolved.endsAtMs || nowMs < this.#resolved.startsAtMs) {
      this.#resolved = resolveLimits(this.limits, nowMs);
    }
    return this.#resolved;
  }
}
