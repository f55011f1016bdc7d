/** The Messages routes, and pass-through to Anthropic. */

import { describe, expect, test } from 'vitest';
import { expectError } from '../harness/client.ts';
import { sendJson, startStream } from '../harness/provider.ts';
import { buildBudget, buildManifest, buildWallet } from '../harness/resources.ts';
import { useTestHarness } from '../harness/sidecar.ts';
import { createAnthropicClient, messagesApi } from './client-apis.ts';
import { setUpVendors, TEXT_RESPONSE } from './vendor-setup.ts';
import { anthropic, formatEvent } from './vendors/anthropic.ts';
import { VENDORS } from './vendors/index.ts';
import { openai } from './vendors/openai.ts';

const harness = useTestHarness();

const { path, buildBody } = messagesApi;
const buildUserFields = (...content: object[]) => ({ messages: [{ role: 'user', content }] });
const CATALOGUE_PRICED_MODEL = buildManifest('Model', 'smart', {
  endpoints: [{ provider: 'first', model: 'claude-haiku-4-5' }],
});

describe('requests', () => {
  test('keep their bytes, version and betas, on either path', async () => {
    const { sidecar, first } = await setUpVendors(harness, [anthropic]);
    const otherFields =
      ',"max_tokens":0, "tools":[],"messages":[{"role":"user","content":"Hi","n":12345678901234567890}]}';
    first.upstream.handler = (response) => sendJson(response, 200, anthropic.buildResponse(TEXT_RESPONSE));
    await sidecar.post('/messages', `{"model":"smart"${otherFields}`);
    await sidecar.post(`${path}?beta=true`, buildBody(), {
      'anthropic-version': '2026-10-21',
      'anthropic-beta': 'a-1,b-2',
    });

    const [plainRequest, betaRequest] = first.upstream.received;
    expect(plainRequest.bytes.toString()).toBe(`{"model":"${anthropic.model}"${otherFields}`);
    expect(plainRequest.headers['anthropic-version']).toBe('2023-06-01');
    expect(betaRequest.headers).toMatchObject({ 'anthropic-version': '2026-10-21', 'anthropic-beta': 'a-1,b-2' });
    expect(betaRequest.headers.authorization).toBeUndefined();
  });

  test('are rejected, with the field named, if they are malformed or use unsupported fields or stored state', async () => {
    const { sidecar, first } = await setUpVendors(harness, [anthropic]);
    const file = { type: 'document', source: { type: 'file', file_id: 'file_1' } };
    const fetchResult = { type: 'web_fetch_tool_result', content: { type: 'web_fetch_result', content: file } };
    for (const [fields, code, param] of [
      [{ max_tokens: undefined }, 'invalid_request', 'max_tokens'],
      [{ max_tokens: '5' }, 'invalid_request', 'max_tokens'],
      [{ messages: [] }, 'invalid_request', 'messages'],
      [{ system: { text: 'Hi' } }, 'invalid_request', 'system'],
      [buildUserFields('Hi'), 'invalid_request', 'messages[0].content[0]'],
      [{ speed: 'fast' }, 'unsupported_parameter', 'speed'],
      [{ fallbacks: 'default' }, 'unsupported_parameter', 'fallbacks'],
      [{ container: { id: 'container_1' } }, 'unsupported_parameter', 'container'],
      [{ container: { skills: [{ type: 'custom', skill_id: 's' }] } }, 'unsupported_parameter', 'container.skills'],
      [{ resumption: { type: 'enabled', token: 't' } }, 'unsupported_parameter', 'resumption.token'],
      [buildUserFields(file), 'unsupported_parameter', 'messages[0].content[0].source.file_id'],
      [buildUserFields(fetchResult), 'unsupported_parameter', 'messages[0].content[0].content.content.source.file_id'],
    ]) {
      const response = await sidecar.post(path, buildBody(fields));
      expect((await response.clone().json()).type).toBe('error');
      expect((await expectError(response, 400, code)).param).toBe(param);
    }
    expect(first.upstream.received).toEqual([]);
  });

  test('hold more for each feature that raises the cost', async () => {
    const { sidecar } = await setUpVendors(
      harness,
      [anthropic],
      [CATALOGUE_PRICED_MODEL, buildBudget('none', '0.000001')],
    );
    const measureHold = async (fields = {}) => {
      const { message } = await expectError(
        sidecar.post(path, buildBody({ max_tokens: 1, ...fields })),
        402,
        'budget_exceeded',
      );
      return Math.max(...message.match(/\d+\.\d+/g).map(Number));
    };
    const buildCachedFields = (ttl: string) =>
      buildUserFields({ type: 'text', text: 'Hi', cache_control: { type: 'ephemeral', ttl } });
    const buildSearchFields = (max_uses: number) => ({
      tools: [{ type: 'web_search_20250305', name: 'web_search', max_uses }],
    });
    const pdf = { type: 'document', source: { type: 'url', url: 'https://example.com/a.pdf' } };

    expect(await measureHold({ max_tokens: 1001 })).toBeGreaterThanOrEqual((await measureHold()) + 0.005);
    expect(await measureHold(buildCachedFields('1h'))).toBeGreaterThan(
      1.5 * (await measureHold(buildCachedFields('5m'))),
    );
    expect((await measureHold(buildSearchFields(5))) - (await measureHold(buildSearchFields(1)))).toBeCloseTo(0.04);
    const codeExecutionFields = { tools: [{ type: 'code_execution_20260120', name: 'code_execution' }] };
    expect((await measureHold(codeExecutionFields)) - (await measureHold(buildSearchFields(0)))).toBeCloseTo(
      0.05 / 12,
      6,
    );
    // The whole context window of 200,000 tokens, at the cache write rate.
    expect(
      await measureHold(buildUserFields({ type: 'tool_result', tool_use_id: 'a', content: [pdf] })),
    ).toBeGreaterThanOrEqual(0.25);
  });
});

describe('charges', () => {
  const usage = { input_tokens: 1000, output_tokens: 100 };

  // Haiku 4.5 costs $1 for input and $5 for output, per million tokens.
  test.each([
    [
      'cache writes by their TTL',
      { cache_creation_input_tokens: 3000, cache_creation: { ephemeral_1h_input_tokens: 1000 } },
      '0.006',
    ],
    ['searches', { server_tool_use: { web_search_requests: 2 } }, '0.0215'],
    [
      'a compaction',
      {
        iterations: [
          { ...usage, type: 'compaction' },
          { ...usage, type: 'message' },
        ],
      },
      '0.003',
    ],
  ])('include %s', async (_name, extraUsage, cost) => {
    const { sidecar, first } = await setUpVendors(harness, [anthropic], [CATALOGUE_PRICED_MODEL]);
    first.upstream.handler = (response) =>
      sendJson(response, 200, { ...anthropic.buildResponse(TEXT_RESPONSE), usage: { ...usage, ...extraUsage } });
    expect(await sidecar.getRecord(await sidecar.post(path, buildBody()))).toMatchObject({ cost, estimated: false });
  });

  const container = { id: 'container_1', expires_at: '2027-01-01T00:00:00Z' };

  test.each([
    ['five minutes if code ran', [], { container }, '0.005666667'],
    ['zero if no code ran', [], { container: null }, '0.0015'],
    ['five minutes with an older search tool', ['web_search_20250305'], { container }, '0.005666667'],
    ['zero with a newer fetch tool', ['web_fetch_20260209'], { container }, '0.0015'],
  ])('for code execution are %s', async (_name, otherToolTypes, containerFields, cost) => {
    const { sidecar, first } = await setUpVendors(harness, [anthropic], [CATALOGUE_PRICED_MODEL]);
    const tools = ['code_execution_20260120', ...otherToolTypes].map((type) => ({ type, name: type.slice(0, -9) }));
    first.upstream.handler = (response) =>
      sendJson(response, 200, { ...anthropic.buildResponse(TEXT_RESPONSE), ...containerFields, usage });
    expect(await sidecar.getRecord(await sidecar.post(path, buildBody({ tools })))).toMatchObject({ cost });

    const closing = formatEvent('message_delta', { delta: { stop_reason: 'end_turn', ...containerFields }, usage });
    const frames = [formatEvent('message_start', { message: { usage } }), closing, formatEvent('message_stop')];
    first.upstream.handler = (response) => startStream(response).end(frames.join(''));
    const response = await sidecar.post(path, buildBody({ tools, stream: true }));
    await response.text();
    expect(await sidecar.getRecord(response)).toMatchObject({ cost });
  });

  test('include code execution even if the stream is truncated before it names the container', async () => {
    const { sidecar, first } = await setUpVendors(harness, [anthropic], [CATALOGUE_PRICED_MODEL]);
    const content_block = { type: 'server_tool_use', id: 'srvtoolu_1', name: 'bash_code_execution', input: {} };
    const frames =
      formatEvent('message_start', { message: { usage } }) + formatEvent('content_block_start', { content_block });
    first.upstream.handler = (response) => startStream(response).end(frames);
    const tools = [{ type: 'code_execution_20260120', name: 'code_execution' }];
    const response = await sidecar.post(path, buildBody({ tools, stream: true }));
    await response.text();
    expect(await sidecar.getRecord(response)).toMatchObject({ cost: '0.005666667', estimated: true });
  });

  test("are estimated if a stream's last usage report has no output count", async () => {
    const { sidecar, first } = await setUpVendors(harness, [anthropic]);
    const { opening, content } = anthropic.buildStreamFrames({ ...TEXT_RESPONSE, text: 'word '.repeat(80) });
    const closing =
      formatEvent('message_delta', { delta: { stop_reason: 'end_turn' }, usage: {} }) + formatEvent('message_stop');
    first.upstream.handler = (response) => startStream(response).end([...opening, ...content, closing].join(''));
    const response = await sidecar.post(path, buildBody({ stream: true }));
    await response.text();
    expect(await sidecar.getRecord(response)).toMatchObject({ estimated: true, usage: { input: 10, output: 100 } });
  });
});

test('a replayed stream has its deltas merged, and the same final frames', async () => {
  const { sidecar } = await setUpVendors(harness, [anthropic]);
  const sendRequest = async () =>
    (await sidecar.post(path, buildBody({ stream: true }), { 'idempotency-key': 'once' })).text();
  const [original, replayed] = [await sendRequest(), await sendRequest()];
  const closing = anthropic.buildStreamFrames(TEXT_RESPONSE).closing.join('');
  expect([original, replayed].map((text) => text.match(/text_delta/g).length)).toEqual([2, 1]);
  expect(replayed).toContain(JSON.stringify(TEXT_RESPONSE.text));
  expect(replayed.slice(-closing.length)).toBe(closing);
});

test("a 400 for exhausted provider credit falls back, and a 404 for the client's file does not", async () => {
  const { sidecar, first } = await setUpVendors(harness, [anthropic, openai]);
  first.setError('bad-request', 'Your credit balance is too low to access the Anthropic API.');
  expect((await sidecar.post(path, buildBody())).headers.get('x-bursar-provider')).toBe('second');
  first.setError('no-model', 'File not found: file_1');
  await expectError(sidecar.post(path, buildBody()), 400, 'provider_http_4xx');
});

describe('counting tokens', () => {
  const prompt = { model: 'smart', messages: [{ role: 'user' as const, content: 'word '.repeat(800) }] };

  test("returns the provider's count, and requires no funds", async () => {
    const { sidecar, first } = await setUpVendors(harness, [anthropic], [buildWallet('0.000000001')]);
    first.upstream.handler = (response) => sendJson(response, 200, { input_tokens: 807 });
    const { data, response } = await createAnthropicClient(sidecar).messages.countTokens(prompt).withResponse();
    expect(data).toEqual({ input_tokens: 807 });
    expect(response.headers.get('x-bursar-estimated')).toBeNull();
    expect(first.upstream.received).toMatchObject([{ url: `${path}/count_tokens`, json: { model: anthropic.model } }]);
    expect((await sidecar.getLimits()).wallet).toEqual({ balance: '0.000000001', held: '0' });
  });

  test.each(VENDORS)(
    'returns a marked estimate if $name cannot count, and does not open the circuit breaker',
    async (vendor) => {
      const { sidecar, first } = await setUpVendors(harness, [vendor]);
      first.upstream.handler = (response) => response.writeHead(404).end();
      for (let index = 0; index < 6; index++) {
        const { data, response } = await createAnthropicClient(sidecar).messages.countTokens(prompt).withResponse();
        expect(data.input_tokens).toBeCloseTo(1000, -2);
        expect(response.headers.get('x-bursar-estimated')).toBe('true');
      }
      first.setResponse(TEXT_RESPONSE);
      expect((await sidecar.post(path, buildBody())).status).toBe(200);
    },
  );
});

test.each(VENDORS)('a Claude Code-style request is served by $name', async (vendor) => {
  const { sidecar, first } = await setUpVendors(harness, [vendor]);
  const cache_control = { type: 'ephemeral', ttl: '1h' };
  const input_schema = {
    $schema: 'https://json-schema.org/draft/2020-12/schema',
    type: 'object',
    properties: { command: { type: 'string' } },
    additionalProperties: false,
  };
  const stream = createAnthropicClient(sidecar).beta.messages.stream({
    model: 'smart',
    max_tokens: 128_000,
    betas: ['claude-code-20250219', 'context-management-2025-06-27', 'interleaved-thinking-2025-05-14'],
    system: [
      { type: 'text', text: 'You are a coding agent.' },
      { type: 'text', text: 'Be careful.', cache_control },
    ],
    messages: [
      { role: 'user', content: [{ type: 'text', text: 'List the files.' }] },
      { role: 'system', content: [{ type: 'text', text: 'The date has changed.' }] },
      { role: 'assistant', content: [{ type: 'tool_use', id: 'toolu_1', name: 'Bash', input: { command: 'ls' } }] },
      { role: 'user', content: [{ type: 'tool_result', tool_use_id: 'toolu_1', content: 'a.txt', cache_control }] },
    ],
    tools: [{ name: 'Bash', description: 'Runs a command', input_schema, eager_input_streaming: true }],
    thinking: { type: 'adaptive' },
    output_config: { effort: 'high' },
    context_management: { edits: [{ type: 'clear_thinking_20251015', keep: 'all' }] },
    metadata: { user_id: JSON.stringify({ device_id: 'd'.repeat(64), session_id: 's'.repeat(36) }) },
  });
  expect(await stream.finalText()).toBe(TEXT_RESPONSE.text);
  const [request] = first.requests;
  expect(request).toMatchObject({ texts: ['List the files.'], tools: ['Bash'], results: [{ name: 'Bash' }] });
  expect(request.system.join(' ')).toMatch(/coding agent\.\s+Be careful\.\s+The date has changed\./);
  expect(stream.response.headers.get('x-bursar-dropped-parameters')?.includes('context_management') ?? false).toBe(
    vendor !== anthropic,
  );
});
