/** The table of billing units, from which rates, charges, holds and usage arithmetic are derived. */

import type { PriceConfig } from '../config/sidecar-config.ts';
import { type HostedToolUsage, NO_USAGE, type NonTokenUsage, type Usage } from './usage.ts';

/** A unit is named after its field in `Usage` or `Usage.tools`. */
export type BillingUnit = TokenUnit | CountUnit | ToolUnit;
type TokenUnit = Exclude<keyof Usage, keyof NonTokenUsage | 'delegated' | 'priceContext'>;
type CountUnit = Exclude<keyof NonTokenUsage, 'tools'>;
type ToolUnit = keyof HostedToolUsage;

interface RateDefinition {
  /** The price fields that can supply the rate. The first one that is set applies. */
  rateFields: (keyof PriceConfig)[];
  /** The rate in USD if none of `rateFields` is set. Default: 0. */
  defaultRate?: string;
  /** The number of units that the rate pays for. */
  scale: 1 | 1_000_000;
}

/** A model token. A hold prices all tokens of `boundField` at the highest rate among its units. */
interface TokenDefinition extends RateDefinition {
  type: 'token';
  boundField: 'inputTokens' | 'outputTokens';
  /** Set if the count is included in another unit's count. A hold uses its rate only if the bound has `boundFlag`. */
  subset?: { of: TokenUnit; boundFlag: 'media' | 'cacheWrite1h' };
}

/** Bounded by the field of the same name in `UsageBound`. */
interface CountDefinition extends RateDefinition {
  type: 'count';
  /** Whether a provider's percentage surcharge applies to the charge. */
  surchargeable: boolean;
}

type BillingUnitTable = Record<TokenUnit, TokenDefinition> &
  Record<CountUnit, CountDefinition> &
  // Bounded by the field of the same name in `UsageBound.tools`.
  Record<ToolUnit, RateDefinition & { type: 'tool' }>;

const INPUT_TOKEN = { type: 'token', scale: 1_000_000, boundField: 'inputTokens' } as const;
const OUTPUT_TOKEN = { type: 'token', scale: 1_000_000, boundField: 'outputTokens' } as const;

export const BILLING_UNITS: BillingUnitTable = {
  input: { ...INPUT_TOKEN, rateFields: ['input'] },
  inputAudio: { ...INPUT_TOKEN, rateFields: ['inputAudio', 'input'], subset: { of: 'input', boundFlag: 'media' } },
  inputImage: { ...INPUT_TOKEN, rateFields: ['inputImage', 'input'], subset: { of: 'input', boundFlag: 'media' } },
  cacheRead: { ...INPUT_TOKEN, rateFields: ['cacheRead', 'input'] },
  cacheWrite: { ...INPUT_TOKEN, rateFields: ['cacheWrite', 'input'] },
  cacheWrite1h: {
    ...INPUT_TOKEN,
    rateFields: ['cacheWrite1h', 'cacheWrite', 'input'],
    subset: { of: 'cacheWrite', boundFlag: 'cacheWrite1h' },
  },
  output: { ...OUTPUT_TOKEN, rateFields: ['output'] },
  outputAudio: { ...OUTPUT_TOKEN, rateFields: ['outputAudio', 'output'], subset: { of: 'output', boundFlag: 'media' } },
  outputImage: { ...OUTPUT_TOKEN, rateFields: ['outputImage', 'output'], subset: { of: 'output', boundFlag: 'media' } },
  images: { type: 'count', scale: 1, rateFields: ['perImage'], surchargeable: true },
  characters: { type: 'count', scale: 1_000_000, rateFields: ['perMillionCharacters'], surchargeable: true },
  seconds: { type: 'count', scale: 1, rateFields: ['perSecond'], surchargeable: true },
  // Anthropic bills $0.05 per hour with a five-minute minimum, and does not report the duration.
  codeRuns: { type: 'count', scale: 1, rateFields: ['perContainer'], defaultRate: '0.004166667', surchargeable: false },
  // A hosted tool without a rate is not free. These defaults are OpenAI's list prices; Anthropic's search costs the same.
  searches: { type: 'count', scale: 1, rateFields: ['perSearch'], defaultRate: '0.01', surchargeable: false },
  fileSearches: { type: 'tool', scale: 1, rateFields: ['perFileSearch'], defaultRate: '0.0025' },
  containerGigabytes: { type: 'tool', scale: 1, rateFields: ['perContainer'], defaultRate: '0.03' },
  imageTokens: { type: 'tool', scale: 1_000_000, rateFields: ['toolImage', 'outputImage'], defaultRate: '30' },
};

function listUnits(type: BillingUnitTable[BillingUnit]['type']): BillingUnit[] {
  return (Object.keys(BILLING_UNITS) as BillingUnit[]).filter((unit) => BILLING_UNITS[unit].type === type);
}

export const TOKEN_UNITS = listUnits('token') as TokenUnit[];
export const COUNT_UNITS = listUnits('count') as CountUnit[];
export const TOOL_UNITS = listUnits('tool') as ToolUnit[];

/** The token units that do not overlap, each with the units that its count includes. */
export const TOKEN_GROUPS = TOKEN_UNITS.filter((unit) => !BILLING_UNITS[unit].subset).map((unit) => ({
  unit,
  boundField: BILLING_UNITS[unit].boundField,
  subsets: TOKEN_UNITS.filter((subsetUnit) => BILLING_UNITS[subsetUnit].subset?.of === unit),
}));

/** Returns the number of input tokens, cached or not. */
export function countInputTokens(usage: Usage): number {
  let count = 0;
  for (const { unit, boundField } of TOKEN_GROUPS) if (boundField === 'inputTokens') count += usage[unit] ?? 0;
  return count;
}

/** Returns `usage` with the token counts of `delta` added, or subtracted if `sign` is -1. */
export function addTokens(usage: Usage, delta: Usage, sign: 1 | -1 = 1): Usage {
  const result = { ...usage };
  for (const unit of TOKEN_UNITS) if (delta[unit]) result[unit] = (usage[unit] ?? 0) + sign * delta[unit];
  return result;
}

/** Returns the part of `usage` to which a provider's percentage surcharge does not apply. */
export function selectSurchargeExemptUsage(usage: Usage): Usage {
  const result = { ...NO_USAGE };
  for (const unit of COUNT_UNITS) if (!BILLING_UNITS[unit].surchargeable) result[unit] = usage[unit];
  return result;
}
