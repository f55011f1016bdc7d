import { describe, expect, test } from 'vitest';
import { expectError } from '../harness/client.ts';
import { waitUntil } from '../harness/poll.ts';
import { createErrorHandler, createGatedHandler, startStream } from '../harness/provider.ts';
import { buildModel, buildProvider } from '../harness/resources.ts';
import { useTestHarness } from '../harness/sidecar.ts';
import {
  buildMessageItem,
  buildOperationModel,
  buildResponse,
  buildResponseEvents,
  createJsonHandler,
  createResponsesHandler,
  formatEventFrames,
} from './fixtures.ts';
import { RESPONSES_REQUEST, startResponsesSidecar } from './responses-setup.ts';

const harness = useTestHarness();

test('the SDK gets streamed and non-streamed responses, and each is charged', async () => {
  const sidecar = await startResponsesSidecar(harness);
  const { data, response } = await sidecar.openai.responses.create(RESPONSES_REQUEST).withResponse();
  expect(data.output_text).toBe('Hello there');
  expect(response.headers.get('x-bursar-cost')).toBe('0.0005');
  expect((await sidecar.openai.responses.stream(RESPONSES_REQUEST).finalResponse()).output_text).toBe('Hello there');
  expect(sidecar.upstream.received[0]).toMatchObject({
    url: '/v1/responses',
    json: { ...RESPONSES_REQUEST, model: 'upstream-model' },
  });
  expect((await sidecar.getLimits()).wallet).toEqual({ balance: '99.999', held: '0' });
});

test("a Codex-style request is forwarded with its headers and the Model's output cap", async () => {
  const sidecar = await startResponsesSidecar(harness, [buildModel('smart', ['main'], { maxOutputTokens: 5000 })]);
  const parameters = { type: 'object', properties: { file_id: { type: 'string' }, container: { type: 'string' } } };
  const tools = [{ type: 'namespace', name: 'functions', tools: [{ type: 'function', name: 'exec', parameters }] }];
  const body = {
    model: 'smart',
    input: [
      { type: 'additional_tools', role: 'developer', tools },
      { type: 'message', role: 'user', content: [{ type: 'input_text', text: 'List the files' }] },
    ],
    tool_choice: 'auto',
    reasoning: { effort: 'low' },
    store: false,
    stream: true,
    include: ['reasoning.encrypted_content'],
    prompt_cache_key: 'session-1',
    client_metadata: { 'x-codex-installation-id': 'installation-1' },
  };
  const codexHeaders = {
    'x-openai-internal-codex-responses-lite': 'true',
    'x-codex-window-id': 'w',
    'session-id': 's',
  };
  const response = await sidecar.post('/v1/responses', body, { ...codexHeaders, 'openai-project': 'p' });

  expect(await response.text()).toBe(formatEventFrames(buildResponseEvents()));
  const [upstreamRequest] = sidecar.upstream.received;
  expect(upstreamRequest.json).toEqual({ ...body, model: 'upstream-model', max_output_tokens: 5000 });
  expect(upstreamRequest.headers).toMatchObject(codexHeaders);
  expect(upstreamRequest.headers['openai-project']).toBeUndefined();
});

test('a malformed or unmeterable request is rejected without contacting the provider', async () => {
  const sidecar = await startResponsesSidecar(harness);
  const rejectionCases: [object, string, string][] = [
    [{ background: true }, 'unsupported_parameter', 'background'],
    [{ storage_routing: {} }, 'unsupported_parameter', 'storage_routing'],
    [
      { tools: [{ type: 'image_generation', output_format: 'svg' }] },
      'unsupported_parameter',
      'tools[0].output_format',
    ],
    [{ input: undefined }, 'invalid_request', 'input'],
    [{ input: ['Hi'] }, 'invalid_request', 'input[0]'],
    [{ previous_response_id: 7 }, 'invalid_request', 'previous_response_id'],
    [{ max_output_tokens: '9' }, 'invalid_request', 'max_output_tokens'],
  ];
  for (const [fields, code, param] of rejectionCases)
    expect((await expectError(sidecar.postResponses(fields), 400, code)).param).toBe(param);
  const input = Array.from({ length: 20_001 }, (_, index) => ({ id: `msg_${index}` }));
  await expectError(sidecar.postResponses({ input }), 413, 'request_too_large');
  expect(sidecar.upstream.received).toEqual([]);
  expect((await sidecar.postResponses({ background: false })).status).toBe(200);
});

test('input of unknown size holds the whole context window', async () => {
  const sidecar = await startResponsesSidecar(harness, [buildModel('smart', ['main'], { contextWindow: 100_000 })]);
  await sidecar.postResponses();
  const fileInput = [{ role: 'user', content: [{ type: 'input_file', file_url: 'https://example.com/a.pdf' }] }];
  for (const fields of [
    { previous_response_id: 'resp_1' },
    { input: [{ id: 'msg_1' }] },
    { input: fileInput },
    { tools: [{ type: 'web_search' }] },
  ]) {
    const handler = createGatedHandler(createResponsesHandler());
    sidecar.upstream.handler = handler;
    const pendingResponse = sidecar.postResponses(fields);
    // With the web_search tool, the hold also covers 10 searches at list price ($0.10).
    await waitUntil(async () => expect((await sidecar.getLimits()).wallet.held).toBe(fields.tools ? '1.102' : '1.002'));
    handler.open();
    await pendingResponse;
  }
});

test('a 404 for a route or an item does not open the circuit breaker for chat', async () => {
  const sidecar = await startResponsesSidecar(harness);
  for (const message of ['Not Found', "Item with id 'rs_1' not found."]) {
    sidecar.upstream.handler = createErrorHandler(404, { message });
    for (let count = 0; count < 6; count++) await expectError(sidecar.postResponses(), 400, 'provider_http_4xx');
  }
  expect(sidecar.upstream.received).toHaveLength(12);
});

test('a provider without the Responses API is ineligible, and the rejection names the routes that it supports', async () => {
  const sidecar = await startResponsesSidecar(harness, (origin) => [
    buildProvider('claude', origin, { type: 'anthropic' }),
    buildModel('smart', ['claude', 'main']),
    buildModel('claude', ['claude']),
  ]);
  expect((await sidecar.postResponses()).headers.get('x-bursar-provider')).toBe('main');
  const { message } = await expectError(sidecar.postResponses({ model: 'claude' }), 422, 'operation_unsupported');
  expect(message).toContain('use /v1/chat/completions or /v1/messages');
});

test('a response with no usage is charged an estimate', async () => {
  const sidecar = await startResponsesSidecar(harness);
  sidecar.upstream.handler = createJsonHandler(
    buildResponse('1', { usage: null, output: [buildMessageItem('msg_1', 'x'.repeat(200))] }),
  );
  expect(await sidecar.getRecord(await sidecar.postResponses())).toMatchObject({
    estimated: true,
    usage: { input: 14, output: 50 },
  });
});

describe('hosted tools', () => {
  const buildSearchCall = (type: string) => ({ type: 'web_search_call', id: `ws_${type}`, action: { type } });
  const buildInterpreterCall = (id: string) => ({
    type: 'code_interpreter_call',
    id,
    code: '1',
    container_id: 'cntr_1',
  });
  const imageCall = { type: 'image_generation_call', id: 'ig_1', result: 'AAAA', quality: 'high', size: '1024x1024' };
  const catalogueModels = [buildOperationModel('smart', 'chat', undefined, 'gpt-4o')];
  const interpreterTool = { type: 'code_interpreter', container: { type: 'auto', memory_limit: '4g' } };

  // Each expected cost includes $0.000225 for tokens.
  test.each([
    [
      'searches, but not the pages they open',
      { type: 'web_search' },
      { output: [buildSearchCall('search'), buildSearchCall('open_page')] },
      '0.010225',
    ],
    [
      "the provider's own count of searches",
      { type: 'web_search' },
      { tool_usage: { web_search: { num_requests: 3 } } },
      '0.030225',
    ],
    ['file searches', { type: 'file_search' }, { output: [{ type: 'file_search_call', id: 'fs_1' }] }, '0.002725'],
    [
      'a container once, by its size',
      interpreterTool,
      { output: [buildInterpreterCall('ci_1'), buildInterpreterCall('ci_2')] },
      '0.120225',
    ],
    ['an image by its size and quality', { type: 'image_generation' }, { output: [imageCall] }, '0.210945'],
    [
      'an image by its reported tokens',
      { type: 'image_generation' },
      { output: [imageCall], tool_usage: { image_gen: { output_tokens: 1000 } } },
      '0.030225',
    ],
  ])('charge for %s', async (_name, tool, fields, cost) => {
    const sidecar = await startResponsesSidecar(harness, catalogueModels);
    sidecar.upstream.handler = createJsonHandler(buildResponse('1', fields));
    expect((await sidecar.postResponses({ tools: [tool] })).headers.get('x-bursar-cost')).toBe(cost);
  });

  test('are held up to max_tool_calls, and charged when the stream is truncated', async () => {
    const sidecar = await startResponsesSidecar(harness, [
      buildOperationModel('smart', 'chat', { input: 0, output: 0, perSearch: 1 }),
    ]);
    const doneEvent = { type: 'response.output_item.done', output_index: 0, item: buildSearchCall('search') };
    const handler = createGatedHandler((response) =>
      startStream(response).end(formatEventFrames([buildResponseEvents()[0], doneEvent])),
    );
    sidecar.upstream.handler = handler;
    const input = [{ type: 'additional_tools', role: 'developer', tools: [{ type: 'web_search' }] }];
    const pendingResponse = sidecar.postResponses({ input, max_tool_calls: 3, stream: true });
    await waitUntil(async () => expect((await sidecar.getLimits()).wallet.held).toBe('3'));
    handler.open();
    await (await pendingResponse).text();
    expect((await sidecar.getLimits()).wallet).toEqual({ balance: '99', held: '0' });
  });
});
