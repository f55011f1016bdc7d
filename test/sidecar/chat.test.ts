import { describe, expect, test } from 'vitest';
import { CHAT_REQUEST, expectError } from '../harness/client.ts';
import { waitUntil } from '../harness/poll.ts';
import { buildCompletion, sendJson } from '../harness/provider.ts';
import {
  API_KEY,
  buildApiKey,
  buildBudget,
  buildModel,
  buildProvider,
  buildRateLimit,
  PROVIDER_KEY,
} from '../harness/resources.ts';
import { useTestHarness } from '../harness/sidecar.ts';

const harness = useTestHarness();

describe('a successful request', () => {
  test('returns the response, and is charged and recorded', async () => {
    const sidecar = await harness.startSidecar([buildBudget('all', 250)]);
    const { data, response } = await sidecar.openai.chat.completions.create(CHAT_REQUEST).withResponse();

    expect(data.choices[0].message.content).toBe('Hello there');
    expect(response.headers.get('x-bursar-provider')).toBe('main');
    expect(response.headers.get('x-bursar-cost')).toBe('0.0005');
    expect(response.headers.get('request-id')).toBe(response.headers.get('x-request-id'));
    expect(await sidecar.getLimits()).toMatchObject({
      wallet: { balance: '99.9995', held: '0' },
      budgets: [{ name: 'all', amount: '250', spent: '0.0005', held: '0', resets_at: null }],
    });
    expect(await sidecar.getRecord(response)).toMatchObject({
      request_id: response.headers.get('x-request-id'),
      status: 200,
      model: 'smart',
      provider: 'main',
      cost: '0.0005',
      estimated: false,
      usage: { input: 10, cache_read: 0, cache_write: 0, output: 20 },
      attempts: [{ provider: 'main', model: 'upstream-model', status: 200, outcome: 'ok' }],
    });
  });

  test("sends the provider's key instead of the client's credentials, and strips the provider's response headers", async () => {
    const sidecar = await harness.startSidecar();
    const providerHeaders = {
      'set-cookie': 'a=b',
      'openai-organization': 'org-1',
      'x-ratelimit-limit-requests': '5',
      'x-request-id': 'theirs',
    };
    sidecar.upstream.handler = (response) => sendJson(response, 200, buildCompletion(), providerHeaders);
    const traceparent = `00-${'a'.repeat(32)}-${'b'.repeat(16)}-01`;
    const clientHeaders = {
      'x-api-key': API_KEY,
      cookie: 'c=d',
      'openai-organization': 'o',
      'openai-project': 'p',
      'idempotency-key': 'k',
    };
    const response = await sidecar.postChat({}, { ...clientHeaders, traceparent, 'x-request-id': 'mine' });

    const { headers, url } = sidecar.upstream.received[0];
    expect(url).toBe('/v1/chat/completions');
    expect(headers).toMatchObject({ authorization: `Bearer ${PROVIDER_KEY}`, traceparent });
    for (const name of Object.keys(clientHeaders)) expect(headers).not.toHaveProperty(name);
    for (const [name, value] of Object.entries(providerHeaders)) expect(response.headers.get(name)).not.toBe(value);
    expect(response.headers.get('x-request-id')).toMatch(/^req_/);
    expect(sidecar.logs.at(-1)).toMatchObject({ caller_request_id: 'mine', traceparent });
  });

  test('accepts the API key in x-api-key', async () => {
    const sidecar = await harness.startSidecar();
    expect((await sidecar.postChat({}, { authorization: '', 'x-api-key': API_KEY })).status).toBe(200);
  });

  test('preserves request and response bytes, except for the model name', async () => {
    const sidecar = await harness.startSidecar();
    const responseBody = '{"z":9007199254740993, "choices":[{"message":{"content":"北"}}],"usage":{"prompt_tokens":1}}';
    sidecar.upstream.handler = (response) => response.end(responseBody);
    const otherFields = '"seed": 9007199254740993,\n "tools":[], "messages":[{"content":"北\\u4eac","role":"user"}]';
    const response = await sidecar.post('/v1/chat/completions', `{${otherFields},"model":"smart","top_p":1.0}`);

    expect(sidecar.upstream.received[0].bytes.toString()).toBe(`{${otherFields},"model":"upstream-model","top_p":1.0}`);
    expect(await response.text()).toBe(responseBody);
  });

  test("sends the request's output cap, or else the Model's, in the field that the model supports", async () => {
    const reasoningSpec = { maxOutputTokens: 50, endpoints: [{ provider: 'main', model: 'gpt-5.4' }] };
    const sidecar = await harness.startSidecar([
      buildModel('smart', ['main'], { maxOutputTokens: 50 }),
      buildModel('reasoning', [], reasoningSpec),
    ]);
    await sidecar.postChat({ max_tokens: null });
    await sidecar.postChat({ max_tokens: undefined, model: 'reasoning' });
    await sidecar.postChat({ max_tokens: 70 });
    await sidecar.postChat({ max_tokens: undefined, max_completion_tokens: 80 });
    await sidecar.postChat({ max_tokens: undefined, max_completion_tokens: 90, model: 'reasoning' });

    const outputCaps = sidecar.upstream.received.map(({ json }) => [json.max_tokens, json.max_completion_tokens]);
    expect(outputCaps).toEqual([
      [50, undefined],
      [undefined, 50],
      [70, undefined],
      [undefined, 80],
      [undefined, 90],
    ]);
  });
});

describe('GET routes', () => {
  test('list only the models that the key may use', async () => {
    const sidecar = await harness.startSidecar((origin) => [
      buildProvider('main', origin, { models: ['gpt-4o', 'o*'] }),
      buildModel('secret', ['main']),
      buildApiKey('app', API_KEY, { models: ['smart', 'gpt-*'] }),
    ]);
    expect((await sidecar.openai.models.list()).data.map(({ id }) => id)).toEqual(['gpt-4o', 'smart']);
    expect((await sidecar.openai.models.retrieve('smart')).id).toBe('smart');
    await expectError(sidecar.get('/v1/models/secret'), 404, 'not_found');
    await expectError(sidecar.get('/v1/models', { authorization: 'Bearer wrong' }), 401, 'invalid_api_key');
  });

  test("return rate limit buckets and a Budget's reset time", async () => {
    const sidecar = await harness.startSidecar([
      buildBudget('daily', 1, { period: 'day' }),
      buildRateLimit('slow', { requests: { limit: 5, per: 'day' } }),
    ]);
    await sidecar.postChat();
    const { budgets, rate_limits } = await sidecar.getLimits();
    expect(budgets[0].resets_at).toMatch(/T00:00:00.000Z$/);
    expect(rate_limits).toMatchObject([{ name: 'slow', kind: 'requests', limit: 5, per: 'day', remaining: 4 }]);
  });

  test("never return another organization's request record", async () => {
    const [sidecar, otherSidecar] = [await harness.startSidecar(), await harness.startSidecar()];
    const id = (await otherSidecar.postChat()).headers.get('x-request-id');
    await expectError(sidecar.get(`/v1/requests/${id}`), 404, 'not_found');
    await expectError(sidecar.get('/v1/requests/*'), 404, 'not_found');
    expect((await otherSidecar.get(`/v1/requests/${id}`)).status).toBe(200);
  });
});

describe('telemetry', () => {
  test('logs one line per request, with the request id and no prompt or key', async () => {
    const sidecar = await harness.startSidecar();
    sidecar.upstream.handler = (response) => sendJson(response, 400, { error: { message: 'bad prompt: top-secret' } });
    const responses = [
      await sidecar.postChat({ messages: [{ role: 'user', content: 'top-secret' }] }),
      await sidecar.post('/v1/chat/completions', '{"top-secret'),
      await sidecar.postChat({}, { authorization: 'Bearer top-secret' }),
    ];
    const lines = sidecar.logs.filter(({ msg }) => msg === 'request');
    expect(lines.map((line) => line.request_id)).toEqual(responses.map(({ headers }) => headers.get('x-request-id')));
    expect(JSON.stringify(sidecar.logs)).not.toMatch(new RegExp(`top-secret|${API_KEY}|${PROVIDER_KEY}`));
  });

  test('counts tokens, duration, spend, rejections and replays', async () => {
    const sidecar = await harness.startSidecar();
    await sidecar.postChat({}, { 'idempotency-key': 'k' });
    await sidecar.postChat({}, { 'idempotency-key': 'k' });
    await (await sidecar.postChat({ stream: true })).text();
    await sidecar.postChat({ model: 'absent' });

    const labels = 'gen_ai_operation_name="chat",gen_ai_provider_name="main",gen_ai_request_model="upstream-model"';
    await waitUntil(async () =>
      expect(await sidecar.sumMetric(`gen_ai_client_token_usage_sum{${labels},gen_ai_token_type="output"}`)).toBe(40),
    );
    expect(
      await sidecar.sumMetric(`gen_ai_client_token_usage_bucket{le="16",${labels},gen_ai_token_type="input"}`),
    ).toBe(2);
    expect(
      await sidecar.sumMetric(`gen_ai_client_token_usage_bucket{le="4",${labels},gen_ai_token_type="input"}`),
    ).toBe(0);
    expect(await sidecar.sumMetric(`gen_ai_server_request_duration_seconds_count{${labels}}`)).toBe(2);
    expect(await sidecar.sumMetric(`gen_ai_server_time_to_first_token_seconds_count{${labels}}`)).toBe(1);
    expect(await sidecar.sumMetric('bursar_spend_usd_total')).toBeCloseTo(0.001, 9);
    expect(await sidecar.sumMetric('bursar_refusals_total{code="not_found"}')).toBe(1);
    expect(await sidecar.sumMetric('bursar_replays_total')).toBe(1);
    expect(await sidecar.sumMetric('bursar_ledger_duration_seconds_count')).toBeGreaterThan(4);
  });

  test('has no metric label whose cardinality a client controls', async () => {
    const sidecar = await harness.startSidecar((origin) => [
      buildProvider('main', origin, { models: ['*'], fallbackPrice: { input: 1, output: 1 } }),
    ]);
    const requestAndCountSeries = async (name) => {
      await sidecar.postChat({ model: name });
      await sidecar.postChat({ model: `claude-sonnet-4-5-${name}` });
      await sidecar.get(`/${name}`);
      return (await sidecar.getMetrics()).split('\n').length;
    };
    expect(await requestAndCountSeries('first-name')).toBe(await requestAndCountSeries('second-name'));
    expect(await sidecar.getMetrics()).not.toContain('first-name');
  });
});
