/** Converts between reasoning effort and token budget, since providers accept one or the other. */

import type { Effort, Reasoning } from './conversation.ts';

const BUDGET_TOKENS: Record<Effort, number> = {
  none: 0,
  minimal: 1024,
  low: 2048,
  medium: 8192,
  high: 16_384,
  xhigh: 24_576,
  max: 24_576,
};

export function isEffort(value: unknown): value is Effort {
  return typeof value === 'string' && Object.hasOwn(BUDGET_TOKENS, value);
}

/** Returns undefined if the request leaves the budget to the model. */
export function getBudgetTokens({ effort, budgetTokens }: Reasoning): number | undefined {
  return budgetTokens ?? (effort && BUDGET_TOKENS[effort]);
}

/** Returns undefined if the request leaves the effort to the model. */
export function getEffort({ effort, budgetTokens }: Reasoning): Effort | undefined {
  if (effort !== undefined || budgetTokens === undefined) return effort;
  if (budgetTokens < BUDGET_TOKENS.medium / 2) return 'low';
  return budgetTokens < BUDGET_TOKENS.high ? 'medium' : 'high';
}

export type ReasoningLevel = 'none' | 'low' | 'medium' | 'high';

/** Rounds `effort` to one of the levels that most providers share. */
export function toReasoningLevel(effort: Effort = 'medium'): ReasoningLevel {
  if (effort === 'minimal') return 'low';
  return effort === 'xhigh' || effort === 'max' ? 'high' : effort;
}
