/** Maps a conversation's settings to Converse fields, or to model-specific fields where Converse has none. */

import { type BedrockCapabilities, getBedrockCapabilities } from '../../../pricing/capabilities/bedrock.ts';
import type { JsonObject } from '../../json/values.ts';
import { mapClaudeParameters } from '../messages/parameters.ts';
import { listUnsupportedSettings, type MappedParameters, type RequestOptions } from '../translation/codecs.ts';
import type { Conversation, Setting } from '../translation/conversation.ts';
import { getEffort, type ReasoningLevel, toReasoningLevel } from '../translation/reasoning.ts';

/** Returns undefined if the model does not support `level`. */
type ReasoningWriter = (level: ReasoningLevel) => JsonObject | undefined;

const REASONING_WRITERS: Record<BedrockCapabilities['reasoningFormat'], ReasoningWriter> = {
  none: () => undefined,
  'gpt-oss': (level) => (level === 'none' ? undefined : { reasoning_effort: level }),
  openai: (effort) => ({ reasoning: { effort } }),
  qwen: (level) => ({ reasoning_config: level === 'medium' ? 'high' : level }),
  deepseek: (level) => ({ reasoning_effort: level === 'none' ? 'none' : 'high' }),
  // At `high`, Nova rejects an output cap, and without a cap the hold would not bound the cost.
  nova: (level) =>
    level === 'none'
      ? {}
      : { reasoningConfig: { type: 'enabled', maxReasoningEffort: level === 'low' ? 'low' : 'medium' } },
};

/** The returned `fields` are sent as `additionalModelRequestFields`. */
export function mapParameters(conversation: Conversation, options: RequestOptions): MappedParameters {
  const { family, maxCacheTtl } = getBedrockCapabilities(options.model);
  const mapped = (family === 'claude' ? mapAnthropicParameters : mapGenericParameters)(conversation, options);
  const unsupported: Setting[] = ['user', 'serialToolCalls'];
  if (maxCacheTtl === 'none') unsupported.push('cacheMarks', 'cachePrompt');
  mapped.dropped.push(...unsupported.filter((setting) => setting in conversation.settings));
  return mapped;
}

function mapAnthropicParameters(conversation: Conversation, options: RequestOptions): MappedParameters {
  const { outputCap, dropped, thinking, effort } = mapClaudeParameters(conversation, options);
  const fields = {
    thinking,
    output_config: effort && { effort },
    top_k: dropped.includes('topK') ? undefined : conversation.settings.topK,
    tool_choice: conversation.toolChoice === 'none' ? { type: 'none' } : undefined,
  };
  return { outputCap, dropped, fields };
}

function mapGenericParameters(conversation: Conversation, { model, outputCap }: RequestOptions): MappedParameters {
  const capabilities = getBedrockCapabilities(model);
  const { temperature = 0, topK, reasoning } = conversation.settings;
  const supported = new Set<Setting>(['cacheMarks', 'cachePrompt']);
  if (capabilities.supportsStopSequences) supported.add('stop');
  if (capabilities.supportsSampling) supported.add('topP');
  // Converse's maximum temperature is 1.
  if (capabilities.supportsSampling && temperature <= 1) supported.add('temperature');

  const writeReasoning = REASONING_WRITERS[capabilities.reasoningFormat];
  const reasoningFields = reasoning && writeReasoning(toReasoningLevel(getEffort(reasoning)));
  if (reasoningFields) supported.add('reasoning');
  const fields = { ...reasoningFields };
  if (capabilities.family === 'nova' && topK !== undefined) {
    supported.add('topK');
    fields.inferenceConfig = { topK };
  }
  return {
    outputCap: outputCap && Math.min(outputCap, capabilities.maxOutputTokens),
    dropped: listUnsupportedSettings(conversation, supported),
    fields,
  };
}
