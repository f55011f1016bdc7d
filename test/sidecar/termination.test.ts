/** Abnormal request termination, which must neither leak a hold nor lose a charge. */

import { once } from 'node:events';
import { text } from 'node:stream/consumers';
import { expect, test } from 'vitest';
import { expectError } from '../harness/client.ts';
import { waitUntil } from '../harness/poll.ts';
import { buildCompletion, createErrorHandler, createGatedHandler, sendJson } from '../harness/provider.ts';
import { formatRawChatRequest, openSocket } from '../harness/raw.ts';
import { buildProvider, buildRateLimit, compileManifests } from '../harness/resources.ts';
import { useTestHarness } from '../harness/sidecar.ts';

const harness = useTestHarness();

test('a pipelined request is not sent upstream after the client disconnects', async () => {
  const sidecar = await harness.startSidecar();
  const gate = createGatedHandler();
  sidecar.upstream.handler = gate;
  const socket = openSocket(sidecar);
  socket.write(formatRawChatRequest() + formatRawChatRequest({ stream: true }));
  await waitUntil(() => expect(sidecar.upstream.received.length).toBe(1));
  await once(socket.destroy(), 'close');
  gate.open();
  await waitUntil(async () => expect((await sidecar.getLimits()).wallet).toEqual({ balance: '99.9995', held: '0' }));
  await waitUntil(async () => expect(await sidecar.sumMetric('bursar_buffered_bytes')).toBe(0));
  await sidecar.close();
  expect(sidecar.upstream.received).toHaveLength(1);
});

test.each([
  ['is reset', (response) => response.socket.resetAndDestroy(), '99.9998'],
  ['ends in an error, which is not billed', createErrorHandler(500), '100'],
])(
  'the estimated charge after a client disconnect is settled when the upstream request then %s',
  async (_name, handler, balance) => {
    const sidecar = await harness.startSidecar();
    const gate = createGatedHandler(handler);
    sidecar.upstream.handler = gate;
    const abortController = new AbortController();
    sidecar.postChat({}, {}, abortController.signal).catch(() => {});
    await waitUntil(() => expect(sidecar.upstream.received.length).toBe(1));
    abortController.abort();
    await waitUntil(async () => expect((await sidecar.getLimits()).wallet.balance).toBe('99.9998'));
    gate.open();
    await waitUntil(async () => expect((await sidecar.getLimits()).wallet).toEqual({ balance, held: '0' }));
  },
);

test('during shutdown, a new request on an open connection is rejected', async () => {
  const sidecar = await harness.startSidecar();
  const gate = createGatedHandler();
  sidecar.upstream.handler = gate;
  const socket = openSocket(sidecar);
  socket.write(formatRawChatRequest());
  await waitUntil(() => expect(sidecar.upstream.received.length).toBe(1));
  const closed = sidecar.close();
  socket.write(formatRawChatRequest());
  gate.open();
  expect(await text(socket)).toMatch(/^HTTP\/1.1 200 .*HTTP\/1.1 503 .*Connection: close.*is stopping/s);
  await closed;
  expect(sidecar.upstream.received).toHaveLength(1);
});

test('during shutdown, a client can finish reading a response that was charged', async () => {
  const sidecar = await harness.startSidecar();
  const gate = createGatedHandler((response) => sendJson(response, 200, buildCompletion('x'.repeat(30 * 2 ** 20))));
  sidecar.upstream.handler = gate;
  const socket = openSocket(sidecar);
  socket.write(formatRawChatRequest());
  await waitUntil(() => expect(sidecar.upstream.received.length).toBe(1));
  const closed = sidecar.close();
  gate.open();
  await once(socket, 'readable');
  let responseTail = '';
  for await (const chunk of socket) responseTail = (responseTail + chunk).slice(-20);
  expect(responseTail).toContain('"total_tokens":30}}');
  await closed;
});

test.each([
  ['times out', () => {}, { timeout: '1s' }],
  ['is truncated', (response) => response.destroy(), {}],
])(
  'an error body that is nested too deeply, and then %s, is classified by its status',
  async (_name, endResponse, spec) => {
    const sidecar = await harness.startSidecar((origin) => [buildProvider('main', origin, spec)]);
    const body = `{"error":{"message":${'['.repeat(30_000)}${']'.repeat(30_000)}}}`;
    sidecar.upstream.handler = (response) => response.writeHead(503).write(body, () => endResponse(response));
    await expectError(sidecar.postChat(), 503, 'overloaded');
  },
);

test('1xx responses from the provider are ignored', async () => {
  const sidecar = await harness.startSidecar();
  sidecar.upstream.handler = (response) => {
    response.writeProcessing();
    response.writeEarlyHints({ link: '</a>; rel=preload' });
    sendJson(response, 200, buildCompletion());
  };
  expect((await sidecar.postChat()).headers.get('x-bursar-cost')).toBe('0.0005');
});

test("a provider's 429 is returned with the sidecar's own rate-limit headers", async () => {
  const sidecar = await harness.startSidecar([buildRateLimit('daily', { requests: { limit: 5, per: 'day' } })]);
  sidecar.upstream.handler = createErrorHandler(429);
  const response = await sidecar.postChat();
  await expectError(response, 429, 'provider_rate_limit');
  expect(response.headers.get('x-ratelimit-remaining-requests')).toBe('4');
});

test('a timeout above the maximum timer delay does not fire immediately', async () => {
  const sidecar = await harness.startSidecar((origin) => [buildProvider('main', origin, { timeout: '8760h' })]);
  sidecar.upstream.handler = (response) => setTimeout(() => sendJson(response, 200, buildCompletion()), 20);
  expect((await sidecar.postChat()).status).toBe(200);
});

test.each(['made-up\u200bkey', 'made-up\nkey'])(
  'the credential %j is rejected when the config is compiled',
  (PROVIDER_KEY) => {
    const manifests = [buildProvider('main', 'http://127.0.0.1:1')];
    expect(() => compileManifests(manifests, 'shop', { PROVIDER_KEY })).toThrow('no header can carry');
  },
);
