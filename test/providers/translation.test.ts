/** Translation between chat completions and Messages, and the features that make an endpoint ineligible. */

import { describe, expect, test } from 'vitest';
import { expectError } from '../harness/client.ts';
import {
  buildCompletion,
  formatClosingFrames,
  formatDeltaFrame,
  OPENING_FRAME,
  sendJson,
  startStream,
} from '../harness/provider.ts';
import { useTestHarness } from '../harness/sidecar.ts';
import { chatApi, messagesApi, TOOL } from './client-apis.ts';
import { translateRequest } from './translate-request.ts';
import { setUpVendors, TEXT_RESPONSE, USAGE } from './vendor-setup.ts';
import { anthropic } from './vendors/anthropic.ts';
import { openai } from './vendors/openai.ts';

const harness = useTestHarness();

const buildUserMessage = (...content: object[]) => ({ role: 'user', content });
const STRICT_SCHEMA = { ...TOOL.schema, required: ['city'], additionalProperties: false };

test('unsupported content, tools and formats are a 422, and nothing is sent upstream', async () => {
  const newestClaude = { ...anthropic, model: 'claude-opus-5-6' };
  const setups = new Map([
    [chatApi, await setUpVendors(harness, [newestClaude])],
    [messagesApi, await setUpVendors(harness, [openai])],
  ]);
  for (const [api, fields, param] of [
    [chatApi, { n: 2 }, 'n'],
    [chatApi, { logprobs: true }, 'logprobs'],
    [chatApi, { response_format: { type: 'json_object' } }, 'response_format'],
    [chatApi, { ...chatApi.tools, tool_choice: 'required' }, 'tool_choice'],
    [chatApi, { tools: [{ type: 'custom', custom: { name: 'sql' } }] }, 'tools'],
    [
      chatApi,
      { messages: [buildUserMessage({ type: 'input_audio', input_audio: { data: 'AA==', format: 'wav' } })] },
      'messages',
    ],
    [chatApi, { messages: [{ role: 'tool', tool_call_id: 'never-called', content: 'Hi' }] }, 'messages'],
    [messagesApi, { tools: [{ type: 'web_search_20250305', name: 'web_search' }] }, 'tools'],
    [
      messagesApi,
      { messages: [buildUserMessage({ type: 'document', source: { type: 'url', url: 'https://example.com' } })] },
      'messages',
    ],
    [messagesApi, { messages: [buildUserMessage({ type: 'hologram' })] }, 'messages'],
  ]) {
    const { sidecar, first } = setups.get(api);
    const error = await expectError(sidecar.post(api.path, api.buildBody(fields)), 422, 'capability_unsupported');
    expect(error.param).toBe(param);
    expect(first.upstream.received).toEqual([]);
  }
});

describe('translation from chat to Anthropic', () => {
  test('repairs a history that Anthropic would reject', async () => {
    const buildToolCall = (id: string, json: string) => ({
      id,
      type: 'function',
      function: { name: TOOL.name, arguments: json },
    });
    const { upstreamBody } = await translateRequest(
      harness,
      chatApi,
      anthropic.model,
      { ...chatApi.tools, parallel_tool_calls: false },
      [
        {
          role: 'assistant',
          content: '\n',
          tool_calls: [buildToolCall('functions.a:0', ''), buildToolCall('b', '{"city":')],
        },
        { role: 'tool', tool_call_id: 'functions.a:0', content: '' },
        { role: 'user', content: 'Hurry.' },
        { role: 'tool', tool_call_id: 'b', content: [{ type: 'text', text: 'rain', cache_control: { ttl: '1h' } }] },
      ],
    );
    expect(upstreamBody.tool_choice).toEqual({ type: 'auto', disable_parallel_tool_use: true });
    expect(upstreamBody.messages.slice(1).map(({ content }) => content)).toEqual([
      [
        { type: 'tool_use', id: 'functions_a_0', name: TOOL.name, input: {} },
        { type: 'tool_use', id: 'b', name: TOOL.name, input: { INVALID_JSON: '{"city":' } },
      ],
      [
        { type: 'tool_result', tool_use_id: 'functions_a_0', content: [] },
        {
          type: 'tool_result',
          tool_use_id: 'b',
          content: [{ type: 'text', text: 'rain' }],
          cache_control: { type: 'ephemeral', ttl: '1h' },
        },
        { type: 'text', text: 'Hurry.' },
      ],
    ]);
  });

  const buildToolTurn = (json: string) => [
    { role: 'assistant', tool_calls: [{ id: 'call_0', function: { name: TOOL.name, arguments: json } }] },
    { role: 'tool', tool_call_id: 'call_0', content: 'done' },
  ];

  test('makes duplicate tool call ids unique, and keeps arguments that are nested too deeply as text', async () => {
    const deepJson = `{"a":${'['.repeat(20_000)}${']'.repeat(20_000)}}`;
    const { upstreamBody } = await translateRequest(harness, chatApi, anthropic.model, chatApi.tools, [
      ...buildToolTurn('{}'),
      ...buildToolTurn(deepJson),
    ]);
    const [firstCall, , secondCall, result] = upstreamBody.messages.slice(1).map(({ content }) => content[0]);
    expect(secondCall.id).not.toBe(firstCall.id);
    expect(secondCall).toMatchObject({ id: result.tool_use_id, input: { INVALID_JSON: deepJson } });
  });

  test("keeps every digit of a tool's arguments, in both directions", async () => {
    const { sidecar, first } = await setUpVendors(harness, [anthropic]);
    const json = '{"order":12345678901234567891}';
    const responseBody = JSON.stringify(
      anthropic.buildResponse({ calls: [{ name: TOOL.name, input: {} }], usage: USAGE }),
    );
    first.upstream.handler = (response) => response.end(responseBody.replace('"input":{}', `"input":${json}`));
    const { choices } = await sidecar.openai.chat.completions.create(
      chatApi.buildBody(chatApi.tools, buildToolTurn(json)),
    );
    expect(first.upstream.received[0].bytes.toString()).toContain(`"input":${json}`);
    expect(choices[0].message.tool_calls[0].function.arguments).toBe(json);
  });

  test('adapts an output schema to the subset that Anthropic enforces', async () => {
    const schema = { type: 'object', properties: { minimum: { type: 'integer', minimum: 1 } } };
    const { upstreamBody } = await translateRequest(harness, chatApi, anthropic.model, {
      response_format: { type: 'json_schema', json_schema: { name: 'bounds', schema } },
    });
    expect(upstreamBody.output_config.format).toEqual({
      type: 'json_schema',
      schema: {
        type: 'object',
        properties: { minimum: { type: 'integer', description: '(minimum: 1)' } },
        additionalProperties: false,
      },
    });
  });

  test.each([false, true])('round-trips signed reasoning without a tool call (stream: %s)', async (stream) => {
    const { sidecar, first } = await setUpVendors(harness, [anthropic]);
    first.setResponse({ ...TEXT_RESPONSE, reasoning: 'It is summer.', signature: 'c2lnbmVk' });
    const history = (await chatApi.sendRequest(sidecar, chatApi.buildBody(), stream)).buildFollowUpMessages([]);
    await chatApi.sendRequest(sidecar, chatApi.buildBody({}, [...history, { role: 'user', content: 'Sure?' }]), stream);
    expect(first.upstream.received[1].json.messages[1].content).toEqual([
      { type: 'thinking', thinking: 'It is summer.', signature: 'c2lnbmVk' },
      { type: 'text', text: TEXT_RESPONSE.text },
    ]);
  });

  test('indexes streamed tool calls from 0, and sends the usage frame only if requested', async () => {
    const { sidecar, first } = await setUpVendors(harness, [anthropic]);
    first.setResponse({ text: 'Checking.', calls: [{ name: TOOL.name, input: {} }], usage: USAGE });
    const text = await (await sidecar.postChat({ stream: true })).text();
    expect(new Set(text.match(/"tool_calls":\[\{"index":\d/g))).toEqual(new Set(['"tool_calls":[{"index":0']));
    expect(text).not.toContain('usage');
  });
});

describe('translation from Messages to chat', () => {
  test('requests strict output only if the schema allows it', async () => {
    const buildFormatFields = (schema: object) => ({ output_config: { format: { type: 'json_schema', schema } } });
    expect(await translateRequest(harness, messagesApi, 'gpt-4o', buildFormatFields(STRICT_SCHEMA))).toMatchObject({
      upstreamBody: { response_format: { type: 'json_schema', json_schema: { schema: STRICT_SCHEMA, strict: true } } },
      dropped: [],
    });
    expect(await translateRequest(harness, messagesApi, 'gpt-4o', buildFormatFields(TOOL.schema))).toMatchObject({
      upstreamBody: { response_format: { json_schema: { schema: TOOL.schema, strict: false } } },
      dropped: ['strict'],
    });
  });

  test("moves a tool's image to a user message, sends a deferred tool once referenced, and adapts ids for Mistral", async () => {
    const tools = ['look', 'found', 'hidden'].map((name) => ({
      name,
      input_schema: STRICT_SCHEMA,
      defer_loading: name !== 'look',
    }));
    const content = [
      { type: 'tool_reference', tool_name: 'found' },
      { type: 'image', source: { type: 'base64', media_type: 'image/png', data: 'aW1hZ2U=' } },
    ];
    const { upstreamBody } = await translateRequest(harness, messagesApi, 'mistral-large-latest', { tools }, [
      { role: 'assistant', content: [{ type: 'tool_use', id: 'toolu_01', name: 'look', input: {} }] },
      buildUserMessage({ type: 'tool_result', tool_use_id: 'toolu_01', content }),
    ]);
    expect(upstreamBody.tools.map((tool) => tool.function.name)).toEqual(['look', 'found']);
    expect(upstreamBody.messages.slice(3)).toMatchObject([
      { role: 'tool', tool_call_id: expect.stringMatching(/^[a-z\d]{9}$/) },
      buildUserMessage({ type: 'text' }, { type: 'image_url', image_url: { url: 'data:image/png;base64,aW1hZ2U=' } }),
    ]);
  });

  const formatToolCallStart = (index: number | undefined, id: string, json: string) =>
    formatDeltaFrame({ tool_calls: [{ index, id, function: { name: TOOL.name, arguments: json } }] });
  const formatArgumentsDelta = (index: number, json: string) =>
    formatDeltaFrame({ tool_calls: [{ index, function: { arguments: json } }] });

  test.each([
    [
      'interleaved',
      formatToolCallStart(0, 'a', '') +
        formatToolCallStart(1, 'b', '{"city"') +
        formatArgumentsDelta(0, '{"city":"A"}') +
        formatArgumentsDelta(1, ':"B"}'),
    ],
    ['under one index', formatToolCallStart(0, 'a', '{"city":"A"}') + formatToolCallStart(0, 'b', '{"city":"B"}')],
    [
      'with no index or id',
      formatToolCallStart(undefined, '', '{"city":"A"}') + formatToolCallStart(undefined, '', '{"city":"B"}'),
    ],
    [
      'with text deltas between them',
      formatToolCallStart(0, 'a', '{"city"') +
        formatDeltaFrame({ content: '\n' }) +
        formatArgumentsDelta(0, ':"A"}') +
        formatToolCallStart(1, 'b', '{"city":"B"}'),
    ],
  ])('parses tool calls that are streamed %s', async (_name, frames) => {
    const { sidecar, first } = await setUpVendors(harness, [openai]);
    first.upstream.handler = (response) => startStream(response).end(OPENING_FRAME + frames + formatClosingFrames());
    const sdkResult = await messagesApi.sendRequest(sidecar, messagesApi.buildBody(), true);
    expect(sdkResult).toMatchObject({
      stop: 'tool_calls',
      calls: [{ input: { city: 'A' } }, { input: { city: 'B' } }],
    });
    expect(await sidecar.getRecord(sidecar.logs.findLast((line) => line.request_id).request_id)).toMatchObject({
      estimated: false,
    });
  });

  const call = { id: 'a', type: 'function', function: { name: TOOL.name, arguments: '{}' } };

  test.each([
    { reasoning_content: 'Look it up.' },
    { reasoning_details: [{ type: 'reasoning.text', text: 'Look it up.', signature: 'c2lnbmVk' }] },
    { tool_calls: [{ ...call, extra_content: { google: { thought_signature: 'c2lnbmVk' } } }] },
  ])("round-trips a compatible server's reasoning unchanged: %j", async (messageFields) => {
    const { sidecar, first } = await setUpVendors(harness, [{ ...openai, model: 'open-model' }]);
    const message = { role: 'assistant', content: null, tool_calls: [call], ...messageFields };
    first.upstream.handler = (response) => sendJson(response, 200, { ...buildCompletion(), choices: [{ message }] });
    const sdkResult = await messagesApi.sendRequest(sidecar, messagesApi.buildBody(messagesApi.tools), false);
    await messagesApi.sendRequest(
      sidecar,
      messagesApi.buildBody(messagesApi.tools, sdkResult.buildFollowUpMessages(['sunny'])),
      false,
    );
    expect(first.upstream.received[1].json.messages[2]).toEqual(message);
  });
});
