import type { Usage } from '../../pricing/usage.ts';
import { NO_USAGE } from '../../pricing/usage.ts';
import type { UsageMeter } from '../protocols/meter.ts';
import type { ParsedRequest } from '../protocols/request.ts';
import { computeCost } from '../routing/cost.ts';
import type { RouteCandidate } from '../routing/plan.ts';

/** What a request is charged, and for which endpoint. */
export interface Charge {
  candidate: RouteCandidate;
  usage: Usage;
  costNanoUsd: bigint;
  isEstimated: boolean;
  /** False for a free route, and for a failure that the provider does not bill. */
  isBilled: boolean;
}

/** Uses the prices in effect at `admittedAtMs`, as the hold did. */
export function computeCharge(
  request: ParsedRequest,
  candidate: RouteCandidate,
  meter: UsageMeter,
  admittedAtMs: number,
): Charge {
  if (request.route.isFree) return createZeroCharge(candidate);
  const pricing = candidate.endpoint.pricing;
  const usage = meter.getUsage(request.estimate, candidate.maxOutputTokens);
  const { costNanoUsd, approximate } = computeCost(candidate, usage, admittedAtMs);
  if (meter.hasExactUnits && !meter.isExact && pricing) {
    // A charge per image, character or second is exact even if the token counts are estimated.
    const usageWithoutTokens = { ...usage, ...NO_USAGE };
    if (pricing.computeCostNanoUsd(usageWithoutTokens, admittedAtMs) === costNanoUsd) {
      return { candidate, usage: usageWithoutTokens, costNanoUsd, isEstimated: pricing.approximate, isBilled: true };
    }
  }
  return { candidate, usage, costNanoUsd, isEstimated: !meter.isExact || approximate, isBilled: true };
}

export function createZeroCharge(candidate: RouteCandidate): Charge {
  return { candidate, usage: NO_USAGE, costNanoUsd: 0n, isEstimated: false, isBilled: false };
}
