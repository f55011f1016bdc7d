/**
 * Samples of a Budget's counter over one period. The usage history cannot replace them, because it has no labels and a
 * resolution of one UTC day.
 */

import type { BudgetConfig } from '../../config/sidecar-config.ts';
import { DAY_MS, getPeriodBounds, type Period, type PeriodBounds } from '../../core/periods.ts';
import type { RedisClient } from '../redis/connection.ts';
import { FIELD, getBudgetKey, getKeyPrefix, KEY } from '../redis/keys.ts';

export interface CounterSample {
  atMs: number;
  spentNanoUsd: bigint;
}

type TrackedBudget = Pick<BudgetConfig, 'name' | 'period' | 'timeZone' | 'scope'>;

const MINUTE_MS = 60_000;
/** The period's first sample and the last sample of each interval are stored: about 100 per period. */
export const SAMPLE_INTERVAL_MS: Record<Period, number> = {
  hour: MINUTE_MS,
  day: 15 * MINUTE_MS,
  week: 120 * MINUTE_MS,
  month: 360 * MINUTE_MS,
  total: DAY_MS,
};
/** A history expires with its period. For the `total` period, each sample renews this TTL. */
const MAX_TTL_MS = 35 * DAY_MS;

export class BudgetHistory {
  readonly #redis: RedisClient;
  readonly #prefix: string;
  readonly #budget: TrackedBudget;

  constructor(redis: RedisClient, organization: string, budget: TrackedBudget) {
    this.#redis = redis;
    this.#prefix = getKeyPrefix(organization);
    this.#budget = budget;
  }

  async add({ atMs, spentNanoUsd }: CounterSample): Promise<void> {
    const { key, endsAtMs } = this.#resolvePeriod(atMs);
    const sample = `${atMs} ${spentNanoUsd}`;
    await Promise.all([
      this.#redis.hsetnx(key, FIELD.firstSample, sample),
      this.#redis.hset(key, Math.floor(atMs / SAMPLE_INTERVAL_MS[this.#budget.period]), sample),
      this.#redis.pexpire(key, Math.min(endsAtMs - atMs, MAX_TTL_MS)),
    ]);
  }

  /** Returns the samples before `atMs` in the same period, oldest first. */
  async readBefore(atMs: number): Promise<CounterSample[]> {
    const { key, startsAtMs } = this.#resolvePeriod(atMs);
    return [...new Set(await this.#redis.hvals(key))]
      .map((text) => text.split(' '))
      .map(([time, spent = 0]) => ({ atMs: Number(time), spentNanoUsd: BigInt(spent) }))
      .filter((sample) => startsAtMs <= sample.atMs && sample.atMs < atMs)
      .sort((a, b) => a.atMs - b.atMs);
  }

  /** The scope determines which counter is sampled, so it is part of the key. */
  #resolvePeriod(atMs: number): PeriodBounds & { key: string } {
    const { name, period, timeZone, scope } = this.#budget;
    const bounds = getPeriodBounds(period, timeZone, atMs);
    return { ...bounds, key: `${this.#prefix}${KEY.budgetHistory}${scope}:${getBudgetKey(name, bounds.id)}` };
  }
}
