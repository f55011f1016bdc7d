/** Requests that are valid for one vendor and must be adapted for another. */

import { describe, expect, test } from 'vitest';
import { expectError } from '../harness/client.ts';
import { buildCompletion, sendJson } from '../harness/provider.ts';
import { useTestHarness } from '../harness/sidecar.ts';
import { chatApi, messagesApi, TOOL } from './client-apis.ts';
import { translateRequest } from './translate-request.ts';
import { setUpVendors, USAGE } from './vendor-setup.ts';
import { anthropic } from './vendors/anthropic.ts';
import { bedrock } from './vendors/bedrock.ts';
import { gemini } from './vendors/gemini.ts';
import { openai } from './vendors/openai.ts';

const harness = useTestHarness();

const JSON_MODE = { response_format: { type: 'json_object' } };
const buildFormatFields = (schema: object) => ({
  response_format: { type: 'json_schema', json_schema: { name: 'answer', schema, strict: true } },
});

describe.each([anthropic, bedrock])('Claude on $name', (vendor) => {
  test.each([false, true])('returns one JSON object in JSON mode (stream: %s)', async (stream) => {
    const { sidecar, first } = await setUpVendors(harness, [vendor]);
    for (const inputs of [[{ city: '北京' }], [{}], [{ first: 1 }, { second: 2 }]]) {
      first.setResponse(({ tools: [name] }) => ({ calls: inputs.map((input) => ({ name, input })), usage: USAGE }));
      const { text, calls, stop } = await chatApi.sendRequest(sidecar, chatApi.buildBody(JSON_MODE), stream);
      expect([JSON.parse(text), calls, stop]).toEqual([inputs[0], [], 'stop']);
    }
  });

  test('keeps additionalProperties of a map in a schema, and reports strict as dropped', async () => {
    const { sidecar, first } = await setUpVendors(harness, [vendor]);
    const scores = { type: 'object', additionalProperties: { type: 'number' } };
    const response = await sidecar.post(
      chatApi.path,
      chatApi.buildBody(buildFormatFields({ type: 'object', properties: { scores } })),
    );
    expect(response.headers.get('x-bursar-dropped-parameters')).toBe('strict');
    const [{ json, bytes }] = first.upstream.received;
    expect(json.output_config ?? json.outputConfig).toBeUndefined();
    expect(bytes.toString()).toContain(JSON.stringify(scores));
  });

  test('is ineligible for an assistant prefill from version 4.6', async () => {
    const { sidecar } = await setUpVendors(harness, [{ ...vendor, model: 'us.anthropic.claude-sonnet-4-6' }]);
    const request = chatApi.buildBody({}, [{ role: 'assistant', content: 'It is' }]);
    expect((await expectError(sidecar.post(chatApi.path, request), 422, 'capability_unsupported')).param).toBe(
      'messages',
    );
  });
});

test('Claude without structured outputs responds through a tool, and can still call other tools', async () => {
  const olderResult = await translateRequest(
    harness,
    chatApi,
    'claude-sonnet-4-20250514',
    buildFormatFields(TOOL.schema),
  );
  expect(olderResult.upstreamBody.output_config).toBeUndefined();
  expect(olderResult.upstreamBody.tool_choice).toEqual({ type: 'tool', name: olderResult.upstreamBody.tools[0].name });
  const { upstreamBody } = await translateRequest(harness, chatApi, anthropic.model, {
    ...JSON_MODE,
    ...chatApi.tools,
  });
  expect([upstreamBody.tool_choice, upstreamBody.tools.length]).toEqual([{ type: 'any' }, 2]);
});

test('Anthropic is sent no email address, blank stop sequence, additionalProperties: true or trailing space', async () => {
  const openFormat = buildFormatFields({ ...TOOL.schema, additionalProperties: true });
  const fields = { ...openFormat, user: 'requester@example.com', stop: '\n' };
  const history = [{ role: 'assistant', content: 'It is ' }];
  const { upstreamBody, dropped } = await translateRequest(harness, chatApi, 'claude-haiku-4-5', fields, history);
  expect.soft(upstreamBody.metadata.user_id).toMatch(/^[\da-f]{64}$/);
  expect.soft([upstreamBody.stop_sequences, dropped]).toEqual([undefined, ['stop']]);
  expect.soft(upstreamBody.output_config.format.schema.additionalProperties).toBe(false);
  expect(upstreamBody.messages.at(-1).content).toEqual([{ type: 'text', text: 'It is' }]);
});

test('Gemini is sent at most five stop sequences', async () => {
  const { sidecar, first } = await setUpVendors(harness, [gemini]);
  const response = await sidecar.post(messagesApi.path, messagesApi.buildBody({ stop_sequences: [...'abcdef'] }));
  expect(response.headers.get('x-bursar-dropped-parameters')).toBe('stop_sequences');
  expect(first.upstream.received[0].json.generationConfig.stopSequences).toBeUndefined();
});

test.each([
  ['mistral-large-latest', 'toolu_01A09q90qw90lq917835lq9', /^[a-z\d]{9}$/],
  ['mistral-large-latest', 'toolu_1__bursar_AAAA', /^[a-z\d]{9}$/],
  ['mistral-large-latest', 'D681PevKs', /^D681PevKs$/],
  ['gpt-4o', `chatcmpl-tool-${'a'.repeat(32)}`, /^\w{40}$/],
  ['qwen3', `chatcmpl-tool-${'a'.repeat(32)}`, /^chatcmpl-tool-a{32}$/],
])(
  'a chat request passed through to %s has the tool call id %s in a format that the model accepts',
  async (model, id, expected) => {
    const { sidecar, first } = await setUpVendors(harness, [{ ...openai, model }]);
    first.upstream.handler = (response) => sendJson(response, 200, buildCompletion());
    const history = [
      { role: 'assistant', tool_calls: [{ id, type: 'function', function: { name: TOOL.name, arguments: '{}' } }] },
      { role: 'tool', tool_call_id: id, content: 'Sunny' },
    ];
    await sidecar.post(chatApi.path, chatApi.buildBody(chatApi.tools, history));
    const [call, result] = first.upstream.received[0].json.messages.slice(-2);
    expect(call.tool_calls[0].id).toMatch(expected);
    expect(result.tool_call_id).toBe(call.tool_calls[0].id);
  },
);

test.each([openai, gemini, bedrock])(
  'a long integer in a Messages history keeps its digits for $name',
  async (vendor) => {
    const { sidecar, first } = await setUpVendors(harness, [vendor]);
    const history = [
      { role: 'assistant', content: [{ type: 'tool_use', id: 'a', name: TOOL.name, input: { rows: ['LONG'] } }] },
      { role: 'user', content: [{ type: 'tool_result', tool_use_id: 'a', content: 'Sunny' }] },
    ];
    const request = JSON.stringify(messagesApi.buildBody(messagesApi.tools, history)).replace(
      '"LONG"',
      '12345678901234567891',
    );
    expect((await sidecar.post(messagesApi.path, request)).status).toBe(200);
    expect(first.upstream.received[0].bytes.toString()).toContain('[12345678901234567891]');
  },
);
