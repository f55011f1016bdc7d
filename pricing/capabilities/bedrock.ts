/** Models served through Bedrock's Converse API. All share one schema, and each rejects the fields that it lacks. */

import { getClaudeCapabilities } from './claude.ts';
import { type CapabilityTable, createCachedLookup } from './lookup.ts';

export type BedrockCapabilities = typeof DEFAULTS;
type MediaType = 'image' | 'document' | 'audio' | 'video';

const ALL_MEDIA: MediaType[] = ['image', 'document', 'audio', 'video'];

/** An application inference profile does not name its model, so it gets only the features common to Converse. */
const DEFAULTS = {
  maxOutputTokens: Number.POSITIVE_INFINITY,
  family: 'other' as 'claude' | 'nova' | 'other',
  media: ALL_MEDIA,
  /** The media that a tool result may contain. Other media is sent after the results. */
  mediaInResults: [] as MediaType[],
  /** The content that may share a message with tool results. */
  contentWithResults: ['text', 'image'] as (MediaType | 'text')[],
  supportsForcedToolChoice: true,
  /** The model accepts `outputConfig.textFormat` and strict tools. */
  supportsStructuredOutput: true,
  supportsStopSequences: true,
  supportsSampling: true,
  maxCacheTtl: 'none' as 'none' | '5m' | '1h',
  /** Tool call ids must be exactly nine alphanumeric characters. */
  requiresShortToolCallIds: false,
  /** The format of the model-specific fields that set the reasoning effort. Claude uses the Messages API's fields. */
  reasoningFormat: 'none' as 'none' | 'gpt-oss' | 'openai' | 'qwen' | 'deepseek' | 'nova',
};

const TABLE: CapabilityTable<BedrockCapabilities> = {
  defaults: DEFAULTS,
  rows: [
    [
      /anthropic\./,
      { family: 'claude', media: ['image', 'document'], mediaInResults: ['image', 'document'], maxCacheTtl: '1h' },
    ],
    [/claude-(3-7|3-5-haiku|(sonnet|opus)-4-(1-)?2025)/, { supportsStructuredOutput: false, maxCacheTtl: '5m' }],
    [/claude-(instant|v2|3-(haiku|sonnet|opus|5-sonnet))/, { supportsStructuredOutput: false, maxCacheTtl: 'none' }],
    [/claude-(opus-4-[78]|fable)/, { supportsStructuredOutput: false }],
    [/amazon\.nova/, { family: 'nova', supportsStructuredOutput: false, maxCacheTtl: '5m' }],
    [/amazon\.nova/, { mediaInResults: ['image'], contentWithResults: ['text', ...ALL_MEDIA] }],
    [/amazon\.nova-(micro|lite|pro)/, { maxOutputTokens: 10_000 }],
    [
      /meta\.|cohere\.|ai21\.|writer\.|amazon\.titan|deepseek\.r1/,
      { supportsForcedToolChoice: false, supportsStructuredOutput: false },
    ],
    [/meta\./, { mediaInResults: ['image', 'document'], contentWithResults: [] }],
    [/mistral\./, { mediaInResults: ['document'], contentWithResults: [], requiresShortToolCallIds: true }],
    [/mistral\.(mistral-(7b|\w+-240)|mixtral|pixtral)/, { supportsStructuredOutput: false }],
    [/mistral\.(devstral|magistral|ministral|mistral-large-3|voxtral)/, { supportsStopSequences: false }],
    [/(openai|xai|qwen|google|zai|moonshot(ai)?|minimax|nvidia)\.|deepseek\.v3\.2/, { supportsStopSequences: false }],
    [/openai\.gpt-\d/, { supportsSampling: false }],
    [/amazon\.nova-2/, { reasoningFormat: 'nova' }],
    [/deepseek\.v3\.2|zai\.glm-(4|5$)/, { reasoningFormat: 'deepseek' }],
    [/qwen\.qwen3-(?!coder)/, { reasoningFormat: 'qwen' }],
    [/openai\./, { reasoningFormat: 'openai' }],
    [/openai\.gpt-oss/, { reasoningFormat: 'gpt-oss' }],
  ],
};

export const getBedrockCapabilities = createCachedLookup(TABLE, (capabilities, model) => {
  if (capabilities.family !== 'claude') return;
  capabilities.supportsForcedToolChoice = getClaudeCapabilities(model).supportsForcedToolChoice;
});
