/** Maps a conversation's settings to Gemini's `generationConfig`. */

import { type GeminiCapabilities, getGeminiCapabilities } from '../../../pricing/capabilities/gemini.ts';
import type { JsonObject } from '../../json/values.ts';
import type { MappedParameters, RequestOptions } from '../translation/codecs.ts';
import { listUnsupportedSettings, omitSettings } from '../translation/codecs.ts';
import type { Conversation, Reasoning, Setting } from '../translation/conversation.ts';
import { getBudgetTokens, getEffort, toReasoningLevel } from '../translation/reasoning.ts';

/** Sampling settings, including the penalties, have the same names in `generationConfig`. */
const SAMPLING_SETTINGS: Setting[] = ['temperature', 'topP', 'topK', 'seed'];
const MAX_STOP_SEQUENCES = 5;
/** This `thinkingBudget` lets Gemini 2.5 choose how much to think. */
const DYNAMIC_THINKING_BUDGET = -1;

export function mapParameters(
  conversation: Conversation,
  options: RequestOptions,
  supportsPenalties: boolean,
): MappedParameters {
  const capabilities = getGeminiCapabilities(options.model);
  const { settings } = conversation;
  const supported = new Set(SAMPLING_SETTINGS);
  if (supportsPenalties) supported.add('frequencyPenalty').add('presencePenalty');
  if (capabilities.thinkingControl !== 'none') supported.add('reasoning');
  if (settings.stop && settings.stop.length <= MAX_STOP_SEQUENCES) supported.add('stop');
  const dropped = listUnsupportedSettings(conversation, supported);
  const { reasoning, stop, ...sampling } = omitSettings(settings, dropped);
  const thinkingConfig = reasoning && writeThinkingConfig(reasoning, capabilities);
  // Vertex rejects a cap above the model's maximum, and clients written for other vendors send 128,000.
  const outputCap = options.outputCap && Math.min(options.outputCap, capabilities.maxOutputTokens);
  return { outputCap, dropped, fields: { ...sampling, stopSequences: stop, thinkingConfig } };
}

/** Thinking tokens count against `maxOutputTokens` with any config, so the output cap bounds them too. */
function writeThinkingConfig(reasoning: Reasoning, capabilities: GeminiCapabilities): JsonObject {
  const includeThoughts = reasoning.effort !== 'none';
  return capabilities.thinkingControl === 'budget'
    ? { includeThoughts, thinkingBudget: toThinkingBudget(reasoning, capabilities) }
    : { includeThoughts, thinkingLevel: toThinkingLevel(reasoning, capabilities) };
}

function toThinkingBudget(reasoning: Reasoning, { thinkingBudget }: GeminiCapabilities): number {
  const tokens = getBudgetTokens(reasoning);
  if (tokens === undefined) return DYNAMIC_THINKING_BUDGET;
  if (tokens === 0 && thinkingBudget.allowsZero) return 0;
  return Math.min(Math.max(tokens, thinkingBudget.minTokens), thinkingBudget.maxTokens);
}

/** No level disables thinking, so the effort `none` maps to the model's lowest level. */
function toThinkingLevel(reasoning: Reasoning, capabilities: GeminiCapabilities): string | undefined {
  const effort = getEffort(reasoning);
  if (effort === undefined) return undefined;
  if (effort === 'none' || effort === 'minimal') return capabilities.supportsMinimalThinkingLevel ? 'MINIMAL' : 'LOW';
  return toReasoningLevel(effort).toUpperCase();
}
