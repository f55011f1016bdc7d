/** Prices usage at one route candidate, including surcharges and the usage of delegate models. */

import { addTokens, selectSurchargeExemptUsage } from '../../pricing/billing-units.ts';
import type { PriceContext, Usage } from '../../pricing/usage.ts';
import type { RouteCandidate } from './plan.ts';

export function computeCost(
  candidate: RouteCandidate,
  usage: Usage,
  atMs: number,
): { costNanoUsd: bigint; approximate: boolean } {
  const pricing = candidate.endpoint.pricing;
  let primaryUsage = usage;
  let costNanoUsd = 0n;
  let approximate = !pricing || pricing.approximate;
  for (const { model, usage: delegatedUsage } of usage.delegated ?? []) {
    // A provider may report a model under a longer name than the requested one.
    const delegate = candidate.delegates?.find((requested) => requested.model === model) ?? candidate.delegates?.[0];
    const delegatePricing = delegate?.endpoint.pricing;
    approximate ||= !delegatePricing || delegatePricing.approximate;
    if (!delegatePricing) continue;
    costNanoUsd += delegatePricing.computeCostNanoUsd(delegatedUsage, atMs);
    primaryUsage = addTokens(primaryUsage, delegatedUsage, -1);
  }
  if (!pricing) return { costNanoUsd, approximate };

  const listCostNanoUsd = pricing.computeCostNanoUsd(primaryUsage, atMs);
  const percent = getPricePercent(candidate, usage.priceContext);
  const exemptNanoUsd =
    percent === 100 ? 0n : pricing.computeCostNanoUsd(selectSurchargeExemptUsage(primaryUsage), atMs);
  costNanoUsd += exemptNanoUsd + applySurcharge(listCostNanoUsd - exemptNanoUsd, percent);
  return { costNanoUsd, approximate };
}

/** Returns the percentage of the list price to charge. `servedContext`, from the response, overrides the request. */
export function getPricePercent({ endpoint, extras }: RouteCandidate, servedContext?: PriceContext): number {
  return endpoint.provider.adapter.getPricePercent?.(endpoint.model, { ...extras, ...servedContext }) ?? 100;
}

export function applySurcharge(nanoUsd: bigint, percent: number): bigint {
  return percent === 100 ? nanoUsd : (nanoUsd * BigInt(percent) + 99n) / 100n;
}
