import OpenAI from 'openai';
import { expect, onTestFinished, test, vi } from 'vitest';
import { findFreePort } from '../../cli/dev/ports.ts';
import { startSidecar as startSidecarFromSource } from '../../sidecar/main.ts';
import { chatRoute } from '../../sidecar/routes/chat.ts';
import { CHAT_REQUEST, expectError } from '../harness/client.ts';
import { waitUntil } from '../harness/poll.ts';
import { createErrorHandler, createGatedHandler } from '../harness/provider.ts';
import {
  API_KEY,
  buildApiKey,
  buildBudget,
  buildModel,
  buildProvider,
  buildRateLimit,
  buildWallet,
} from '../harness/resources.ts';
import { type TestSidecar, useTestHarness } from '../harness/sidecar.ts';

const harness = useTestHarness();
const ONE_REQUEST_PER_DAY = buildRateLimit('slow', { scope: 'Key', requests: { limit: 1, per: 'day' } });

/** Starts a request that stays in flight until the test ends. */
async function startPendingRequest(sidecar: TestSidecar, headers = {}) {
  const gate = createGatedHandler();
  sidecar.upstream.handler = gate;
  const pendingResponse = sidecar.postChat({}, headers);
  onTestFinished(async () => {
    gate.open();
    await pendingResponse;
  });
  await waitUntil(() => expect(sidecar.upstream.received.length).toBe(1));
}

const ERROR_CASES = [
  { status: 400, type: 'invalid_request', code: 'invalid_request', param: 'messages', body: { messages: 'Hi' } },
  {
    status: 400,
    type: 'invalid_request',
    code: 'unsupported_parameter',
    param: 'callback_url',
    body: { callback_url: 'x' },
  },
  { status: 400, type: 'invalid_request', code: 'provider_http_4xx', handler: createErrorHandler(422) },
  { status: 401, type: 'authentication', code: 'invalid_api_key', key: 'unknown' },
  { status: 402, type: 'insufficient_funds', code: 'insufficient_funds', resources: [buildWallet(0.001)] },
  {
    status: 402,
    type: 'insufficient_funds',
    code: 'budget_exceeded',
    param: 'budget',
    resources: [buildBudget('tiny', 0.001)],
  },
  { status: 404, type: 'not_found', code: 'not_found', param: 'model', body: { model: 'absent' } },
  {
    status: 409,
    type: 'invalid_request',
    code: 'idempotency_key_reused',
    param: 'Idempotency-Key',
    headers: { 'Idempotency-Key': 'k' },
    setUp: (sidecar: TestSidecar) => sidecar.postChat({ seed: 1 }, { 'Idempotency-Key': 'k' }),
  },
  {
    status: 409,
    type: 'invalid_request',
    code: 'idempotency_in_progress',
    param: 'Idempotency-Key',
    retriable: true,
    headers: { 'Idempotency-Key': 'k' },
    setUp: (sidecar: TestSidecar) => startPendingRequest(sidecar, { 'Idempotency-Key': 'k' }),
  },
  { status: 413, type: 'invalid_request', code: 'request_too_large', body: { user: 'x'.repeat(32 * 2 ** 20) } },
  {
    status: 422,
    type: 'capability_unsupported',
    code: 'capability_unsupported',
    param: 'top_k',
    resources: (origin) => [
      buildProvider('vllm', origin, { extraParameters: ['top_k'] }),
      buildModel('smart', ['main', 'vllm']),
    ],
    body: { top_k: 5 },
    headers: { 'X-Bursar-Strict': 'true', 'X-Bursar-Providers': 'main' },
  },
  { status: 422, type: 'capability_unsupported', code: 'no_eligible_route', headers: { 'X-Bursar-Regions': 'eu' } },
  {
    status: 422,
    type: 'capability_unsupported',
    code: 'operation_unsupported',
    param: 'model',
    resources: [buildModel('smart', ['main'], { operation: 'image' })],
  },
  {
    status: 429,
    type: 'rate_limit',
    code: 'rate_limit',
    param: 'requests',
    retriable: true,
    resources: [ONE_REQUEST_PER_DAY],
    setUp: (sidecar: TestSidecar) => sidecar.postChat(),
  },
  { status: 429, type: 'rate_limit', code: 'provider_rate_limit', retriable: true, handler: createErrorHandler(429) },
  { status: 502, type: 'provider_error', code: 'provider_error', retriable: true, handler: createErrorHandler(500) },
  { status: 503, type: 'overloaded', code: 'overloaded', retriable: true, handler: createErrorHandler(503) },
  {
    status: 503,
    type: 'overloaded',
    code: 'funds_contended',
    retriable: true,
    resources: [buildBudget('tight', 0.004)],
    setUp: startPendingRequest,
  },
  { status: 503, type: 'overloaded', code: 'ledger_unavailable', retriable: true, withoutRedis: true },
  {
    status: 500,
    type: 'internal',
    code: 'internal',
    retriable: true,
    start: startSidecarFromSource,
    setUp: () => {
      const spy = vi.spyOn(chatRoute, 'parseRequest').mockImplementation(() => {
        throw new TypeError('a secret');
      });
      onTestFinished(() => spy.mockRestore());
    },
  },
];

test.each(ERROR_CASES)(
  'the official SDK reports $status $code, and retries it only if it is retriable',
  async (errorCase) => {
    const { status, type, code, param = null, retriable = false } = errorCase;
    const redisOptions = errorCase.withoutRedis && { redis: { url: `redis://127.0.0.1:${await findFreePort()}` } };
    const sidecar = await harness.startSidecar(errorCase.resources, {
      resourceLimits: { contentionTimeoutMs: 50 },
      start: errorCase.start,
      ...redisOptions,
    });
    if (errorCase.handler) sidecar.upstream.handler = errorCase.handler;
    await errorCase.setUp?.(sidecar);

    const responses = [];
    const sdk = new OpenAI({
      baseURL: `${sidecar.url}/v1`,
      apiKey: errorCase.key ?? API_KEY,
      maxRetries: 1,
      fetch: async (url, init) => {
        const response = await fetch(url, init);
        const body = await response.text();
        responses.push(new Response(body, response));
        return new Response(body, response);
      },
    });
    const error = await sdk.chat.completions
      .create({ ...CHAT_REQUEST, ...errorCase.body }, { headers: errorCase.headers })
      .catch((error) => error);

    expect(error).toMatchObject({ status, type, code, param, error: { retriable } });
    expect(error.requestID).toBe(error.error.request_id);
    expect(responses).toHaveLength(retriable ? 2 : 1);
    await expectError(responses[0], status, code);
    expect(error.message + JSON.stringify(sidecar.logs)).not.toContain('a secret');
  },
);

test('a missing, malformed, unknown, expired or revoked key gets the same error message', async () => {
  const sidecar = await harness.startSidecar([
    buildApiKey('old', 'expired', { expiresAt: '2020-01-01T00:00:00Z' }),
    buildApiKey('gone', 'revoked', { revoked: true }),
  ]);
  const messages = new Set();
  for (const authorization of ['', `Basic ${API_KEY}`, 'Bearer unknown', 'Bearer expired', 'Bearer revoked']) {
    messages.add((await expectError(sidecar.postChat({}, { authorization }), 401, 'invalid_api_key')).message);
  }
  expect(messages.size).toBe(1);
});

test('a forbidden model gets the same error as a nonexistent one', async () => {
  const restrictedSidecar = await harness.startSidecar([
    buildModel('other', ['main']),
    buildApiKey('app', API_KEY, { models: ['smart'] }),
  ]);
  const defaultSidecar = await harness.startSidecar();
  const errors = await Promise.all(
    [restrictedSidecar, defaultSidecar].map((sidecar) =>
      expectError(sidecar.postChat({ model: 'other' }), 404, 'not_found'),
    ),
  );
  expect(errors[0].message).toBe(errors[1].message);
});

const VALID_FIELDS = JSON.stringify(CHAT_REQUEST).slice(1, -1);

test.each([
  ['', null],
  ['{"model":', null],
  ['[]', null],
  [Buffer.from([0x1f, 0x8b, 0x08]), null],
  ['{"messages":[{"role":"user"}]}', 'model'],
  [`{${VALID_FIELDS},"max_tokens":1}`, 'max_tokens'],
  [`{${VALID_FIELDS},"mod\\u0065l":"other"}`, 'model'],
  [`{${VALID_FIELDS},"n":0}`, 'n'],
  [`{${VALID_FIELDS},"max_completion_tokens":-1}`, 'max_completion_tokens'],
  [`{${VALID_FIELDS},"max_completion_tokens":"10"}`, 'max_completion_tokens'],
  [`{${VALID_FIELDS},"stream":"true"}`, 'stream'],
  ['{"model":"smart","messages":[{"role":"user","content":[7]}]}', 'messages[0].content[0]'],
])('the error for the malformed body %s names the invalid field', async (body, param) => {
  const sidecar = await harness.startSidecar();
  expect((await expectError(sidecar.post('/v1/chat/completions', body), 400, 'invalid_request')).param).toBe(param);
  expect(sidecar.upstream.received).toEqual([]);
});

test('checks run in the documented order', async () => {
  const sidecar = await harness.startSidecar([ONE_REQUEST_PER_DAY]);
  await sidecar.postChat({}, { 'idempotency-key': 'used' });
  await sidecar.apply(buildWallet(0), buildBudget('none', 0));
  const body = { model: 'absent', surprise: 1, seed: 2 };
  const headers = { authorization: 'Bearer wrong', 'idempotency-key': 'used', 'x-bursar-regions': 'mars' };
  const steps = [
    [401, 'invalid_api_key', () => delete headers.authorization],
    [400, 'unsupported_parameter', () => delete body.surprise],
    [404, 'not_found', () => delete body.model],
    [409, 'idempotency_key_reused', () => Object.assign(headers, { 'idempotency-key': 'fresh' })],
    [422, 'no_eligible_route', () => delete headers['x-bursar-regions']],
    [402, 'insufficient_funds', () => sidecar.apply(buildBudget('none', 0))],
    [402, 'budget_exceeded', () => sidecar.apply()],
    [429, 'rate_limit', () => {}],
  ];
  for (const [status, code, fixCause] of steps) {
    await expectError(sidecar.postChat(body, headers), status, code);
    await fixCause();
  }
  expect(sidecar.upstream.received).toHaveLength(1);
});

test('a rejection changes nothing in Redis, not even a TTL', async () => {
  const sidecar = await harness.startSidecar([buildBudget('daily', 0.01, { period: 'day' }), ONE_REQUEST_PER_DAY]);
  await sidecar.postChat();
  const dumpRedisKeys = async () => {
    const keys = (await harness.redis.keys(`*${sidecar.namespace}*`))
      .filter((key) => !/:(leases|refusals|sidecar:.*)$/.test(key))
      .sort();
    return Promise.all(
      keys.map(async (key) => [key, await harness.redis.dumpBuffer(key), await harness.redis.pexpiretime(key)]),
    );
  };
  const initialDump = await dumpRedisKeys();
  await expectError(sidecar.postChat({ max_tokens: 5000 }, { 'idempotency-key': 'k' }), 402, 'budget_exceeded');
  const rateLimitError = await expectError(sidecar.postChat({}, { 'idempotency-key': 'k' }), 429, 'rate_limit');

  expect(initialDump.length).toBeGreaterThan(3);
  expect(await dumpRedisKeys()).toEqual(initialDump);
  await expectError(sidecar.get(`/v1/requests/${rateLimitError.request_id}`), 404, 'not_found');
});
