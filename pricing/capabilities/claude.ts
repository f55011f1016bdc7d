/** Claude models. A version above every row gets the capabilities of the newest known version. */

import { createCachedLookup, type ModelPattern } from './lookup.ts';

export type ClaudeCapabilities = typeof DEFAULTS;

/** The defaults apply to other vendors' models on an Anthropic-compatible server. */
const DEFAULTS = {
  maxOutputTokens: Number.POSITIVE_INFINITY,
  /** Thinking is configured by effort instead of by a token budget. */
  usesAdaptiveThinking: false,
  canDisableThinking: true,
  supportsXhighEffort: false,
  supportsSampling: true,
  supportsForcedToolChoice: true,
  /** The model accepts an output format and strict tools. */
  supportsStructuredOutput: true,
  /** The model continues a conversation that ends with an assistant turn. */
  supportsPrefill: true,
  /** The price of `speed: "fast"` relative to the standard price. The catalogue does not list it. */
  fastModePricePercent: 200,
};

const MODEL_NAME = /claude-(?:([a-z]+)-)?(\d{1,2})(?:[-.](\d)(?!\d))?/;

function matchMinVersion(minVersion: number, familyPattern = /^/): ModelPattern {
  return {
    test: (model) => {
      const [, family = '', major, minor = '0'] = MODEL_NAME.exec(model) ?? [];
      return major !== undefined && Number(`${major}.${minor}`) >= minVersion && familyPattern.test(family);
    },
  };
}

export const getClaudeCapabilities = createCachedLookup({
  defaults: DEFAULTS,
  rows: [
    [matchMinVersion(0.1), { maxOutputTokens: 4096, supportsStructuredOutput: false }],
    [matchMinVersion(3.5), { maxOutputTokens: 8192 }],
    [matchMinVersion(3.7), { maxOutputTokens: 64_000 }],
    [matchMinVersion(3.7, /^opus$/), { maxOutputTokens: 32_000 }],
    [matchMinVersion(4.5), { maxOutputTokens: 64_000, supportsStructuredOutput: true }],
    [matchMinVersion(4.6), { maxOutputTokens: 128_000, usesAdaptiveThinking: true, supportsPrefill: false }],
    [matchMinVersion(4.7), { supportsXhighEffort: true, supportsSampling: false }],
    [matchMinVersion(5.5, /^(?!haiku$)/), { canDisableThinking: false, supportsForcedToolChoice: false }],
    [matchMinVersion(0, /^(fable|mythos)$/), { canDisableThinking: false }],
    [matchMinVersion(5.1, /^(fable|mythos)$/), { supportsForcedToolChoice: false }],
    [/opus-4[-.][67]/, { fastModePricePercent: 600 }],
  ],
});
