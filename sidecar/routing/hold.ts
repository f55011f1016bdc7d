/** Computes a request's hold: the maximum that it could cost. */

import { MAX_NANO_USD } from '../../core/money.ts';
import type { UsageBound } from '../../pricing/usage.ts';
import type { ParsedRequest } from '../protocols/request.ts';
import { applySurcharge, getPricePercent } from './cost.ts';
import { type Plan, UNCAPPED_OUTPUT_TOKENS } from './plan.ts';

/** Tokens held for input of unknown size if the model's context window is also unknown. */
const DEFAULT_CONTEXT_WINDOW = 1_048_576;

/** Returns the highest worst-case cost among the plan's route candidates. */
export function computeHoldNanoUsd({ estimate }: ParsedRequest, { model, candidates }: Plan, atMs: number): bigint {
  let maxCost = 0n;
  for (const candidate of candidates) {
    const { endpoint, maxOutputTokens, delegates } = candidate;
    const contextWindow = model.contextWindow ?? endpoint.pricing?.contextWindow ?? DEFAULT_CONTEXT_WINDOW;
    const bound = {
      inputTokens: estimate.hasUnboundedInput
        ? Math.max(contextWindow, estimate.maxInputTokens)
        : estimate.maxInputTokens,
      outputTokens: maxOutputTokens,
      media: estimate.media,
      cacheWrite1h: estimate.cacheWrite1h,
      images: estimate.images,
      characters: estimate.characters,
      seconds: estimate.upperBounds?.seconds ?? estimate.seconds,
      searches: estimate.upperBounds?.searches ?? estimate.searches,
      codeRuns: estimate.upperBounds?.codeRuns,
      tools: estimate.upperBounds?.tools,
      priceContext: estimate.priceContext,
    } satisfies Record<keyof UsageBound, unknown>;
    let cost = applySurcharge(endpoint.pricing?.computeMaxCostNanoUsd(bound, atMs) ?? 0n, getPricePercent(candidate));
    for (const delegate of delegates ?? []) {
      const pricing = delegate.endpoint.pricing;
      const boundPerUse: UsageBound = {
        // A delegate reads the whole conversation, which can grow to fill the context window.
        inputTokens: pricing?.contextWindow ?? contextWindow,
        outputTokens: delegate.outputCap ?? UNCAPPED_OUTPUT_TOKENS,
        cacheWrite1h: estimate.cacheWrite1h,
      };
      cost += BigInt(delegate.maxUses) * (pricing?.computeMaxCostNanoUsd(boundPerUse, atMs) ?? 0n);
    }
    if (cost > maxCost) maxCost = cost;
  }
  return maxCost > MAX_NANO_USD ? MAX_NANO_USD : maxCost;
}
