/** Selects an endpoint's pricing: the Model's `price`, then the catalogue, then the Provider's `fallbackPrice`. */

import type { Operation, PriceConfig, ProviderConfig } from '../config/sidecar-config.ts';
import { coversOperation } from '../crds/price-coverage.ts';
import { RateCard, resolveRates } from './rate-card.ts';
import type { Usage, UsageBound } from './usage.ts';

export interface Pricing {
  /** True for a `fallbackPrice`, whose charges are marked as estimated. */
  readonly approximate: boolean;
  /** The catalogue's id for the model. Unlike the model names that clients send, it has bounded cardinality. */
  readonly catalogueId?: string;
  readonly contextWindow?: number | undefined;
  computeCostNanoUsd(usage: Usage, atMs: number): bigint;
  computeMaxCostNanoUsd(bound: UsageBound, atMs: number): bigint;
}

/** The exports of catalogue.ts, which is imported only if a config needs it. */
export interface Catalogue {
  findCataloguePricing(provider: ProviderConfig, model: string, operation: Operation): Pricing | undefined;
}

export function findPricing(
  provider: ProviderConfig,
  endpoint: { model: string; price?: PriceConfig | undefined },
  operation: Operation,
  catalogue: Catalogue | undefined,
): Pricing | undefined {
  if (endpoint.price) return createFixedPricing(endpoint.price, provider, false);
  const cataloguePricing = catalogue?.findCataloguePricing(provider, endpoint.model, operation);
  if (cataloguePricing) return cataloguePricing;
  const { fallbackPrice } = provider;
  if (!fallbackPrice || !coversOperation(fallbackPrice, operation)) return undefined;
  return createFixedPricing(fallbackPrice, provider, true);
}

function createFixedPricing(price: PriceConfig, { priceMultiplier }: ProviderConfig, approximate: boolean): Pricing {
  const card = new RateCard([{ aboveTokens: 0, rates: resolveRates(price) }], priceMultiplier);
  return {
    approximate,
    computeCostNanoUsd: (usage) => card.computeCostNanoUsd(usage),
    computeMaxCostNanoUsd: (bound) => card.computeMaxCostNanoUsd(bound),
  };
}
