/** When a connection to a provider is reused, and how unusual or invalid HTTP/1.1 responses are handled. */

import { once } from 'node:events';
import { type AddressInfo, createServer, type Socket } from 'node:net';
import { expect, onTestFinished, test } from 'vitest';
import { expectError } from '../harness/client.ts';
import { waitUntil } from '../harness/poll.ts';
import { buildCompletion } from '../harness/provider.ts';
import { buildProvider } from '../harness/resources.ts';
import { useTestHarness } from '../harness/sidecar.ts';

const harness = useTestHarness();
const BODY = JSON.stringify(buildCompletion());
const buildRawResponse = (headerLines = '', body = BODY) =>
  `HTTP/1.1 200 OK\r\n${headerLines}Content-Length: ${body.length}\r\n\r\n${body}`;

/** `sendResponse` is called at the start of each request. */
async function startWithRawProvider(sendResponse: (socket: Socket) => void) {
  const sockets: Socket[] = [];
  const server = createServer((socket) => {
    sockets.push(socket.on('error', () => {}));
    socket.on('data', (bytes) => bytes.includes('POST /') && sendResponse(socket));
  });
  onTestFinished(() => {
    server.close();
    for (const socket of sockets) socket.destroy();
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const app = await harness.startSidecar([
    buildProvider('main', `http://localhost:${(server.address() as AddressInfo).port}`),
  ]);
  const fetchContent = async (fields?) => (await (await app.postChat(fields)).json()).choices[0].message.content;
  return { app, sockets, fetchContent };
}

const UNSOLICITED_RESPONSE = buildRawResponse('', JSON.stringify(buildCompletion('unsolicited')));

test.each([
  ['is kept alive', buildRawResponse('Keep-Alive: timeout=120\r\n'), 1],
  ['follows 103 Early Hints', `HTTP/1.1 103 Early Hints\r\n\r\n${buildRawResponse('Keep-Alive: timeout=120\r\n')}`, 1],
  ['has Connection: close', buildRawResponse('Connection: close\r\n'), 2],
  ['has too short a keep-alive timeout', buildRawResponse('Keep-Alive: timeout=1\r\n'), 2],
  ['is followed by an unsolicited one', buildRawResponse() + UNSOLICITED_RESPONSE, 2],
])(
  'two requests whose response %s use the expected number of connections',
  async (_name, rawResponse, connectionCount) => {
    const { sockets, fetchContent } = await startWithRawProvider((socket) => socket.write(rawResponse));
    expect([await fetchContent(), await fetchContent()]).toEqual(['Hello there', 'Hello there']);
    expect(sockets).toHaveLength(connectionCount);
  },
);

test.each([
  ['sends data on', (socket) => socket.write(UNSOLICITED_RESPONSE)],
  ['closes', (socket) => socket.end()],
  ['would soon close', () => {}],
])('an idle connection that the provider %s is closed', async (name, applyProviderAction) => {
  const seconds = name.includes('soon') ? 3 : 120;
  const { sockets, fetchContent } = await startWithRawProvider((socket) =>
    socket.write(buildRawResponse(`Keep-Alive: timeout=${seconds}\r\n`)),
  );
  await fetchContent();
  applyProviderAction(sockets[0]);
  await waitUntil(() => expect(sockets[0].closed).toBe(true));
  expect(await fetchContent()).toBe('Hello there');
});

test('a connection whose response arrived before its request was fully sent is not reused', async () => {
  const { sockets, fetchContent } = await startWithRawProvider((socket) =>
    socket.pause().write(buildRawResponse('Keep-Alive: timeout=120\r\n')),
  );
  await fetchContent({ messages: [{ role: 'user', content: 'x'.repeat(8_000_000) }] });
  expect(await fetchContent()).toBe('Hello there');
  expect(sockets).toHaveLength(2);
});

test('a response may end by closing its connection', async () => {
  const { fetchContent } = await startWithRawProvider((socket) => socket.end(`HTTP/1.0 200 OK\r\n\r\n${BODY}`));
  expect(await fetchContent()).toBe('Hello there');
});

test.each([
  ['is not HTTP', 'SSH-2.0-OpenSSH\r\n', 'the connection failed (not valid HTTP/1.1)'],
  [
    'has oversized headers',
    `HTTP/1.1 200 OK\r\nX: ${'x'.repeat(70_000)}`,
    'the connection failed (headers over 64 KiB)',
  ],
  ['never arrives', '', 'the connection failed (closed by the other side)'],
  ['is shorter than its Content-Length', buildRawResponse().slice(0, -1), 'truncated (closed by the other side)'],
  [
    'has a malformed chunk',
    'HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\nzz\r\n',
    'truncated (not valid HTTP/1.1)',
  ],
])('a response that %s fails, and its request is not retried', async (_name, rawResponse, cause) => {
  const { app, sockets } = await startWithRawProvider((socket) => socket.end(rawResponse));
  expect((await expectError(app.postChat(), 502, 'provider_error')).message).toContain(cause);
  expect(sockets).toHaveLength(1);
});

test('a response of unknown length that ends in a TCP reset is truncated, not complete', async () => {
  const { app } = await startWithRawProvider((socket) => {
    socket.write(`HTTP/1.1 200 OK\r\n\r\n${BODY}`);
    setTimeout(() => socket.resetAndDestroy(), 100);
  });
  await expectError(app.postChat(), 502, 'provider_error');
});

test('a Content-Length may have trailing whitespace', async () => {
  const rawResponse = `HTTP/1.1 200 OK\r\nContent-Length: ${BODY.length} \r\n\r\n${BODY}`;
  const { fetchContent } = await startWithRawProvider((socket) => socket.write(rawResponse));
  expect(await fetchContent()).toBe('Hello there');
});
