/** Models served through OpenAI's API, by OpenAI or by a compatible server. */

import { createCachedLookup, type ModelPattern } from './lookup.ts';

export type OpenAiCapabilities = typeof DEFAULTS;

const DEFAULTS = {
  maxOutputTokens: Number.POSITIVE_INFINITY,
  /** The model rejects `max_tokens`, whichever proxy serves it. */
  requiresMaxCompletionTokens: false,
  supportsSampling: true,
  supportsReasoningEffort: false,
  supportsNoneEffort: false,
  supportsXhighEffort: false,
  /** Chat Completions accepts reasoning and tools in the same request. */
  supportsReasoningWithTools: true,
  supportsUserField: true,
  supportsCacheControl: false,
  toolCallIdFormat: 'unknown' as 'unknown' | 'max-40-characters' | 'nine-alphanumerics',
};

/** A two-digit version must end the name or precede a minor version or date: `gpt-35-turbo` is Azure's GPT-3.5. */
const REASONING_MODEL = /^(o\d|gpt-([5-9]|\d\d(\.|$|-\d{4}-)))/;
const GPT_VERSION = /^gpt-(\d+(?:\.\d+)?)/;

function matchMinGptVersion(minVersion: number): ModelPattern {
  return { test: (model) => REASONING_MODEL.test(model) && Number(GPT_VERSION.exec(model)?.[1]) >= minVersion };
}

export const getOpenAiCapabilities = createCachedLookup({
  defaults: DEFAULTS,
  rows: [
    [/^(gpt-|o)\d/, { toolCallIdFormat: 'max-40-characters' }],
    [REASONING_MODEL, { requiresMaxCompletionTokens: true, supportsSampling: false, supportsReasoningEffort: true }],
    [/gpt-oss/, { supportsReasoningEffort: true }],
    [matchMinGptVersion(5.1), { supportsNoneEffort: true }],
    [matchMinGptVersion(5.2), { supportsXhighEffort: true }],
    [matchMinGptVersion(5.4), { supportsReasoningWithTools: false }],
    [/^gpt-5/, { maxOutputTokens: 128_000 }],
    [/^o[134]/, { maxOutputTokens: 100_000 }],
    [/^gpt-4\.1/, { maxOutputTokens: 32_768 }],
    [/^gpt-(4o|5.*-chat)/, { maxOutputTokens: 16_384 }],
    [/^gpt-(3\.5|4-turbo|4o-2024-05-13)/, { maxOutputTokens: 4096 }],
    // Mistral rejects unknown fields.
    [
      /^(open-)?(mi[sx]|minis|magis|codes|devs|pix)tral/,
      { supportsUserField: false, toolCallIdFormat: 'nine-alphanumerics' },
    ],
    // OpenRouter forwards `cache_control` to Claude. Other models cache the prompt prefix automatically.
    [/^anthropic\//, { supportsCacheControl: true }],
  ],
});
