/** Maps a conversation's settings and output cap to the Messages fields that a Claude model accepts. */

import { type ClaudeCapabilities, getClaudeCapabilities } from '../../../pricing/capabilities/claude.ts';
import type { JsonObject } from '../../json/values.ts';
import { listUnsupportedSettings, type RequestOptions } from '../translation/codecs.ts';
import type { Conversation, Effort, Reasoning, Setting } from '../translation/conversation.ts';
import { isToolForced } from '../translation/conversation.ts';
import { getBudgetTokens, getEffort } from '../translation/reasoning.ts';

export interface ClaudeParameters {
  outputCap: number;
  dropped: Setting[];
  thinking?: JsonObject;
  effort?: Effort | undefined;
}

const SUPPORTED_SETTINGS = new Set<Setting>([
  'temperature',
  'topP',
  'topK',
  'stop',
  'reasoning',
  'serialToolCalls',
  'user',
  'cacheMarks',
  'cachePrompt',
]);
/** The API requires `max_tokens`. This default equals the output that is held for any request without a cap. */
const DEFAULT_OUTPUT_CAP = 16_384;
const MIN_BUDGET_TOKENS = 1024;
const DEFAULT_BUDGET_TOKENS = 8192;

export function mapClaudeParameters(conversation: Conversation, options: RequestOptions): ClaudeParameters {
  const { reasoning, stop, temperature, topP, topK } = conversation.settings;
  const capabilities = getClaudeCapabilities(options.model);
  const { usesAdaptiveThinking } = capabilities;
  const budgetTokens = reasoning && !usesAdaptiveThinking ? (getBudgetTokens(reasoning) ?? DEFAULT_BUDGET_TOKENS) : 0;
  const mapped: ClaudeParameters = {
    outputCap: Math.min(options.outputCap ?? DEFAULT_OUTPUT_CAP + budgetTokens, capabilities.maxOutputTokens),
    dropped: listUnsupportedSettings(conversation, SUPPORTED_SETTINGS),
  };
  if (reasoning) {
    const isApplied = usesAdaptiveThinking
      ? trySetEffort(mapped, reasoning, capabilities, conversation)
      : trySetBudget(mapped, budgetTokens, conversation);
    if (!isApplied) mapped.dropped.push('reasoning');
  }
  // The API rejects a stop sequence that is only whitespace, such as a line break.
  if (stop?.some((sequence) => sequence.trim() === '')) mapped.dropped.push('stop');

  const allowsSampling = capabilities.supportsSampling && (mapped.thinking?.type ?? 'disabled') === 'disabled';
  // The maximum temperature is 1, which is also the default.
  const sendsTemperature = allowsSampling && temperature !== undefined && temperature <= 1;
  if (temperature !== undefined && !sendsTemperature) mapped.dropped.push('temperature');
  if (topP !== undefined && (!allowsSampling || sendsTemperature)) mapped.dropped.push('topP');
  if (topK !== undefined && !allowsSampling) mapped.dropped.push('topK');
  return mapped;
}

function trySetEffort(
  mapped: ClaudeParameters,
  reasoning: Reasoning,
  { canDisableThinking, supportsXhighEffort }: ClaudeCapabilities,
  conversation: Conversation,
): boolean {
  const effort = getEffort(reasoning);
  if (effort === 'none') {
    if (canDisableThinking) mapped.thinking = { type: 'disabled' };
    return canDisableThinking;
  }
  if (isToolForced(conversation)) return false;
  mapped.thinking = { type: 'adaptive', display: 'summarized' };
  if (effort === 'minimal') mapped.effort = 'low';
  else mapped.effort = effort === 'xhigh' && !supportsXhighEffort ? 'high' : effort;
  return true;
}

/** Thinking counts against the output cap, so the budget leaves a quarter of the cap for the response if it can. */
function trySetBudget(mapped: ClaudeParameters, requestedTokens: number, conversation: Conversation): boolean {
  if (requestedTokens === 0) return true;
  if (mapped.outputCap <= MIN_BUDGET_TOKENS || isToolForced(conversation)) return false;
  if (isInToolLoopWithoutThinking(conversation)) return false;
  const budgetTokens = Math.max(MIN_BUDGET_TOKENS, Math.min(requestedTokens, Math.floor(mapped.outputCap * 0.75)));
  mapped.thinking = { type: 'enabled', budget_tokens: budgetTokens };
  return true;
}

/** The API rejects a thinking budget in a tool loop that started without thinking, for example at another vendor. */
function isInToolLoopWithoutThinking({ turns }: Conversation): boolean {
  const promptIndex = turns.findLastIndex(({ role, parts }) => role === 'user' && parts[0]?.type !== 'tool-result');
  const firstAssistantPart = turns[promptIndex + 1]?.parts[0];
  return firstAssistantPart !== undefined && firstAssistantPart.type !== 'reasoning';
}
