import { describe, expect, test } from 'vitest';
import { CHAT_REQUEST, expectError } from '../harness/client.ts';
import { waitUntil } from '../harness/poll.ts';
import {
  buildCompletion,
  createErrorHandler,
  createGatedHandler,
  formatClosingFrames,
  formatDeltaFrame,
  OPENING_FRAME,
  sendChatResponse,
  sendJson,
  startStream,
} from '../harness/provider.ts';
import { buildBudget, buildProvider, buildRateLimit } from '../harness/resources.ts';
import { useTestHarness } from '../harness/sidecar.ts';

const harness = useTestHarness();
const IDEMPOTENCY_HEADERS = { 'Idempotency-Key': 'order-8812' };

test('a retry on any sidecar replays the stored response and request id for 24 hours, without a charge', async () => {
  const sidecar = await harness.startSidecar([buildRateLimit('r', { requests: { limit: 5, per: 'day' } })]);
  const otherSidecar = await harness.startSidecarWith(sidecar.manifests, { namespace: sidecar.namespace });
  const firstResponse = await sidecar.postChat({}, IDEMPOTENCY_HEADERS);
  const retry = await otherSidecar.postChat({}, { ...IDEMPOTENCY_HEADERS, 'x-stainless-retry-count': '1' });

  expect(firstResponse.headers.get('idempotency-replayed')).toBeNull();
  expect(retry.headers.get('idempotency-replayed')).toBe('true');
  for (const name of [
    'x-request-id',
    'request-id',
    'content-type',
    'x-bursar-provider',
    'x-ratelimit-remaining-requests',
  ]) {
    expect(retry.headers.get(name)).toBe(firstResponse.headers.get(name));
  }
  expect(await retry.text()).toBe(await firstResponse.text());
  expect(sidecar.upstream.received).toHaveLength(1);
  expect((await sidecar.getLimits()).wallet).toEqual({ balance: '99.9995', held: '0' });
  const [responseKey] = await harness.redis.keys(`*${sidecar.namespace}*:answer:*`);
  expect((await harness.redis.ttl(responseKey)) / 3600).toBeCloseTo(24, 1);
});

test('a replay succeeds with the Budget exhausted, the bucket empty and every circuit breaker open', async () => {
  const sidecar = await harness.startSidecar([buildRateLimit('r', { requests: { limit: 6, per: 'day' } })]);
  await sidecar.postChat({}, IDEMPOTENCY_HEADERS);
  sidecar.upstream.handler = createErrorHandler(500);
  for (let index = 0; index < 5; index++) await sidecar.postChat();
  await sidecar.apply(buildBudget('none', 0));

  await expectError(sidecar.postChat(), 503, 'overloaded');
  expect((await sidecar.postChat({}, IDEMPOTENCY_HEADERS)).headers.get('idempotency-replayed')).toBe('true');
});

test('an idempotency key is scoped to one organization', async () => {
  const [sidecar, otherSidecar] = [await harness.startSidecar(), await harness.startSidecar()];
  await otherSidecar.postChat({}, IDEMPOTENCY_HEADERS);
  expect((await sidecar.postChat({}, IDEMPOTENCY_HEADERS)).headers.get('idempotency-replayed')).toBeNull();
});

test('an idempotency key has 1 to 255 arbitrary characters', async () => {
  const sidecar = await harness.startSidecar();
  for (const key of ['', 'k'.repeat(256)]) {
    expect((await expectError(sidecar.postChat({}, { 'Idempotency-Key': key }), 400, 'invalid_request')).param).toBe(
      'Idempotency-Key',
    );
  }
  const unusualKeyHeaders = { 'Idempotency-Key': '}{other}: *é'.padEnd(255, 'k') };
  await sidecar.postChat({}, unusualKeyHeaders);
  expect((await sidecar.postChat({}, unusualKeyHeaders)).headers.get('idempotency-replayed')).toBe('true');
});

test('the same JSON with different formatting is a different request', async () => {
  const sidecar = await harness.startSidecar();
  await sidecar.postChat({}, IDEMPOTENCY_HEADERS);
  await expectError(
    sidecar.post('/v1/chat/completions', JSON.stringify(CHAT_REQUEST, null, 1), IDEMPOTENCY_HEADERS),
    409,
    'idempotency_key_reused',
  );
});

test.each([
  ['an error', false, createErrorHandler(500)],
  [
    'a truncated stream',
    true,
    (response) => startStream(response).end(OPENING_FRAME + formatDeltaFrame({ content: 'Hel' })),
  ],
])('%s releases the idempotency key immediately', async (_name, stream, handler) => {
  const sidecar = await harness.startSidecar();
  sidecar.upstream.handler = handler;
  expect(await (await sidecar.postChat({ stream }, IDEMPOTENCY_HEADERS)).text()).toContain('provider_error');
  sidecar.upstream.handler = sendChatResponse;
  const retry = await sidecar.postChat({ stream }, IDEMPOTENCY_HEADERS);
  expect([retry.status, retry.headers.get('idempotency-replayed')]).toEqual([200, null]);
});

test('a slow request keeps its idempotency key across many lease renewals', async () => {
  const leaseTiming = { heartbeatMs: 20, leaseMs: 1500, minUptimeMs: 0 };
  const sidecar = await harness.startSidecar([], { leaseTiming });
  const gate = createGatedHandler();
  sidecar.upstream.handler = gate;
  const pendingResponse = sidecar.postChat({}, IDEMPOTENCY_HEADERS);
  await waitUntil(async () =>
    expect(await sidecar.sumMetric('bursar_ledger_duration_seconds_count')).toBeGreaterThan(160),
  );

  const concurrentRetry = await sidecar.postChat({}, IDEMPOTENCY_HEADERS);
  await expectError(concurrentRetry, 409, 'idempotency_in_progress');
  expect(concurrentRetry.headers.get('retry-after')).toBe('1');
  gate.open();
  expect((await pendingResponse).status).toBe(200);
});

test.each([false, true])(
  'a request with an idempotency key completes after a client disconnect, despite drainTimeout (stream: %s)',
  async (stream) => {
    const sidecar = await harness.startSidecar((origin) => [buildProvider('main', origin, { drainTimeout: '0s' })]);
    const gate = createGatedHandler();
    sidecar.upstream.handler = gate;
    const abortController = new AbortController();
    sidecar.postChat({ stream }, IDEMPOTENCY_HEADERS, abortController.signal).catch(() => {});
    await waitUntil(() => expect(sidecar.upstream.received.length).toBe(1));
    abortController.abort();
    await waitUntil(async () => expect((await sidecar.getLimits()).wallet.balance).not.toBe('100'));
    gate.open();

    await waitUntil(async () => expect((await sidecar.getLimits()).wallet).toEqual({ balance: '99.9995', held: '0' }));
    const retry = await sidecar.postChat({ stream }, IDEMPOTENCY_HEADERS);
    expect(retry.headers.get('idempotency-replayed')).toBe('true');
    expect(await retry.text()).toContain('Hello there');
    expect(sidecar.upstream.received).toHaveLength(1);
  },
);

test('a response too large to store is delivered, and its retry is rejected instead of charged again', async () => {
  const sidecar = await harness.startSidecar();
  sidecar.upstream.handler = (response) => sendJson(response, 200, buildCompletion('x'.repeat(9 * 2 ** 20)));
  const firstResponse = await sidecar.postChat({}, IDEMPOTENCY_HEADERS);
  expect((await firstResponse.text()).length).toBeGreaterThan(9 * 2 ** 20);
  const { message } = await expectError(sidecar.postChat({}, IDEMPOTENCY_HEADERS), 413, 'request_too_large');
  expect(message).toContain(firstResponse.headers.get('x-request-id'));
  expect(sidecar.upstream.received).toHaveLength(1);
});

describe('a replayed stream', () => {
  const buildToolCallDelta = (index, id, name) => ({
    tool_calls: [{ index, id, type: 'function', function: { name, arguments: '' } }],
  });
  const buildArgumentsDelta = (index, text) => ({ tool_calls: [{ index, function: { arguments: text } }] });
  const words = Array.from({ length: 50 }, (_, index) => `wörd${index} `);
  const frames = [
    OPENING_FRAME,
    formatDeltaFrame({ role: 'assistant', content: '' }, null, 1),
    ...words.map((word) => formatDeltaFrame({ reasoning_content: word })),
    ...words.flatMap((word) => [
      formatDeltaFrame({ content: word }),
      formatDeltaFrame({ content: word.toUpperCase() }, null, 1),
    ]),
    formatDeltaFrame(buildToolCallDelta(0, 'call_a', 'first')),
    ...['{"a"', ':', '1}'].map((text) => formatDeltaFrame(buildArgumentsDelta(0, text))),
    formatDeltaFrame(buildToolCallDelta(1, 'call_b', 'second')),
    ...['{"b"', ':', '2}'].map((text) => formatDeltaFrame(buildArgumentsDelta(1, text))),
    formatDeltaFrame({}, 'length', 1),
    formatClosingFrames(),
  ].join('');

  test('is assembled into the same message by the official SDK', async () => {
    const sidecar = await harness.startSidecar();
    sidecar.upstream.handler = (response) => startStream(response).end(frames.replace('"length"', '"stop"'));
    const sendRequest = () =>
      sidecar.openai.chat.completions
        .stream({ ...CHAT_REQUEST, n: 2, stream_options: { include_usage: true } }, { headers: IDEMPOTENCY_HEADERS })
        .finalChatCompletion();
    const original = await sendRequest();

    expect(original.choices[1].message.content).toBe(words.join('').toUpperCase());
    expect(original.choices[0].message.tool_calls[1].function.arguments).toBe('{"b":2}');
    expect(await sendRequest()).toEqual(original);
    expect(sidecar.upstream.received).toHaveLength(1);
  });

  test('is compacted, and ends with the same frames', async () => {
    const sidecar = await harness.startSidecar();
    sidecar.upstream.handler = (response) => startStream(response).end(frames);
    const sendRequest = async () =>
      (await sidecar.postChat({ stream: true, stream_options: { include_usage: true } }, IDEMPOTENCY_HEADERS)).text();
    expect(await sendRequest()).toBe(frames);
    const replayed = await sendRequest();

    expect(replayed.split('\n\n').length).toBeLessThan(16);
    expect(replayed.endsWith(formatDeltaFrame({}, 'length', 1) + formatClosingFrames())).toBe(true);
    expect([...replayed.matchAll(/"reasoning_content":"(.*?)"/g)].map(([, text]) => text).join('')).toBe(
      words.join(''),
    );
  });
});
