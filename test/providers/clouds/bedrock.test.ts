import { describe, expect, test } from 'vitest';
import { readEventStream } from '../../../sidecar/protocols/converse/event-stream.ts';
import { expectError } from '../../harness/client.ts';
import { sendJson } from '../../harness/provider.ts';
import { HAS_RECORDINGS, loadRecordings } from '../../harness/recordings.ts';
import { buildWallet } from '../../harness/resources.ts';
import { useTestHarness } from '../../harness/sidecar.ts';
import { bedrock, encodeConverseEvent } from '../vendors/bedrock.ts';
import { startVendorStream } from '../vendors/vendor.ts';
import {
  buildToolLoop,
  buildUserFields,
  findUnrecordedFields,
  PDF_PART,
  PNG_PART,
  RESPONSE_FORMAT,
  SCHEMA,
  TOOLS,
} from './fixtures.ts';
import { setUpVendor } from './setup.ts';

const harness = useTestHarness();
const NOVA = 'us.amazon.nova-pro-v1:0';
const LLAMA = 'us.meta.llama4-maverick-17b-instruct-v1:0';
const USAGE = { input: 10, cacheRead: 0, output: 20 };
const listBlockTypes = ({ messages }) => messages.map(({ content }) => content.flatMap(Object.keys).join(' '));
const buildCachedPart = (text: string, ttl?: string) => ({
  type: 'text',
  text,
  cache_control: { type: 'ephemeral', ttl },
});

describe('requests', () => {
  test.skipIf(!HAS_RECORDINGS)('contain only the fields of recorded requests, plus an output cap', async () => {
    const { captureUpstreamBody } = await setUpVendor(harness, bedrock);
    const converseRecordings = loadRecordings('bedrock-converse');
    const messages = [
      { role: 'system', content: [buildCachedPart('Be brief')] },
      ...buildToolLoop('call_1', PNG_PART, PDF_PART, buildCachedPart('And?')),
    ];
    for (const fields of [
      { messages, tools: TOOLS, tool_choice: { type: 'function', function: { name: 'weather' } }, temperature: 0.5 },
      { response_format: RESPONSE_FORMAT, reasoning_effort: 'low', max_tokens: 4000 },
    ]) {
      const { dropped: _, ...request } = await captureUpstreamBody(fields);
      expect(findUnrecordedFields(request, converseRecordings)).toEqual(['.inferenceConfig.maxTokens: number']);
    }
  });

  test('separate tool results from content that the model family rejects in the same message', async () => {
    const { captureUpstreamBody } = await setUpVendor(harness, bedrock);
    const getBlockTypesAfterToolCall = async (model: string, part: object) =>
      listBlockTypes(await captureUpstreamBody({ model, messages: buildToolLoop('call_1', part) })).slice(2);
    expect(await getBlockTypesAfterToolCall(bedrock.model, PNG_PART)).toEqual(['toolResult image']);
    expect(await getBlockTypesAfterToolCall(bedrock.model, PDF_PART)).toEqual(['toolResult', 'text', 'text document']);
    expect(await getBlockTypesAfterToolCall(NOVA, PDF_PART)).toEqual(['toolResult text document']);
    expect(await getBlockTypesAfterToolCall(LLAMA, { type: 'text', text: 'And?' })).toEqual([
      'toolResult',
      'text',
      'text',
    ]);
  });

  test('adapt ids, names and irregular histories to what Converse accepts', async () => {
    const { captureUpstreamBody } = await setUpVendor(harness, bedrock);
    await captureUpstreamBody({ messages: buildToolLoop('call|'.repeat(20)) });
    await captureUpstreamBody({
      messages: [
        { role: 'assistant', content: 'Welcome' },
        { role: 'user', content: ' ' },
      ],
    });
    const mistralBody = await captureUpstreamBody({
      model: 'mistral.mistral-large-2402-v1:0',
      messages: buildToolLoop(),
    });
    expect(mistralBody.messages[1].content[0].toolUse.toolUseId).toMatch(/^[A-Za-z\d]{9}$/);
    const { messages } = await captureUpstreamBody(buildUserFields(PDF_PART, PDF_PART));
    expect(messages[0].content.flatMap(({ document }) => document?.name ?? [])).toEqual([
      'Q1 report pdf (1)',
      'Q1 report pdf (2)',
    ]);
  });

  test('include cache points only where the model family accepts them', async () => {
    const { captureUpstreamBody } = await setUpVendor(harness, bedrock);
    const tools = [{ name: 'weather', input_schema: SCHEMA, cache_control: { type: 'ephemeral' } }];
    const getCachePoints = async (model: string) => {
      const request = await captureUpstreamBody(
        { model, tools, system: [buildCachedPart('Be brief', '1h')], ...buildUserFields(buildCachedPart('Hi')) },
        '/v1/messages',
      );
      return [request.toolConfig.tools, request.system, request.messages[0].content].map((list) => list[1]?.cachePoint);
    };
    const cachePoint = { type: 'default' };
    expect(await getCachePoints(bedrock.model)).toEqual([cachePoint, { ...cachePoint, ttl: '1h' }, cachePoint]);
    expect(await getCachePoints(NOVA)).toEqual([undefined, cachePoint, cachePoint]);
    expect(await getCachePoints(LLAMA)).toEqual([undefined, undefined, undefined]);
  });

  test("use each model family's reasoning fields, and drop unsupported parameters", async () => {
    const { captureUpstreamBody } = await setUpVendor(harness, bedrock);
    for (const [model, fields, dropped] of [
      [bedrock.model, { thinking: { type: 'enabled', budget_tokens: 3000 } }, ['temperature']],
      [
        'us.anthropic.claude-sonnet-4-6',
        { thinking: { type: 'adaptive' }, output_config: { effort: 'high' } },
        ['temperature'],
      ],
      ['openai.gpt-oss-120b-1:0', { reasoning_effort: 'high' }, ['stop']],
      ['qwen.qwen3-32b-v1:0', { reasoning_config: 'high' }, ['stop']],
      ['us.amazon.nova-2-lite-v1:0', { reasoningConfig: { maxReasoningEffort: 'medium' } }, undefined],
      [LLAMA, undefined, ['reasoning_effort']],
    ]) {
      const request = await captureUpstreamBody({
        model,
        reasoning_effort: 'high',
        max_tokens: 4000,
        temperature: 0.5,
        stop: 'END',
      });
      expect(request).toMatchObject({ dropped, inferenceConfig: { maxTokens: 4000 } });
      expect(request.additionalModelRequestFields ?? {}).toMatchObject(fields ?? {});
    }
    expect((await captureUpstreamBody({ model: NOVA, max_tokens: 128_000 })).inferenceConfig.maxTokens).toBe(10_000);
  });

  test('hold the tool-use system prompt for tools that appear only in the history', async () => {
    const { sidecar, postChat } = await setUpVendor(harness, bedrock);
    // The balance covers 800 input tokens plus the output cap.
    await sidecar.apply(buildWallet('0.01'));
    expect((await postChat({ model: 'unlisted' })).status).toBe(200);
    await expectError(postChat({ model: 'unlisted', messages: buildToolLoop() }), 402, 'insufficient_funds');
  });

  test('apply tool_choice none where possible, and are rejected for unsupported features', async () => {
    const { captureUpstreamBody, expectUnsupported } = await setUpVendor(harness, bedrock);
    const noToolChoice = { tools: TOOLS, tool_choice: 'none' };
    expect(await captureUpstreamBody({ ...noToolChoice, model: NOVA })).not.toHaveProperty('toolConfig');
    expect(
      (await captureUpstreamBody({ ...noToolChoice, messages: buildToolLoop() })).additionalModelRequestFields,
    ).toEqual({
      tool_choice: { type: 'none' },
    });
    expect(await expectUnsupported({ ...noToolChoice, model: NOVA, messages: buildToolLoop() })).toBe('tool_choice');
    expect(await expectUnsupported({ model: LLAMA, tools: TOOLS, tool_choice: 'required' })).toBe('tool_choice');
    expect(await expectUnsupported({ model: LLAMA, response_format: RESPONSE_FORMAT })).toBe('response_format');
    expect(
      await expectUnsupported(buildUserFields({ type: 'image_url', image_url: { url: 'https://example.com/a.png' } })),
    ).toBe('messages');
    expect(
      await expectUnsupported(buildUserFields({ type: 'input_audio', input_audio: { data: 'AAAA', format: 'wav' } })),
    ).toBe('messages');
  });
});

describe('responses', () => {
  test('keep every digit of a long integer in tool call arguments', async () => {
    const { postChat, upstream } = await setUpVendor(harness, bedrock);
    const responseBody = bedrock.buildResponse({ calls: [{ name: 'find', input: { id: 'ID' } }], usage: USAGE });
    upstream.handler = (response) => response.end(JSON.stringify(responseBody).replace('"ID"', '9007199254740993'));
    expect(await (await postChat()).text()).toContain('9007199254740993');
  });

  test.each([false, true])('use a tool if the model has no structured outputs (stream: %s)', async (stream) => {
    const { sidecar, upstream } = await setUpVendor(harness, bedrock);
    upstream.handler = (response, { json }) => {
      const mockResponse = {
        calls: [{ name: json.toolConfig.toolChoice.tool.name, input: { city: 'Lima' } }],
        usage: USAGE,
      };
      if (stream)
        startVendorStream(bedrock, response, Object.values(bedrock.buildStreamFrames(mockResponse)).flat()).end();
      else sendJson(response, 200, bedrock.buildResponse(mockResponse));
    };
    const request = {
      model: NOVA,
      response_format: RESPONSE_FORMAT,
      messages: [{ role: 'user', content: 'Where?' }],
    } as never;
    const { completions } = sidecar.openai.chat;
    const { choices } = await (stream
      ? completions.stream(request).finalChatCompletion()
      : completions.create(request));
    expect(choices[0]).toMatchObject({ finish_reason: 'stop', message: { content: '{"city":"Lima"}' } });
    expect(upstream.received[0].json.toolConfig.tools[0].toolSpec.inputSchema.json).toEqual(SCHEMA);
  });

  test('round-trip redacted reasoning byte for byte, and charge 1h cache writes at their rate', async () => {
    const fallbackPrice = { input: 0, output: 0, cacheWrite: 1, cacheWrite1h: 1000 };
    const { postChat, upstream, captureUpstreamBody } = await setUpVendor(harness, bedrock, { fallbackPrice });
    const content = [
      { reasoningContent: { redactedContent: 'AP+A/w==' } },
      { toolUse: { toolUseId: 'a', name: 'weather', input: {} } },
    ];
    const cacheDetails = [
      { ttl: '5m', inputTokens: 3 },
      { ttl: '1h', inputTokens: 4 },
    ];
    const usage = { inputTokens: 1, outputTokens: 1, cacheWriteInputTokens: 7, cacheDetails };
    upstream.handler = (response) =>
      sendJson(response, 200, { output: { message: { content } }, stopReason: 'tool_use', usage });
    const firstResponse = await postChat({ model: 'unlisted' });
    expect(firstResponse.headers.get('x-bursar-cost')).toBe('0.004003');
    const { id } = (await firstResponse.json()).choices[0].message.tool_calls[0];
    expect((await captureUpstreamBody({ model: 'unlisted', messages: buildToolLoop(id) })).messages[1].content).toEqual(
      content,
    );
  });

  test('map a 400 for an exceeded service quota to provider_rate_limit', async () => {
    const { postChat, upstream } = await setUpVendor(harness, bedrock);
    upstream.handler = (response) =>
      sendJson(response, 400, {}, { 'x-amzn-errortype': 'ServiceQuotaExceededException' });
    await expectError(postChat(), 429, 'provider_rate_limit');
  });
});

describe('the event stream', () => {
  const payloads = [{ role: 'assistant' }, { delta: { text: '北京' } }];
  const bytes = Buffer.concat(payloads.map((payload) => encodeConverseEvent('any', payload)));

  function decodeChunks(...chunks: Buffer[]) {
    const decodedPayloads = [];
    const reader = readEventStream((_, { p: _padding, ...payload }) => void decodedPayloads.push(payload));
    try {
      for (const chunk of chunks) reader.write(chunk);
      reader.end();
      return decodedPayloads;
    } catch (error) {
      return error.kind;
    }
  }

  test('decodes identically at any chunk boundary', () => {
    for (const index of bytes.keys())
      expect(decodeChunks(bytes.subarray(0, index), bytes.subarray(index))).toEqual(payloads);
    expect(decodeChunks(...[...bytes].map((byte) => Buffer.of(byte)))).toEqual(payloads);
  });

  test('is unreadable if any byte is corrupted or a frame is truncated', () => {
    for (const index of bytes.keys())
      expect(decodeChunks(Buffer.from(bytes.with(index, bytes[index] ^ 1)))).toBe('unreadable');
    expect(decodeChunks(bytes.subarray(0, -1))).toBe('unreadable');
  });
});
