/** Computes charges and holds from one set of rates, in integer arithmetic. */

import type { PriceConfig } from '../config/sidecar-config.ts';
import { MAX_NANO_USD, toNano } from '../core/money.ts';
import {
  BILLING_UNITS,
  type BillingUnit,
  COUNT_UNITS,
  countInputTokens,
  TOKEN_GROUPS,
  TOKEN_UNITS,
  TOOL_UNITS,
} from './billing-units.ts';
import type { NonTokenUsage, Usage, UsageBound } from './usage.ts';

/** Nano-dollars per million units. */
type Rates = Record<BillingUnit, bigint>;

/** The rates for all units of a request that has more than `aboveTokens` input tokens. */
export interface Tier {
  aboveTokens: number;
  rates: Rates;
}

const MILLION = 1_000_000n;

/** Returns the rate of every billing unit, with fallbacks and defaults for the fields that `price` omits. */
export function resolveRates(price: PriceConfig): Rates {
  const entries = Object.entries(BILLING_UNITS).map(([unit, { rateFields, defaultRate = '0', scale }]) => {
    const usd = rateFields.map((field) => price[field]).find((rate) => rate !== undefined) ?? defaultRate;
    return [unit, (toNano(usd) * MILLION) / BigInt(scale)];
  });
  return Object.fromEntries(entries);
}

export class RateCard {
  /** In ascending order of `aboveTokens`, starting at 0. */
  readonly #tiers: Tier[];
  readonly #multiplier: bigint;
  readonly #divisor: bigint;

  constructor(tiers: Tier[], multiplier: string) {
    this.#tiers = tiers;
    // Scale by as few digits as possible: BigInt arithmetic is much faster while values fit in 64 bits.
    const [integerPart, fraction = ''] = multiplier.split('.');
    this.#multiplier = BigInt(integerPart + fraction);
    this.#divisor = MILLION * 10n ** BigInt(fraction.length);
  }

  computeCostNanoUsd(usage: Usage): bigint {
    const inputTokens = countInputTokens(usage);
    let { rates } = this.#tiers[0] as Tier;
    for (const tier of this.#tiers) if (inputTokens > tier.aboveTokens) rates = tier.rates;

    let total = computeNonTokenCost(usage, rates);
    for (const { unit, subsets } of TOKEN_GROUPS) {
      let remaining = usage[unit] ?? 0;
      for (const subset of subsets) {
        const count = Math.min(usage[subset] ?? 0, remaining);
        total = addCost(total, count, rates, subset);
        remaining -= count;
      }
      total = addCost(total, remaining, rates, unit);
    }
    return this.#toNanoUsd(total);
  }

  /** Prices every token at the highest rate that could apply to it. */
  computeMaxCostNanoUsd(bound: UsageBound): bigint {
    let maxCost = 0n;
    for (const { aboveTokens, rates } of this.#tiers) {
      if (aboveTokens > 0 && bound.inputTokens <= aboveTokens) break;
      let total = computeNonTokenCost(bound, rates);
      total = addCost(total, bound.inputTokens, rates, findMaxRateUnit(rates, bound, 'input'));
      total = addCost(total, bound.outputTokens, rates, findMaxRateUnit(rates, bound, 'output'));
      maxCost = maxBigInt(maxCost, total);
    }
    return this.#toNanoUsd(maxCost);
  }

  /** Applies the multiplier to `total`, which is in millionths of a nano-dollar, and rounds up. */
  #toNanoUsd(total: bigint): bigint {
    const nanoUsd = (total * this.#multiplier + this.#divisor - 1n) / this.#divisor;
    return nanoUsd > MAX_NANO_USD ? MAX_NANO_USD : nanoUsd;
  }
}

/** Returns the unit with the highest rate among those that `bound` allows and that share `baseUnit`'s bound field. */
function findMaxRateUnit(rates: Rates, bound: UsageBound, baseUnit: 'input' | 'output'): BillingUnit {
  const field = BILLING_UNITS[baseUnit].boundField;
  let maxUnit: BillingUnit = baseUnit;
  for (const unit of TOKEN_UNITS) {
    const { boundField, subset } = BILLING_UNITS[unit];
    if (boundField === field && (!subset || bound[subset.boundFlag]) && rates[unit] > rates[maxUnit]) maxUnit = unit;
  }
  return maxUnit;
}

function computeNonTokenCost(usage: NonTokenUsage, rates: Rates): bigint {
  let total = 0n;
  for (const unit of COUNT_UNITS) total = addCost(total, usage[unit], rates, unit);
  if (usage.tools) for (const unit of TOOL_UNITS) total = addCost(total, usage.tools[unit], rates, unit);
  return total;
}

function addCost(total: bigint, count: number | undefined, rates: Rates, unit: BillingUnit): bigint {
  return count ? total + BigInt(Math.ceil(count)) * rates[unit] : total;
}

export function maxBigInt(a: bigint, b: bigint): bigint {
  return a > b ? a : b;
}
