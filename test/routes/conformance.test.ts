/** Error handling and Azure support, which the Responses, embedding, image and audio routes share. */

import { gzipSync } from 'node:zlib';
import { describe, expect, test } from 'vitest';
import { expectError } from '../harness/client.ts';
import type { RequestHandler } from '../harness/provider.ts';
import { buildProvider, PROVIDER_KEY } from '../harness/resources.ts';
import { type TestSidecar, useTestHarness } from '../harness/sidecar.ts';
import { buildResponse, createJsonHandler, createRawHandler, encodeUpload, IDEMPOTENCY_HEADERS } from './fixtures.ts';
import { AUDIO, EMBEDDINGS_RESPONSE, startMediaSidecar } from './media-setup.ts';

const harness = useTestHarness();

const ROUTE_CASES = {
  '/v1/responses': {
    fields: { model: 'smart', input: 'Hi' },
    validBody: buildResponse(),
    streamFields: { stream: true },
  },
  '/v1/embeddings': { fields: { model: 'embed', input: 'Hi' }, validBody: EMBEDDINGS_RESPONSE },
  '/v1/images/generations': {
    fields: { model: 'paint', prompt: 'A cat' },
    validBody: { data: [{ url: 'u' }] },
    streamFields: { stream: true },
  },
  '/v1/audio/speech': {
    fields: { model: 'speak', input: 'Hi' },
    validBody: AUDIO,
    streamFields: { stream_format: 'sse' },
  },
  '/v1/audio/transcriptions': {
    fields: { model: 'listen-tokens', response_format: 'text' },
    validBody: { text: 'Hello' },
    streamFields: { stream: 'true' },
  },
};

describe.each(Object.entries(ROUTE_CASES))('%s', (path, routeCase) => {
  const isAudio = Buffer.isBuffer(routeCase.validBody);
  const contentType = isAudio ? 'audio/mpeg' : 'application/json';
  const validBody = Buffer.from(isAudio ? AUDIO : JSON.stringify(routeCase.validBody));
  const sendRequest = async (sidecar: TestSidecar, overrides = {}, extraHeaders = {}): Promise<Response> => {
    const fields = { ...routeCase.fields, ...overrides };
    const { body, headers } = path.endsWith('transcriptions')
      ? await encodeUpload(fields)
      : { body: fields, headers: {} };
    return sidecar.post(path, body, { ...headers, ...extraHeaders });
  };

  test('an unparseable response is a provider_error, and is charged', async () => {
    const htmlPage = '<!DOCTYPE html><html><body>Sign in</body></html>';
    const handlers: Record<string, RequestHandler> = {
      html: createRawHandler('text/html', htmlPage),
      'mislabelled html': createRawHandler(contentType, htmlPage),
      compressed: createRawHandler(contentType, gzipSync(validBody), { 'content-encoding': 'gzip' }),
      'unexpected JSON schema': createJsonHandler({ choices: [{ index: 0 }] }),
      'truncated body': (response) => {
        response.writeHead(200, { 'content-type': contentType, 'content-length': validBody.length });
        response.write(validBody.subarray(0, 10), () => response.destroy());
      },
      'truncated JSON': createRawHandler('application/json', '{"text":"Hel'),
      'unexpected stream format': createRawHandler('text/event-stream', 'data: {"choices":[]}\n\ndata: [DONE]\n\n'),
    };
    const sidecar = await startMediaSidecar(harness, createRawHandler(contentType, validBody));
    for (const overrides of 'streamFields' in routeCase ? [{}, routeCase.streamFields] : [{}]) {
      for (const [name, handler] of Object.entries(handlers)) {
        sidecar.upstream.handler = handler;
        const response = await sendRequest(sidecar, overrides);
        expect(response.status, name).toBe(502);
        const { request_id } = await expectError(response, 502, 'provider_error');
        expect(Number((await sidecar.getRecord(request_id)).cost), name).toBeGreaterThan(0);
        // A successful request keeps the circuit breaker closed.
        sidecar.upstream.handler = createRawHandler(contentType, validBody);
        expect((await sendRequest(sidecar)).status).toBe(200);
      }
    }
  });

  test('an error inside a 200 is mapped, is not charged, and releases the idempotency key for a retry', async () => {
    const sidecar = await startMediaSidecar(
      harness,
      createJsonHandler({ error: { code: 'rate_limit_exceeded', message: 'slow down' } }),
    );
    await expectError(sendRequest(sidecar, {}, IDEMPOTENCY_HEADERS), 429, 'provider_rate_limit');
    expect((await sidecar.getLimits()).wallet).toEqual({ balance: '100', held: '0' });
    sidecar.upstream.handler = createRawHandler(contentType, validBody);
    await sendRequest(sidecar, {}, IDEMPOTENCY_HEADERS);
    expect(Buffer.from(await (await sendRequest(sidecar, {}, IDEMPOTENCY_HEADERS)).arrayBuffer())).toEqual(validBody);
    expect(sidecar.upstream.received).toHaveLength(2);
  });

  test("another route's model is rejected with an error that names that route", async () => {
    const sidecar = await startMediaSidecar(harness, createRawHandler(contentType, validBody));
    for (const [otherPath, { fields }] of Object.entries(ROUTE_CASES).filter(([otherPath]) => otherPath !== path)) {
      const { message } = await expectError(
        sendRequest(sidecar, { model: fields.model }),
        422,
        'operation_unsupported',
      );
      expect(message).toContain(otherPath === '/v1/responses' ? '/v1/chat/completions' : otherPath);
    }
  });

  test('reaches Azure by deployment and through its v1 API', async () => {
    const sidecar = await startMediaSidecar(harness, createRawHandler(contentType, validBody));
    const { origin, received } = sidecar.upstream;
    const operation = path.slice('/v1'.length);
    const buildVersionedPath = (deployment: string) =>
      `/openai${operation === '/responses' ? '' : `/deployments/${deployment}`}${operation}?api-version=2025-04-01-preview`;
    const deployment = path.endsWith('transcriptions') ? 'gpt-4o-transcribe' : 'upstream-model';
    for (const [spec, url] of [
      [{ baseUrl: `${origin}/`, apiVersion: '2025-04-01-preview' }, buildVersionedPath(deployment)],
      [
        { baseUrl: `${origin}/openai/deployments/one/chat/completions?api-version=2025-04-01-preview` },
        buildVersionedPath('one'),
      ],
      [{ baseUrl: origin }, `/openai/v1${operation}`],
      [{ baseUrl: `${origin}/openai/v1/`, apiVersion: 'preview' }, `/openai/v1${operation}?api-version=preview`],
    ] as const) {
      await sidecar.apply(buildProvider('main', origin, { type: 'azure', ...spec }));
      expect((await sendRequest(sidecar)).status).toBe(200);
      expect(received.at(-1)).toMatchObject({ url, headers: { 'api-key': PROVIDER_KEY } });
    }
  });
});

test('an Azure content filter error names the filtered category', async () => {
  const sidecar = await harness.startSidecar((origin) => [
    buildProvider('main', origin, { type: 'azure', baseUrl: origin }),
  ]);
  const content_filter_result = { hate: { filtered: false }, violence: { filtered: true, severity: 'high' } };
  const error = {
    message: 'The response was filtered',
    type: null,
    param: 'prompt',
    code: 'content_filter',
    innererror: { content_filter_result },
  };
  sidecar.upstream.handler = (response) => response.writeHead(400).end(JSON.stringify({ error }));
  expect((await expectError(sidecar.postChat(), 400, 'provider_http_4xx')).message).toContain(
    'content_filter (violence): The response',
  );
});
