/** Gemini and Gemma models. A name without a known generation gets the capabilities of the newest one. */

import { createCachedLookup } from './lookup.ts';

export type GeminiCapabilities = typeof DEFAULTS;

const DEFAULTS = {
  maxOutputTokens: Number.POSITIVE_INFINITY,
  /** Which field of `thinkingConfig` the model reads: `thinkingLevel`, `thinkingBudget` or neither. */
  thinkingControl: 'level' as 'level' | 'budget' | 'none',
  supportsMinimalThinkingLevel: false,
  /** The valid range of `thinkingBudget`, and whether 0 is also valid. */
  thinkingBudget: { minTokens: 512, maxTokens: 24_576, allowsZero: true },
  validatesThoughtSignatures: true,
  supportsToolsWithOutputFormat: true,
  /** The `VALIDATED` function calling mode, which is `AUTO` with arguments constrained to the schema. */
  supportsValidatedMode: true,
};

const KNOWN_GENERATION = /gemini-([1-3]\b|.*latest)/;
const NON_THINKING_MODEL = /gemini-(1|2\.0)\b|gemma-/;

export const getGeminiCapabilities = createCachedLookup({
  defaults: DEFAULTS,
  rows: [
    [
      /gemini-[12]\b|gemma-/,
      { thinkingControl: 'budget', validatesThoughtSignatures: false, supportsToolsWithOutputFormat: false },
    ],
    [NON_THINKING_MODEL, { thinkingControl: 'none', supportsValidatedMode: false }],
    [/-pro/, { thinkingBudget: { minTokens: 128, maxTokens: 32_768, allowsZero: false } }],
    [/flash-lite|-3(\.[0-6])?-flash/, { supportsMinimalThinkingLevel: true }],
    [KNOWN_GENERATION, { maxOutputTokens: 65_535 }],
    [{ test: (model) => KNOWN_GENERATION.test(model) && NON_THINKING_MODEL.test(model) }, { maxOutputTokens: 8192 }],
  ],
});
