import { gzipSync } from 'node:zlib';
import { describe, expect, test } from 'vitest';
import { findFreePort } from '../../cli/dev/ports.ts';
import { expectError } from '../harness/client.ts';
import { waitUntil } from '../harness/poll.ts';
import {
  buildCompletion,
  createErrorHandler,
  createGatedHandler,
  formatFrame,
  OPENING_FRAME,
  sendChatResponse,
  sendJson,
  startStream,
} from '../harness/provider.ts';
import { API_KEY, buildApiKey, buildModel, buildProvider, PRICE, PROVIDER_KEY } from '../harness/resources.ts';
import { useTestHarness } from '../harness/sidecar.ts';

const harness = useTestHarness();

async function startWithBackup({ main = {}, backup = {}, extraManifests = [] } = {}, options = {}) {
  const backupProvider = await harness.startFakeProvider();
  const buildManifests = (origin) => [
    buildProvider('main', origin, main),
    buildProvider('backup', backupProvider.origin, backup),
    buildModel('smart', ['main', 'backup']),
    ...extraManifests,
  ];
  return { ...(await harness.startSidecar(buildManifests, options)), backup: backupProvider };
}

const sendTruncatedBody = (response) =>
  response.writeHead(200, { 'content-length': 500 }).write('{"choices":', () => response.destroy());
const sendCompressedBody = (response) =>
  response.writeHead(200, { 'content-encoding': 'gzip' }).end(gzipSync(JSON.stringify(buildCompletion())));

// Columns: name, handler, the status and code without a fallback, and whether the provider has probably billed.
const FAILURE_CASES = [
  ['429', createErrorHandler(429), 429, 'provider_rate_limit'],
  ['500', createErrorHandler(500), 502, 'provider_error'],
  ['424', createErrorHandler(424), 502, 'provider_error'],
  ...[408, 498, 502, 503, 504, 529].map((status) => [String(status), createErrorHandler(status), 503, 'overloaded']),
  ['a redirect', (response) => response.writeHead(307, { location: '/elsewhere' }).end(), 502, 'provider_error'],
  ['an invalid credential', createErrorHandler(401), 400, 'provider_http_4xx'],
  ['an unknown model', createErrorHandler(404, { code: 'model_not_found' }), 400, 'provider_http_4xx'],
  ['exhausted credit as 429', createErrorHandler(429, { type: 'insufficient_quota' }), 400, 'provider_http_4xx'],
  ['a spend limit as 429', createErrorHandler(429, { code: 'project_spend_limit_exceeded' }), 400, 'provider_http_4xx'],
  ['an error inside a 200', createErrorHandler(200, { code: 429, message: 'slow down' }), 429, 'provider_rate_limit'],
  ['a reset connection', (response) => response.socket.resetAndDestroy(), 502, 'provider_error'],
  ['a timeout', () => {}, 503, 'overloaded'],
  ['HTML', (response) => response.end('<html>Sign in</html>'), 502, 'provider_error', true],
  ['JSON with an unexpected schema', (response) => sendJson(response, 200, { ok: true }), 502, 'provider_error', true],
  ['a truncated body', sendTruncatedBody, 502, 'provider_error', true],
  ['a compressed body', sendCompressedBody, 502, 'provider_error', true],
];

test.each(FAILURE_CASES)(
  'after %s the next endpoint serves the request, or the error is returned if there is none',
  async (name, handler, status, code, isBilled) => {
    const sidecar = await startWithBackup({ main: name === 'a timeout' ? { timeout: '200ms' } : {} });
    sidecar.upstream.handler = handler;
    const fallbackResponse = await sidecar.postChat();
    expect(fallbackResponse.headers.get('x-bursar-provider')).toBe('backup');
    expect(await sidecar.getRecord(fallbackResponse)).toMatchObject({
      cost: '0.0005',
      attempts: [{ outcome: code }, { outcome: 'ok' }],
    });

    const errorResponse = await sidecar.postChat({}, { 'x-bursar-providers': 'main' });
    await expectError(errorResponse, status, code);
    expect(await sidecar.getRecord(errorResponse)).toMatchObject({
      status,
      cost: isBilled ? '0.0002' : '0',
      estimated: Boolean(isBilled),
    });
    expect((await sidecar.getLimits()).wallet.held).toBe('0');
    expect(await sidecar.sumMetric('bursar_unbilled_attempts_total')).toBe(isBilled ? 1 : 2);
  },
);

test('a refused connection is a retriable 502', async () => {
  const sidecar = await harness.startSidecar([buildProvider('main', `http://127.0.0.1:${await findFreePort()}`)]);
  expect((await expectError(sidecar.postChat(), 502, 'provider_error')).retriable).toBe(true);
});

test("any other 4xx does not fall back, and returns the provider's status and redacted message", async () => {
  const sidecar = await startWithBackup();
  sidecar.upstream.handler = createErrorHandler(422, {
    message: `bad seed for ${PROVIDER_KEY} in org-Ab12Cd34`,
    param: 'seed',
  });
  const response = await sidecar.postChat();
  expect(await expectError(response, 400, 'provider_http_4xx')).toMatchObject({
    message: 'Provider "main" rejected the request (HTTP 422): bad seed for [redacted] in [redacted]',
    param: 'seed',
  });
  expect(response.headers.get('x-bursar-provider-status')).toBe('422');
  expect(sidecar.backup.received).toEqual([]);
});

test('the last attempt determines the error and its Retry-After', async () => {
  const sidecar = await startWithBackup();
  sidecar.upstream.handler = createErrorHandler(500);
  sidecar.backup.handler = createErrorHandler(429, {}, { 'retry-after-ms': '2500' });
  const response = await sidecar.postChat();
  await expectError(response, 429, 'provider_rate_limit');
  expect([response.headers.get('retry-after'), response.headers.get('retry-after-ms')]).toEqual(['3', '2500']);
});

test('a stream that fails before its first content falls back, and forwards no frame of the first attempt', async () => {
  const sidecar = await startWithBackup();
  sidecar.upstream.handler = (response) =>
    startStream(response).end(OPENING_FRAME + formatFrame({ error: { code: 'server_is_overloaded' } }));
  const response = await sidecar.postChat({ stream: true });
  expect(response.headers.get('x-bursar-provider')).toBe('backup');
  expect((await response.text()).match(/"role"/g)).toHaveLength(1);
  await expectError(sidecar.postChat({ stream: true }, { 'x-bursar-providers': 'main' }), 503, 'overloaded');
});

describe('the circuit breaker', () => {
  const repeatAction = async (repeatCount, action) => {
    for (let index = 0; index < repeatCount; index++) await action();
  };

  test('opens after 5 consecutive failures and allows one probe after 10 s', async () => {
    let nowMs = 0;
    const sidecar = await harness.startSidecar([], { now: () => nowMs });
    sidecar.upstream.handler = createErrorHandler(500);
    await repeatAction(5, () => expectError(sidecar.postChat(), 502, 'provider_error'));
    nowMs = 4000;
    const rejection = await sidecar.postChat();
    await expectError(rejection, 503, 'overloaded');
    expect(rejection.headers.get('retry-after')).toBe('6');
    expect(await sidecar.sumMetric('bursar_circuit_open{')).toBe(1);

    nowMs = 10_000;
    const gate = createGatedHandler();
    sidecar.upstream.handler = gate;
    const statuses = [];
    const pendingRequests = Array.from({ length: 5 }, () =>
      sidecar.postChat().then(({ status }) => statuses.push(status)),
    );
    await waitUntil(() => expect(statuses).toEqual([503, 503, 503, 503]));
    gate.open();
    await Promise.all(pendingRequests);
    expect(sidecar.upstream.received).toHaveLength(6);
    expect((await sidecar.postChat()).status).toBe(200);
    expect((await sidecar.getLimits()).wallet).toEqual({ balance: '99.999', held: '0' });
  });

  test('stays closed after client errors and non-consecutive failures', async () => {
    const sidecar = await harness.startSidecar((origin) => [
      buildProvider('main', origin, { models: ['gpt-*'], fallbackPrice: PRICE }),
    ]);
    sidecar.upstream.handler = createErrorHandler(400);
    await repeatAction(6, () => expectError(sidecar.postChat(), 400, 'provider_http_4xx'));
    sidecar.upstream.handler = createErrorHandler(404);
    await repeatAction(6, () => expectError(sidecar.postChat({ model: 'gpt-misspelt' }), 400, 'provider_http_4xx'));
    sidecar.upstream.handler = (response, received) =>
      (sidecar.upstream.received.length % 4 ? createErrorHandler(500) : sendChatResponse)(response, received);
    await repeatAction(12, () => sidecar.postChat());
    expect(sidecar.upstream.received).toHaveLength(24);
  });

  test('stays closed after a 429, and the endpoint is tried last until its Retry-After elapses', async () => {
    let nowMs = 0;
    const sidecar = await startWithBackup({}, { now: () => nowMs });
    sidecar.upstream.handler = createErrorHandler(429, {}, { 'retry-after': '30' });
    await sidecar.postChat();
    sidecar.upstream.handler = sendChatResponse;
    nowMs = 29_999;
    expect((await sidecar.postChat()).headers.get('x-bursar-provider')).toBe('backup');
    nowMs = 30_000;
    expect((await sidecar.postChat()).headers.get('x-bursar-provider')).toBe('main');
  });
});

describe('routing', () => {
  const getProviderName = async (response) => (await response).headers.get('x-bursar-provider');

  test("applies the key's constraints, which headers can only narrow", async () => {
    const backup = { region: 'eu', traits: ['zero-retention'] };
    const extraManifests = [buildApiKey('eu', 'eu-key', { constraints: { regions: ['eu'] } })];
    const sidecar = await startWithBackup({ main: { region: 'us' }, backup, extraManifests });
    const euHeaders = { authorization: 'Bearer eu-key' };
    expect(await getProviderName(sidecar.postChat({}, { 'x-bursar-require': 'zero-retention' }))).toBe('backup');
    expect(await getProviderName(sidecar.postChat({}, { ...euHeaders, 'x-bursar-regions': 'us, eu' }))).toBe('backup');
    expect(
      (await expectError(sidecar.postChat({}, { ...euHeaders, 'x-bursar-regions': 'us' }), 422, 'no_eligible_route'))
        .message,
    ).toContain('regions');
    await expectError(sidecar.postChat({}, { 'x-bursar-regions': '' }), 400, 'invalid_request');

    sidecar.backup.handler = createErrorHandler(500);
    await expectError(sidecar.postChat({}, euHeaders), 502, 'provider_error');
    expect(sidecar.upstream.received).toEqual([]);
  });

  test('drops an extra parameter that the Provider does not allow, unless the request or the key is strict', async () => {
    const sidecar = await startWithBackup({ backup: { extraParameters: ['top_k'] } });
    expect((await sidecar.postChat({ top_k: 5 })).headers.get('x-bursar-dropped-parameters')).toBe('top_k');
    expect(sidecar.upstream.received[0].json).not.toHaveProperty('top_k');
    expect(await getProviderName(sidecar.postChat({ top_k: 5 }, { 'x-bursar-strict': 'true' }))).toBe('backup');
    expect(sidecar.backup.received[0].json.top_k).toBe(5);
    await sidecar.apply(buildApiKey('app', API_KEY, { strict: true }));
    expect(await getProviderName(sidecar.postChat({ top_k: 5 }, { 'x-bursar-strict': 'false' }))).toBe('backup');
  });

  test('follows priorities and weights', async () => {
    const buildEndpoint = (provider, overrides) => ({ provider, model: 'm', price: PRICE, ...overrides });
    const extraManifests = [
      buildModel('ranked', [], { endpoints: [buildEndpoint('main', { priority: 1 }), buildEndpoint('backup')] }),
      buildModel('drained', [], {
        endpoints: [buildEndpoint('main', { weight: 0 }), buildEndpoint('backup', { weight: 1 })],
      }),
    ];
    const sidecar = await startWithBackup({ extraManifests });
    for (const model of ['ranked', 'drained'])
      expect(await getProviderName(sidecar.postChat({ model }))).toBe('backup');
  });

  test('sends references to stored files only to a Provider with allowStoredState', async () => {
    const sidecar = await startWithBackup({ backup: { allowStoredState: true } });
    const messages = [{ role: 'user', content: [{ type: 'file', file: { file_id: 'file-1' } }] }];
    expect(await getProviderName(sidecar.postChat({ messages }))).toBe('backup');
    const rejection = sidecar.postChat({ messages }, { 'x-bursar-providers': 'main' });
    await expectError(rejection, 422, 'no_eligible_route');
    const { param } = await expectError(
      (await harness.startSidecar()).postChat({ messages }),
      400,
      'unsupported_parameter',
    );
    expect(param).toBe('messages[0].content[0].file.file_id');
  });
});
