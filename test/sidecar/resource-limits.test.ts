import { once } from 'node:events';
import { request } from 'node:http';
import { text } from 'node:stream/consumers';
import { expect, test } from 'vitest';
import { CHAT_REQUEST, expectError } from '../harness/client.ts';
import { waitUntil } from '../harness/poll.ts';
import { buildCompletion, createGatedHandler, sendJson } from '../harness/provider.ts';
import { API_KEY, buildProvider } from '../harness/resources.ts';
import { useTestHarness } from '../harness/sidecar.ts';

const harness = useTestHarness();
const MIB = 2 ** 20;

function startUpload(sidecar, headers = {}) {
  const options = { method: 'POST', agent: false, headers: { authorization: `Bearer ${API_KEY}`, ...headers } };
  return request(`${sidecar.url}/v1/chat/completions`, options).on('error', () => {});
}

test('a body without Content-Length is served, and rejected as soon as it exceeds maxBodyBytes', async () => {
  const sidecar = await harness.startSidecar([], { resourceLimits: { maxBodyBytes: MIB } });
  const body = JSON.stringify(CHAT_REQUEST);
  const smallUpload = startUpload(sidecar);
  smallUpload.write(body.slice(0, 10));
  expect((await once(smallUpload.end(body.slice(10)), 'response'))[0].statusCode).toBe(200);

  const oversizedUpload = startUpload(sidecar);
  oversizedUpload.write('x'.repeat(MIB + 1));
  expect(await text((await once(oversizedUpload, 'response'))[0])).toContain('larger than 1 MiB');
  await waitUntil(async () => expect(await sidecar.sumMetric('bursar_buffered_bytes')).toBe(0));
});

test('a body that arrives a byte at a time is read completely', async () => {
  const sidecar = await harness.startSidecar();
  const content = '北'.repeat(3000);
  const upload = startUpload(sidecar);
  for (const byte of Buffer.from(JSON.stringify({ ...CHAT_REQUEST, messages: [{ role: 'user', content }] })))
    upload.write(Buffer.of(byte));
  await once(upload.end(), 'response');
  expect(sidecar.upstream.received[0].json.messages[0].content).toBe(content);
});

test.each([
  ['nested too deeply', JSON.parse(`${'['.repeat(200)}${']'.repeat(200)}`), '128 levels'],
  ['of too many values', Array(600_000).fill(0), '500000 values'],
])('a body %s is rejected', async (_name, tools, limit) => {
  const sidecar = await harness.startSidecar();
  expect((await expectError(sidecar.postChat({ tools }), 413, 'request_too_large')).message).toContain(limit);
});

test('uploads share one memory limit, and an aborted upload releases its reservation', async () => {
  const sidecar = await harness.startSidecar([], { resourceLimits: { maxBufferedBytes: 3 * MIB } });
  const largeFields = { user: 'x'.repeat(2 * MIB) };
  const upload = startUpload(sidecar, { 'content-length': 2 * MIB });
  upload.write('{"user":"');
  await waitUntil(async () => expect(await sidecar.sumMetric('bursar_buffered_bytes')).toBe(2 * MIB));

  await expectError(sidecar.postChat(largeFields), 503, 'overloaded');
  expect((await sidecar.postChat()).status).toBe(200);
  upload.destroy();
  await waitUntil(async () => expect(await sidecar.sumMetric('bursar_buffered_bytes')).toBe(0));
  expect((await sidecar.postChat(largeFields)).status).toBe(200);
});

test('responses that exceed the memory limit are paused, and all arrive complete', async () => {
  const sidecar = await harness.startSidecar([], { resourceLimits: { maxBufferedBytes: MIB } });
  const content = 'x'.repeat(3 * MIB);
  const gate = createGatedHandler((response) => sendJson(response, 200, buildCompletion(content)));
  sidecar.upstream.handler = gate;
  const requests = Array.from({ length: 8 }, () => sidecar.openai.chat.completions.create(CHAT_REQUEST));
  const responses = Promise.all(requests);
  await waitUntil(() => expect(sidecar.upstream.received.length).toBe(8));
  gate.open();
  expect((await responses).map(({ choices }) => choices[0].message.content.length)).toEqual(Array(8).fill(3 * MIB));
  await waitUntil(async () => expect(await sidecar.sumMetric('bursar_buffered_bytes')).toBe(0));
});

test('an unread response counts against the memory limit until the write timeout', async () => {
  const sendWithoutReading = async (writeTimeoutMs) => {
    const sidecar = await harness.startSidecar([], { resourceLimits: { writeTimeoutMs } });
    sidecar.upstream.handler = (response) => sendJson(response, 200, buildCompletion('x'.repeat(30 * MIB)));
    startUpload(sidecar)
      .on('response', (response) => response.on('error', () => {}))
      .end(JSON.stringify(CHAT_REQUEST));
    await waitUntil(() => expect(sidecar.logs.at(-1)).toMatchObject({ status: 200 }));
    return sidecar;
  };
  const [connectedSidecar, timedOutSidecar] = [await sendWithoutReading(60_000), await sendWithoutReading(100)];
  await waitUntil(async () =>
    expect(await connectedSidecar.sumMetric('bursar_buffered_bytes')).toBeGreaterThan(30 * MIB),
  );
  await waitUntil(async () => expect(await timedOutSidecar.sumMetric('bursar_buffered_bytes')).toBe(0));
});

test('a response that exceeds maxResponseBytes is a provider error', async () => {
  const sidecar = await harness.startSidecar([], { resourceLimits: { maxResponseBytes: MIB } });
  sidecar.upstream.handler = (response) => sendJson(response, 200, buildCompletion('x'.repeat(2 * MIB)));
  expect((await expectError(sidecar.postChat(), 502, 'provider_error')).message).toContain('larger than 1 MiB');
});

test.each([
  ['open requests', [], { maxOpenRequests: 2, maxOpenTlsRequests: 1 }],
  [
    'open requests, which is lower with any Provider over TLS,',
    [buildProvider('other', 'https://127.0.0.1:1')],
    { maxOpenTlsRequests: 2 },
  ],
])('a request that exceeds the limit on %s is rejected', async (_name, manifests, resourceLimits) => {
  const sidecar = await harness.startSidecar(manifests, { resourceLimits });
  const gate = createGatedHandler();
  sidecar.upstream.handler = gate;
  const openRequests = [sidecar.postChat(), sidecar.postChat()];
  await waitUntil(() => expect(sidecar.upstream.received.length).toBe(2));
  await expectError(sidecar.postChat(), 503, 'overloaded');
  gate.open();
  await Promise.all(openRequests);
  expect((await sidecar.postChat()).status).toBe(200);
});
