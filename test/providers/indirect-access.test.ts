/** Models, pricing tiers and stored data that a request can access indirectly, and how they are charged. */

import { describe, expect, test } from 'vitest';
import { expectError } from '../harness/client.ts';
import { sendJson } from '../harness/provider.ts';
import { API_KEY, buildApiKey, buildBudget, buildManifest, PRICE } from '../harness/resources.ts';
import { useTestHarness } from '../harness/sidecar.ts';
import { chatApi, messagesApi } from './client-apis.ts';
import { setUpVendors, TEXT_RESPONSE } from './vendor-setup.ts';
import { anthropic } from './vendors/anthropic.ts';
import { openai } from './vendors/openai.ts';

const harness = useTestHarness();

const { path, buildBody } = messagesApi;
const USAGE = { input_tokens: 1000, output_tokens: 100 };
const TINY_BUDGET = buildBudget('none', '0.000001');
const buildUserMessages = (...content: object[]) => [{ role: 'user', content }];
const buildEndpointModel = (name: string, endpoint: object, spec = {}) =>
  buildManifest('Model', name, { endpoints: [{ provider: 'first', ...endpoint }], ...spec });
const createUsageHandler = (usage: object) => (response) =>
  sendJson(response, 200, { ...anthropic.buildResponse(TEXT_RESPONSE), usage: { ...USAGE, ...usage } });

async function parseRejectedHold(pendingResponse: Promise<Response>) {
  const { message } = await expectError(pendingResponse, 402, 'budget_exceeded');
  return Math.max(...message.match(/\d+\.\d+/g).map(Number));
}

describe('an advisor', () => {
  const buildAdvisorBody = (fields = {}) =>
    buildBody({ tools: [{ type: 'advisor_20260301', name: 'advisor', model: 'claude-opus-4-8', ...fields }] });
  // Opus 4.8 costs $5 for input, $25 for output and $6.25 for cache writes, per million tokens.
  const opusModel = buildEndpointModel('wise', { model: 'claude-opus-4-8' });

  test('must be a model that the key may use, on the same Provider', async () => {
    const { sidecar, first } = await setUpVendors(
      harness,
      [anthropic, anthropic],
      [opusModel, buildApiKey('app', API_KEY, { models: ['smart'] })],
    );
    for (const model of ['claude-opus-4-8', 'claude-unheard-of']) {
      expect((await expectError(sidecar.post(path, buildAdvisorBody({ model })), 404, 'not_found')).param).toBe(
        'tools[0].model',
      );
    }
    await sidecar.apply(
      buildApiKey('app', API_KEY),
      buildEndpointModel('wise', { provider: 'second', model: 'claude-opus-4-8' }),
    );
    expect((await sidecar.post(path, buildAdvisorBody())).headers.get('x-bursar-provider')).toBe('second');
    expect(first.upstream.received).toEqual([]);
  });

  test('requires a price, and is held at that price for each use', async () => {
    const unpricedModel = buildEndpointModel('new', { model: 'unpriced-model' });
    const { sidecar } = await setUpVendors(harness, [anthropic], [opusModel, unpricedModel, TINY_BUDGET]);
    await expectError(sidecar.post(path, buildAdvisorBody({ model: 'unpriced-model' })), 422, 'no_eligible_route');
    const measureHold = (max_uses: number) =>
      parseRejectedHold(sidecar.post(path, buildAdvisorBody({ max_uses, max_tokens: 2000 })));
    expect((await measureHold(2)) - (await measureHold(1))).toBeCloseTo(6.25 + 0.05, 5);
  });

  test("is charged at its own model's price", async () => {
    const { sidecar, first } = await setUpVendors(harness, [anthropic], [opusModel]);
    const advisorIteration = {
      type: 'advisor_message',
      model: 'claude-opus-4-8',
      input_tokens: 2000,
      output_tokens: 200,
    };
    first.upstream.handler = createUsageHandler({ iterations: [{ ...USAGE, type: 'message' }, advisorIteration] });
    expect(await sidecar.getRecord(await sidecar.post(path, buildAdvisorBody()))).toMatchObject({
      cost: '0.027',
      estimated: false,
    });
  });
});

describe('surcharges', () => {
  const buildSurchargeModel = (model: string) =>
    buildEndpointModel('smart', { model, price: PRICE }, { extraParameters: ['speed', 'inference_geo'] });

  test.each([
    ['claude-opus-5', { speed: 'fast' }, { speed: 'fast' }, '0.024'],
    ['claude-opus-4-7', { speed: 'fast' }, { speed: 'fast', inference_geo: 'us' }, '0.0792'],
    ['claude-opus-5', { speed: 'fast' }, { speed: 'standard' }, '0.012'],
    ['claude-opus-5', {}, { inference_geo: 'us', server_tool_use: { web_search_requests: 1 } }, '0.0232'],
  ])(
    'for %s with the request fields %j follow the reported usage %j',
    async (model, requestFields, reportedUsage, cost) => {
      const { sidecar, first } = await setUpVendors(harness, [anthropic], [buildSurchargeModel(model)]);
      first.upstream.handler = createUsageHandler(reportedUsage);
      for (const api of [messagesApi, chatApi]) {
        expect((await sidecar.post(api.path, api.buildBody(requestFields))).headers.get('x-bursar-cost')).toBe(cost);
      }
    },
  );

  test('are included in the hold', async () => {
    const { sidecar } = await setUpVendors(harness, [anthropic], [buildSurchargeModel('claude-opus-5'), TINY_BUDGET]);
    const measureHold = (speed: string) => parseRejectedHold(sidecar.post(path, buildBody({ speed })));
    expect(await measureHold('fast')).toBeCloseTo(2 * (await measureHold('slow')), 6);
  });
});

test('the hold covers a 1h cache TTL wherever a chat request sets cache_control', async () => {
  const { sidecar } = await setUpVendors(
    harness,
    [anthropic],
    [buildEndpointModel('smart', { model: 'claude-haiku-4-5' }), TINY_BUDGET],
  );
  const toolCallMessage = { role: 'assistant', tool_calls: [{ id: 'a', function: { name: 'f', arguments: '{}' } }] };
  for (const buildCachedFields of [
    (cache_control) => ({ tools: [{ type: 'function', function: { name: 'f' }, cache_control }] }),
    (cache_control) => ({
      messages: [toolCallMessage, { role: 'tool', tool_call_id: 'a', content: 'Hi', cache_control }],
    }),
  ]) {
    const measureHold = (ttl: string) =>
      parseRejectedHold(sidecar.postChat({ max_tokens: 1, ...buildCachedFields({ type: 'ephemeral', ttl }) }));
    expect(await measureHold('1h')).toBeGreaterThan(1.5 * (await measureHold('5m')));
  }
});

test.each([false, true])(
  "diagnostics can reference only the organization's own messages (stream: %s)",
  async (stream) => {
    const { sidecar, first } = await setUpVendors(harness, [anthropic, openai]);
    const sendRequest = async (previous_message_id: string) => {
      const response = await sidecar.post(path, buildBody({ stream, diagnostics: { previous_message_id } }));
      await response.text();
      return [response.headers.get('x-bursar-provider'), first.upstream.received.at(-1).json.diagnostics];
    };
    // Every response has this id, so the organization owns it after the first request.
    expect(await sendRequest('msg_1')).toEqual(['first', { previous_message_id: null }]);
    expect(await sendRequest('msg_1')).toEqual(['first', { previous_message_id: 'msg_1' }]);
    first.setError('overload');
    expect((await sendRequest('msg_1'))[0]).toBe('second');
  },
);

test('a URL that the provider would fetch with its own credentials is stored state on every route', async () => {
  const { sidecar, first } = await setUpVendors(harness, [openai]);
  const longUrls = [`gs://bucket/${'a'.repeat(5000)}`, `${' '.repeat(5000)}gs://bucket/a.png`];
  for (const url of ['gs://bucket/a.png', 'S3://bucket/a.png', 'file:///data/a.png', ...longUrls]) {
    for (const [route, fields, param] of [
      [
        chatApi.path,
        { messages: buildUserMessages({ type: 'image_url', image_url: { url } }) },
        'messages[0].content[0]',
      ],
      [
        chatApi.path,
        { messages: buildUserMessages({ type: 'video_url', video_url: { url } }) },
        'messages[0].content[0]',
      ],
      [
        path,
        buildBody({ messages: buildUserMessages({ type: 'image', source: { type: 'url', url } }) }),
        'messages[0].content[0].source.url',
      ],
      [
        '/v1/responses',
        { input: buildUserMessages({ type: 'input_file', file_url: url }) },
        'input[0].content[0].file_url',
      ],
    ]) {
      const error = await expectError(sidecar.post(route, { model: 'smart', ...fields }), 400, 'unsupported_parameter');
      expect(error.param).toBe(param);
    }
  }
  expect(first.upstream.received).toEqual([]);
});
