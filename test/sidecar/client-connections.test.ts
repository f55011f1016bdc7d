/** The parts of HTTP/1.1 that clients other than the SDKs rely on. */

import { once } from 'node:events';
import { request } from 'node:http';
import { text } from 'node:stream/consumers';
import { expect, test } from 'vitest';
import { CHAT_REQUEST } from '../harness/client.ts';
import { waitUntil } from '../harness/poll.ts';
import { buildCompletion, createGatedHandler, formatDeltaFrame, sendJson, startStream } from '../harness/provider.ts';
import { formatRawChatRequest, openSocket } from '../harness/raw.ts';
import { API_KEY, buildProvider } from '../harness/resources.ts';
import { useTestHarness } from '../harness/sidecar.ts';

const harness = useTestHarness();
const CLOSE_HEADER = 'Connection: close\r\n';
const parseStatuses = (responses: string) =>
  [...responses.matchAll(/HTTP\/1\.1 (\d+)/g)].map(([, status]) => Number(status));

function sendRawRequests(sidecar, requests: string) {
  const socket = openSocket(sidecar);
  socket.write(requests);
  return text(socket);
}

test('pipelined requests are served in order, and none after Connection: close', async () => {
  const sidecar = await harness.startSidecar();
  const unauthenticatedRequest = `POST /v1/chat/completions HTTP/1.1\r\nContent-Length: 100000\r\n\r\n${'x'.repeat(100_000)}`;
  const requests = [
    formatRawChatRequest(),
    unauthenticatedRequest,
    formatRawChatRequest({ stream: true }),
    '\r\n',
    'GET /nowhere HTTP/1.1\r\n\r\n',
  ];
  const responses = await sendRawRequests(
    sidecar,
    [...requests, formatRawChatRequest({}, CLOSE_HEADER), formatRawChatRequest()].join(''),
  );
  expect(parseStatuses(responses)).toEqual([200, 401, 200, 404, 200]);
  expect(sidecar.upstream.received).toHaveLength(3);
});

test('a valid request is served even if malformed input follows it', async () => {
  const sidecar = await harness.startSidecar();
  expect(parseStatuses(await sendRawRequests(sidecar, `${formatRawChatRequest()}hello there\r\n\r\n`))).toEqual([
    200, 400,
  ]);
});

test('a request that arrives a byte at a time is served', async () => {
  const socket = openSocket(await harness.startSidecar());
  for (const byte of formatRawChatRequest({}, CLOSE_HEADER))
    await new Promise((resolve) => socket.write(byte, () => setImmediate(resolve)));
  expect(parseStatuses(await text(socket))).toEqual([200]);
});

test('Expect: 100-continue, which curl sends, gets 100 Continue, and a chunked body is then accepted', async () => {
  const sidecar = await harness.startSidecar();
  const headers = { authorization: `Bearer ${API_KEY}`, expect: '100-continue' };
  const clientRequest = request(`http://127.0.0.1:${sidecar.port}/v1/chat/completions`, {
    method: 'POST',
    headers,
    agent: false,
  });
  await once(clientRequest, 'continue');
  const body = JSON.stringify(CHAT_REQUEST);
  clientRequest.write(body.slice(0, 9));
  const [response] = await once(clientRequest.end(body.slice(9)), 'response');
  expect(JSON.parse(await text(response))).toEqual(buildCompletion());
  expect(Math.abs(Date.parse(response.headers.date) - Date.now())).toBeLessThan(60_000);
  expect(String(sidecar.upstream.received[0].bytes)).toContain('"messages":[{"role":"user","content":"Hi"}]');
});

test('a response to HEAD has no body', async () => {
  const responses = await sendRawRequests(
    await harness.startSidecar(),
    `HEAD / HTTP/1.1\r\n\r\nHEAD / HTTP/1.1\r\n${CLOSE_HEADER}\r\n`,
  );
  expect(responses.split('\r\n\r\n').map((head) => head.slice(0, 12))).toEqual(['HTTP/1.1 404', 'HTTP/1.1 404', '']);
});

test('an HTTP/1.0 connection persists only with keep-alive, and streams without chunked encoding', async () => {
  const sidecar = await harness.startSidecar();
  expect(parseStatuses(await sendRawRequests(sidecar, formatRawChatRequest({}, '', '1.0').repeat(2)))).toEqual([200]);
  const keepAliveHeader = 'Connection: keep-alive\r\n';
  const responses = await sendRawRequests(
    sidecar,
    formatRawChatRequest({}, keepAliveHeader, '1.0') + formatRawChatRequest({ stream: true }, keepAliveHeader, '1.0'),
  );
  expect(responses).toMatch(/keep-alive\r\n\r\n\{.*Connection: close\r\n\r\ndata: .*\n\ndata: \[DONE\]\n\n$/s);
  expect(responses).not.toContain('chunked');
});

test.each([
  ['head', 30],
  ['body', -5],
])('a client that half-closes within the request %s gets a 400', async (_part, length) => {
  const sidecar = await harness.startSidecar();
  const response = await text(openSocket(sidecar).end(formatRawChatRequest().slice(0, length)));
  expect(response).toMatch(/^HTTP\/1.1 400 .*closed before the request had arrived/s);
  await waitUntil(async () => expect(await sidecar.sumMetric('bursar_buffered_bytes')).toBe(0));
});

test('a rejection reaches a client that reads only after sending a large body', async () => {
  const socket = openSocket(await harness.startSidecar());
  const head = `POST /v1/chat/completions HTTP/1.1\r\n${CLOSE_HEADER}Content-Length: ${2 ** 24}\r\n\r\n`;
  await new Promise((resolve) => socket.write(head + 'x'.repeat(2 ** 24), resolve));
  expect(parseStatuses(await text(socket))).toEqual([401]);
});

test('a client that half-closes while reading a large response gets all of it', async () => {
  const sidecar = await harness.startSidecar();
  const body = buildCompletion('x'.repeat(30 * 2 ** 20));
  sidecar.upstream.handler = (response) => sendJson(response, 200, body);
  const socket = openSocket(sidecar);
  socket.write(formatRawChatRequest());
  await once(socket, 'readable');
  expect((await text(socket.end())).split('\r\n\r\n')[1]).toHaveLength(JSON.stringify(body).length);
});

test('a client that stops reading is disconnected, and its pipelined requests are not processed', async () => {
  const sidecar = await harness.startSidecar([], { resourceLimits: { writeTimeoutMs: 200 } });
  sidecar.upstream.handler = (response) => sendJson(response, 200, buildCompletion('x'.repeat(30 * 2 ** 20)));
  openSocket(sidecar).write(formatRawChatRequest().repeat(3));
  await waitUntil(() => expect(sidecar.logs.at(-1)).toMatchObject({ status: 200 }));
  await waitUntil(async () => expect(await sidecar.sumMetric('bursar_buffered_bytes')).toBe(0));
  expect(sidecar.upstream.received).toHaveLength(1);
});

test('the request timeouts cover neither the response nor an idle connection', async () => {
  const sidecar = await harness.startSidecar([], { resourceLimits: { headersTimeoutMs: 500, requestTimeoutMs: 500 } });
  const gate = createGatedHandler();
  sidecar.upstream.handler = gate;
  const [idleSocket, busySocket] = [openSocket(sidecar), openSocket(sidecar)];
  busySocket.write(formatRawChatRequest() + formatRawChatRequest({}, CLOSE_HEADER));
  await waitUntil(() => expect(sidecar.upstream.received.length).toBe(1));
  expect(parseStatuses(await sendRawRequests(sidecar, 'GET / HTTP/1.1\r\nX: '))).toEqual([413]);
  gate.open();
  idleSocket.write(formatRawChatRequest({}, CLOSE_HEADER));
  expect([parseStatuses(await text(busySocket)), parseStatuses(await text(idleSocket))]).toEqual([[200, 200], [200]]);
});

test.each([
  ['a blank line', '\r\n'],
  ['further requests', formatRawChatRequest().repeat(3)],
])('a disconnect is detected immediately even if %s followed the request', async (_name, trailingInput) => {
  const sidecar = await harness.startSidecar((origin) => [buildProvider('main', origin, { drainTimeout: '0s' })]);
  sidecar.upstream.handler = createGatedHandler();
  const socket = openSocket(sidecar);
  socket.write(formatRawChatRequest() + trailingInput);
  await waitUntil(() => expect(sidecar.upstream.received.length).toBe(1));
  socket.destroy();
  expect(await sidecar.upstream.received[0].closed).toBe(true);
  await waitUntil(async () => expect((await sidecar.getLimits()).wallet).toEqual({ balance: '99.9998', held: '0' }));
  expect(sidecar.upstream.received).toHaveLength(1);
});

test('requests that arrive in fragments while another is served keep their bytes and their order', async () => {
  const sidecar = await harness.startSidecar();
  const gate = createGatedHandler();
  sidecar.upstream.handler = gate;
  const contents = [10, 30_000, 20, 200_000, 30].map((length, index) => String(index).repeat(length));
  const requests = contents.map((content) => formatRawChatRequest({ messages: [{ role: 'user', content }] })).join('');
  const socket = openSocket(sidecar);
  for (let start = 0; start < 90_000; start += 9000)
    await new Promise((resolve) => socket.write(requests.slice(start, start + 9000), () => setImmediate(resolve)));
  socket.write(requests.slice(90_000) + formatRawChatRequest({}, CLOSE_HEADER));
  gate.open();
  expect(parseStatuses(await text(socket))).toEqual(Array(6).fill(200));
  expect(sidecar.upstream.received.map(({ json }) => json.messages[0].content)).toEqual([...contents, 'Hi']);
});

test('a client that pipelines more than maxPipelinedRequests is disconnected, and none is processed', async () => {
  const sidecar = await harness.startSidecar([], { resourceLimits: { maxPipelinedRequests: 4 } });
  expect(
    parseStatuses(
      await sendRawRequests(sidecar, formatRawChatRequest().repeat(4) + formatRawChatRequest({}, CLOSE_HEADER)),
    ),
  ).toHaveLength(5);
  expect(await sendRawRequests(sidecar, formatRawChatRequest().repeat(6)).catch(() => '')).toBe('');
  await waitUntil(async () => expect(await sidecar.sumMetric('bursar_open_requests')).toBe(0));
  expect(sidecar.upstream.received).toHaveLength(5);
});

test('the request timeout of a large pipelined request starts when it leaves the queue', async () => {
  const sidecar = await harness.startSidecar([], {
    resourceLimits: { headersTimeoutMs: 1000, requestTimeoutMs: 1000 },
  });
  const gate = createGatedHandler();
  sidecar.upstream.handler = gate;
  const socket = openSocket(sidecar);
  const messages = [{ role: 'user', content: 'x'.repeat(1_000_000) }];
  socket.write(formatRawChatRequest() + formatRawChatRequest({ messages }, CLOSE_HEADER));
  await waitUntil(() => sidecar.upstream.received.length === 1);
  // Wait for a later, incomplete request to time out, which proves that 1000 ms have elapsed.
  expect(parseStatuses(await sendRawRequests(sidecar, 'GET / HTTP/1.1\r\nX: '))).toEqual([413]);
  gate.open();
  expect(parseStatuses(await text(socket))).toEqual([200, 200]);
});

test('a half-close is a disconnect even while the client has unread output', async () => {
  const sidecar = await harness.startSidecar((origin) => [buildProvider('main', origin, { drainTimeout: '0s' })]);
  sidecar.upstream.handler = (response) => startStream(response, formatDeltaFrame({ content: 'x'.repeat(12_000_000) }));
  const socket = openSocket(sidecar);
  socket.write(formatRawChatRequest({ stream: true }));
  await once(socket, 'readable');
  socket.end();
  await waitUntil(() => expect(sidecar.logs.at(-1)).toMatchObject({ hung_up: true }));
});

test('a request whose headers are still arriving at shutdown gets a 503', async () => {
  const sidecar = await harness.startSidecar();
  const gate = createGatedHandler();
  sidecar.upstream.handler = gate;
  const [socket, rawRequest] = [openSocket(sidecar), formatRawChatRequest()];
  await new Promise((resolve) => socket.write(rawRequest.slice(0, 30), resolve));
  const openRequest = sidecar.postChat();
  await waitUntil(() => sidecar.upstream.received.length === 1);
  const closed = sidecar.close(30_000);
  socket.write(rawRequest.slice(30));
  expect(parseStatuses(await text(socket))).toEqual([503]);
  gate.open();
  await Promise.all([openRequest, closed]);
});
