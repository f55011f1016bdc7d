import { expect, test } from 'vitest';
import { getOpenAiCapabilities } from './openai.ts';

const MODELS =
  `o1 o1-pro o3 o3-mini o4-mini gpt-3.5-turbo gpt-35-turbo gpt-4 gpt-4-turbo gpt-4o gpt-4.1 gpt-5 gpt-5-chat
  gpt-5.1 gpt-5.2 gpt-5.4 gpt-6 gpt-10 gpt-oss-120b mistral-large anthropic/claude-sonnet-4.5`.split(/\s+/);

test.each(MODELS)('a dated snapshot of %s has the capabilities of the undated name', (model) => {
  expect(getOpenAiCapabilities(`${model}-2025-04-16`)).toEqual(getOpenAiCapabilities(model));
});

test('only GPT-5.4 and later reject reasoning with tools', () => {
  expect(getOpenAiCapabilities('o3-2025-04-16').supportsReasoningWithTools).toBe(true);
  expect(getOpenAiCapabilities('gpt-5.2').supportsReasoningWithTools).toBe(true);
  expect(getOpenAiCapabilities('gpt-5.4').supportsReasoningWithTools).toBe(false);
});

test('the first gpt-4o snapshot keeps its own lower output limit', () => {
  expect(getOpenAiCapabilities('gpt-4o-2024-05-13').maxOutputTokens).toBe(4096);
});
