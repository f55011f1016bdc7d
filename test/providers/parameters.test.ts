/** Which generation parameters and output caps a translated request keeps, changes or drops. */

import { describe, expect, test } from 'vitest';
import { expectError } from '../harness/client.ts';
import { buildBudget } from '../harness/resources.ts';
import { useTestHarness } from '../harness/sidecar.ts';
import { chatApi, messagesApi } from './client-apis.ts';
import { translateRequest } from './translate-request.ts';
import { setUpVendors } from './vendor-setup.ts';
import { anthropic } from './vendors/anthropic.ts';
import { openai } from './vendors/openai.ts';

const harness = useTestHarness();

describe('parameter mapping', () => {
  const buildThinkingConfig = (budget_tokens: number) => ({ type: 'enabled', budget_tokens });

  test.each([
    [
      'claude-haiku-4-5',
      { temperature: 0.2, top_p: 0.5, seed: 1, stop: 'END', n: 1, store: false },
      { temperature: 0.2, stop_sequences: ['END'] },
      ['seed', 'top_p'],
    ],
    ['claude-opus-5-6', { temperature: 0, logit_bias: { 5: 1 } }, {}, ['logit_bias', 'temperature']],
    [
      'claude-haiku-4-5',
      { reasoning_effort: 'high', temperature: 0 },
      { thinking: buildThinkingConfig(1500) },
      ['temperature'],
    ],
    [
      'claude-haiku-4-5',
      { reasoning_effort: 'low', max_tokens: null },
      { thinking: buildThinkingConfig(2048), max_tokens: 18_432 },
      [],
    ],
    ['claude-haiku-4-5', { reasoning_effort: 'low', max_tokens: 500 }, { max_tokens: 500 }, ['reasoning_effort']],
    ['claude-sonnet-4-20250514', { max_tokens: 100_000 }, { max_tokens: 64_000 }, []],
    [
      'claude-sonnet-4-6',
      { reasoning_effort: 'xhigh' },
      { thinking: { type: 'adaptive', display: 'summarized' }, output_config: { effort: 'high' } },
      [],
    ],
    ['claude-opus-5-6', { reasoning_effort: 'none' }, {}, ['reasoning_effort']],
  ])('maps a chat request for %s with %j', async (model, fields, expected, expectedDropped) => {
    const { upstreamBody, dropped } = await translateRequest(harness, chatApi, model, fields);
    expect({ ...upstreamBody, system: undefined, messages: undefined }).toEqual({
      model,
      max_tokens: 2000,
      ...expected,
    });
    expect(dropped).toEqual(expectedDropped);
  });

  test.each([
    [
      'gpt-4o',
      { temperature: 0.2, top_k: 5, stop_sequences: ['END'], max_tokens: 128_000 },
      { temperature: 0.2, stop: ['END'], max_tokens: 16_384 },
      ['top_k'],
    ],
    ['gpt-4o', { thinking: buildThinkingConfig(1024) }, { max_tokens: 2000 }, ['thinking']],
    [
      'gpt-5.4',
      { thinking: buildThinkingConfig(1024), temperature: 1 },
      { reasoning_effort: 'low', max_completion_tokens: 2000 },
      ['temperature'],
    ],
    [
      'gpt-5.6',
      { ...messagesApi.tools, output_config: { effort: 'high' } },
      { reasoning_effort: 'none', max_completion_tokens: 2000 },
      ['output_config.effort'],
    ],
  ])('maps a Messages request for %s with %j', async (model, fields, expected, expectedDropped) => {
    const { upstreamBody, dropped } = await translateRequest(harness, messagesApi, model, fields);
    expect({ ...upstreamBody, tools: undefined, messages: undefined }).toEqual({ model, ...expected });
    expect(dropped).toEqual(expectedDropped);
  });

  test('in strict mode, an endpoint that would drop a parameter is ineligible', async () => {
    const { sidecar, first } = await setUpVendors(harness, [anthropic, openai]);
    const response = await sidecar.postChat({ seed: 1 }, { 'x-bursar-strict': 'true' });
    expect(response.headers.get('x-bursar-provider')).toBe('second');
    expect(first.upstream.received).toEqual([]);
  });

  test('an output cap that the adapter raises is held in full', async () => {
    // The $0.50 Budget covers the default cap of 16,384 tokens ($0.33), but not the raised cap of 32,768 ($0.66).
    const { sidecar } = await setUpVendors(
      harness,
      [{ ...anthropic, model: 'claude-haiku-4-5' }],
      [buildBudget('small', 0.5)],
    );
    await expectError(sidecar.postChat({ max_tokens: null, reasoning_effort: 'high' }), 402, 'budget_exceeded');
    expect((await sidecar.postChat({ max_tokens: null })).status).toBe(200);
  });
});
