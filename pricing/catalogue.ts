/** Pricing from @pydantic/genai-prices. The library supplies only the rates; `RateCard` does the arithmetic. */

import { calcPrice, findProvider, type ModelPrice } from '@pydantic/genai-prices';
import type { Operation, PriceConfig, ProviderConfig, ProviderType } from '../config/sidecar-config.ts';
import { coversOperation } from '../crds/price-coverage.ts';
import type { Pricing } from './pricing.ts';
import { maxBigInt, RateCard, resolveRates, type Tier } from './rate-card.ts';
import type { PriceContext, Usage, UsageBound } from './usage.ts';

const CATALOGUE_BY_TYPE: Record<ProviderType, string> = {
  openai: 'openai',
  azure: 'azure',
  anthropic: 'anthropic',
  gemini: 'google',
  vertex: 'google',
  bedrock: 'aws',
};

/** These providers also accept a resource name or ARN, whose last path segment is the catalogue's model name. */
const TYPES_WITH_RESOURCE_NAMES: ProviderType[] = ['gemini', 'vertex', 'bedrock'];

/** The catalogue's key for each price field, and the divisor that converts to the field's unit. Null if unlisted. */
const CATALOGUE_RATES: Record<keyof PriceConfig, { key: string; divisor: number } | null> = {
  input: { key: 'input_mtok', divisor: 1 },
  output: { key: 'output_mtok', divisor: 1 },
  cacheRead: { key: 'cache_read_mtok', divisor: 1 },
  cacheWrite: { key: 'cache_write_mtok', divisor: 1 },
  cacheWrite1h: { key: 'cache_write_1h_mtok', divisor: 1 },
  inputAudio: { key: 'input_audio_mtok', divisor: 1 },
  outputAudio: { key: 'output_audio_mtok', divisor: 1 },
  inputImage: { key: 'input_image_mtok', divisor: 1 },
  outputImage: { key: 'output_image_mtok', divisor: 1 },
  perMillionCharacters: { key: 'input_mchars', divisor: 1 },
  perSecond: { key: 'audio_hours', divisor: 3600 },
  perSearch: { key: 'web_searches_kcount', divisor: 1000 },
  perFileSearch: { key: 'storage_searches_kcount', divisor: 1000 },
  perImage: null,
  perContainer: null,
  toolImage: null,
};

/** Rate cards are cached for a minute: prices vary by date and time of day, but only at minute boundaries. */
const MINUTE_MS = 60_000;

export function findCataloguePricing(
  provider: ProviderConfig,
  name: string,
  operation: Operation,
): Pricing | undefined {
  const model = TYPES_WITH_RESOURCE_NAMES.includes(provider.type) ? name.slice(name.lastIndexOf('/') + 1) : name;
  const providerIdFromUrl =
    provider.baseUrl === undefined ? undefined : findProvider({ providerApiUrl: provider.baseUrl })?.id;
  const providerId = provider.catalogue ?? providerIdFromUrl ?? CATALOGUE_BY_TYPE[provider.type];
  const match = calcPrice({}, model, { providerId });
  // Some entries have no prices. The library computes those as free, so treat them as unpriced.
  if (!match || !coversOperation(getTierPrice(match.model_price, 0), operation)) return undefined;

  /** The conditions of each price variant, such as a service tier. */
  const variants = (match.model.price_variants ?? [])
    .filter(({ prices }) => Object.keys(prices).length > 0)
    .map(({ when }) => Object.entries(when));
  /** Keyed by the bitmask of matching variants. */
  const cardCache = new Map<number, { minute: number; card: RateCard }>();
  /** An account can default to a more expensive service tier, which is reported only in responses. */
  let lastServedContext: PriceContext | undefined;

  const getRateCard = (priceContext: PriceContext | undefined, atMs: number): RateCard => {
    let variantMask = 0;
    for (let index = 0; priceContext && index < variants.length; index++) {
      if (variants[index]?.every(([key, value]) => priceContext[key] === value)) variantMask += 2 ** index;
    }
    const minute = Math.floor(atMs / MINUTE_MS);
    const cached = cardCache.get(variantMask);
    if (cached?.minute === minute) return cached.card;

    // The model matched above, so `prices` is defined.
    const prices = calcPrice({}, model, { providerId, timestamp: new Date(atMs), priceContext })?.model_price;
    const card = new RateCard(buildTiers(prices as ModelPrice), provider.priceMultiplier);
    cardCache.set(variantMask, { minute, card });
    return card;
  };

  return {
    approximate: false,
    catalogueId: match.model.id,
    contextWindow: match.model.context_window,
    computeCostNanoUsd(usage: Usage, atMs: number): bigint {
      if (usage.priceContext) lastServedContext = usage.priceContext;
      return getRateCard(usage.priceContext, atMs).computeCostNanoUsd(usage);
    },
    computeMaxCostNanoUsd(bound: UsageBound, atMs: number): bigint {
      const standardCard = getRateCard(undefined, atMs);
      const variantCard = getRateCard(bound.priceContext ?? lastServedContext, atMs);
      const standardCost = standardCard.computeMaxCostNanoUsd(bound);
      if (variantCard === standardCard) return standardCost;
      return maxBigInt(standardCost, variantCard.computeMaxCostNanoUsd(bound));
    },
  };
}

function buildTiers(prices: ModelPrice): Tier[] {
  const tiers = Object.values(prices).flatMap((price) => (typeof price === 'object' ? price.tiers : []));
  return [...new Set([0, ...tiers.map(({ start }) => start)])]
    .sort((a, b) => a - b)
    .map((aboveTokens) => ({ aboveTokens, rates: resolveRates(getTierPrice(prices, aboveTokens)) }));
}

/** Returns the rates of the tier that contains `tokenCount`. */
function getTierPrice(prices: ModelPrice, tokenCount: number): PriceConfig {
  const price: PriceConfig = {};
  for (const [field, source] of Object.entries(CATALOGUE_RATES)) {
    const rate = source ? prices[source.key] : undefined;
    if (!source || rate === undefined) continue;
    const usd =
      typeof rate === 'number' ? rate : (rate.tiers.findLast(({ start }) => start <= tokenCount)?.price ?? rate.base);
    price[field as keyof PriceConfig] = (usd / source.divisor).toFixed(9);
  }
  return price;
}
