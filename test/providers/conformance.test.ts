/** Behaviour that every provider adapter must have, through both client APIs. */

import type { ServerResponse } from 'node:http';
import { gzipSync } from 'node:zlib';
import { describe, expect, test } from 'vitest';
import { expectError } from '../harness/client.ts';
import { waitUntil } from '../harness/poll.ts';
import { sendJson } from '../harness/provider.ts';
import { PROVIDER_KEY } from '../harness/resources.ts';
import { useTestHarness } from '../harness/sidecar.ts';
import { CLIENT_APIS, SYSTEM_PROMPT, TOOL, USER_PROMPT } from './client-apis.ts';
import { COST, setUpVendors, TEXT_RESPONSE, USAGE } from './vendor-setup.ts';
import { VENDORS } from './vendors/index.ts';
import { type ErrorClass, type MockResponse, startVendorStream } from './vendors/vendor.ts';

const harness = useTestHarness();

const TOOL_CALLS = [
  { name: TOOL.name, input: { city: '北京' } },
  { name: TOOL.name, input: {} },
];
const TOOL_CALL_RESPONSE: MockResponse = {
  reasoning: 'Look it up.',
  signature: 'c2lnbmVk+/==',
  text: 'Checking.',
  calls: TOOL_CALLS,
  usage: USAGE,
};

const ERROR_CASES: [ErrorClass, status: number, code: string, fallsBack: boolean][] = [
  ['bad-request', 400, 'provider_http_4xx', false],
  ['bad-key', 400, 'provider_http_4xx', true],
  ['no-credit', 400, 'provider_http_4xx', true],
  ['no-model', 400, 'provider_http_4xx', true],
  ['rate-limit', 429, 'provider_rate_limit', true],
  ['internal', 502, 'provider_error', true],
  ['overload', 503, 'overloaded', true],
];

const PAIRS = VENDORS.flatMap((vendor) => CLIENT_APIS.map((api) => ({ vendor, api })));

describe.each(PAIRS)('$vendor.name through $api.name', ({ vendor, api }) => {
  const { opening, content, closing } = vendor.buildStreamFrames(TEXT_RESPONSE);

  async function setUpEndpoints(endpointCount = 1) {
    const setup = await setUpVendors(harness, Array(endpointCount).fill(vendor));
    const postRequest = (fields = {}, signal?: AbortSignal) =>
      setup.sidecar.post(api.path, api.buildBody(fields), {}, signal);
    return { ...setup, postRequest };
  }

  test('text, media, stop reasons and usage are preserved and charged exactly, streamed or not', async () => {
    const { sidecar, first, postRequest } = await setUpEndpoints();
    for (const stream of [false, true]) {
      first.setResponse(TEXT_RESPONSE);
      const result = await api.sendRequest(
        sidecar,
        api.buildBody({}, [api.buildMediaMessage('aW1hZ2U=', 'JVBERi0=')]),
        stream,
      );
      expect(result).toMatchObject({ text: TEXT_RESPONSE.text, calls: [], stop: 'stop', usage: USAGE });
      const request = first.requests.at(-1);
      expect(request).toMatchObject({
        stream,
        outputCap: 2000,
        system: [SYSTEM_PROMPT],
        media: ['aW1hZ2U=', 'JVBERi0='],
      });
      expect(request.texts[0]).toBe(USER_PROMPT);

      first.setResponse({ ...TEXT_RESPONSE, truncated: true });
      expect((await api.sendRequest(sidecar, api.buildBody(), stream)).stop).toBe('length');
      const response = await postRequest({ stream });
      await response.text();
      expect(await sidecar.getRecord(response)).toMatchObject({
        cost: COST,
        estimated: false,
        usage: { input: 10, cache_read: 5, cache_write: 0, output: 20 },
      });
    }
  });

  test('parallel tool calls round-trip with their results and signature, also from a replay', async () => {
    const { sidecar, first } = await setUpEndpoints();
    for (const stream of [false, true]) {
      const idempotencyHeaders = { 'idempotency-key': `key-${stream}` };
      first.setResponse(TOOL_CALL_RESPONSE);
      const original = await api.sendRequest(sidecar, api.buildBody(api.tools), stream, idempotencyHeaders);
      first.setResponse(TEXT_RESPONSE);
      const replayed = await api.sendRequest(sidecar, api.buildBody(api.tools), stream, idempotencyHeaders);
      expect(original).toMatchObject({ text: 'Checking.', calls: TOOL_CALLS, stop: 'tool_calls', usage: USAGE });
      expect(replayed.buildFollowUpMessages([])).toEqual(original.buildFollowUpMessages([]));

      await api.sendRequest(
        sidecar,
        api.buildBody(api.tools, replayed.buildFollowUpMessages(['sunny', 'no city'])),
        stream,
      );
      expect(first.requests.at(-1)).toMatchObject({
        tools: [TOOL.name],
        texts: [USER_PROMPT, 'Checking.'],
        calls: TOOL_CALLS,
        results: ['sunny', 'no city'].map((text) => ({ name: TOOL.name, text: expect.stringContaining(text) })),
        signatures: vendor.signsReasoning ? [TOOL_CALL_RESPONSE.signature] : [],
      });
    }
  });

  test('a stream is parsed when it arrives one byte at a time', async () => {
    const { sidecar, first } = await setUpEndpoints();
    const bytes = Buffer.concat([...opening, ...content, ...closing].map((frame) => Buffer.from(frame)));
    // Each write is a separate HTTP chunk, even if TCP coalesces them.
    first.upstream.handler = (response) =>
      startVendorStream(
        vendor,
        response,
        [...bytes].map((byte) => Uint8Array.of(byte)),
      ).end();
    expect(await api.sendRequest(sidecar, api.buildBody(), true)).toMatchObject({
      text: TEXT_RESPONSE.text,
      usage: USAGE,
    });
  });

  test.each(ERROR_CASES)('%s maps to %i %s and is not charged', async (errorClass, status, code, fallsBack) => {
    const { sidecar, first, second, postRequest } = await setUpEndpoints(2);
    for (const server of [first, second]) server.setError(errorClass, `the key ${PROVIDER_KEY} met a problem`);
    const error = await expectError(postRequest({ stream: errorClass === 'overload' }), status, code);
    expect(error.message).toContain('the key [redacted] met a problem');
    expect(second.upstream.received).toHaveLength(fallsBack ? 1 : 0);
    expect((await sidecar.getLimits()).wallet).toEqual({ balance: '100', held: '0' });
  });

  test('an error inside a 200 falls back before the first content, and ends the stream after it', async () => {
    const { sidecar, first, second, postRequest } = await setUpEndpoints(2);
    first.upstream.handler = (response) => sendJson(response, 200, vendor.errors.overload('busy').body);
    expect((await postRequest()).headers.get('x-bursar-provider')).toBe('second');

    first.upstream.handler = (response) =>
      startVendorStream(vendor, response, [...opening, vendor.overloadFrame]).end();
    expect(await api.sendRequest(sidecar, api.buildBody(), true)).toMatchObject({ text: TEXT_RESPONSE.text });

    first.upstream.handler = (response) =>
      startVendorStream(vendor, response, [...opening, ...content, vendor.overloadFrame]).end();
    await expect(api.sendRequest(sidecar, api.buildBody(), true)).rejects.toThrow(/is overloaded/);
    expect(second.requests).toHaveLength(2);
  });

  test.each(['end', 'destroy'])(
    'a stream truncated by %s ends in an error frame and is charged an estimate',
    async (method) => {
      const { sidecar, first, postRequest } = await setUpEndpoints();
      let upstream: ServerResponse;
      first.upstream.handler = (response) => {
        upstream = startVendorStream(vendor, response, [...opening, ...content]);
      };
      const response = await postRequest({ stream: true });
      upstream[method]();
      const text = await response.text();
      expect(text).not.toContain(api.finalFrame);
      expect(text).toMatch(/event: error\ndata: \{"type":"error","error":\{.*"code":"provider_error".*\n\n$/);
      const record = await sidecar.getRecord(response);
      expect(record).toMatchObject({ status: 502, estimated: true });
      expect(record.usage.output).toBeGreaterThan(1);
    },
  );

  test("a client disconnect is charged immediately, and corrected by the provider's usage report", async () => {
    const { sidecar, first, postRequest } = await setUpEndpoints();
    let upstream: ServerResponse;
    first.upstream.handler = (response) => {
      upstream = startVendorStream(vendor, response, [...opening, ...content]);
    };
    const abortController = new AbortController();
    const response = await postRequest({ stream: true }, abortController.signal);
    abortController.abort();
    await waitUntil(async () => expect(await sidecar.getRecord(response)).toMatchObject({ estimated: true }));
    for (const frame of closing) upstream.write(frame);
    upstream.end();
    await waitUntil(async () =>
      expect(await sidecar.getRecord(response)).toMatchObject({ estimated: false, cost: COST }),
    );
    expect((await sidecar.getLimits()).wallet.held).toBe('0');
  });

  test.each([false, true])(
    'an unparseable response is a provider_error and is charged (stream: %s)',
    async (stream) => {
      const { sidecar, first, postRequest } = await setUpEndpoints();
      const jsonBody = JSON.stringify(vendor.buildResponse(TEXT_RESPONSE));
      const validHeaders = {
        'content-type': stream ? (vendor.streamContentType ?? 'text/event-stream') : 'application/json',
      };
      for (const [headers, body] of [
        [{ 'content-type': 'text/html' }, '<html><body>Please sign in</body></html>'],
        [validHeaders, stream ? Buffer.from(content[0]).subarray(0, -12) : jsonBody.slice(0, -12)],
        [{ ...validHeaders, 'content-encoding': 'gzip' }, gzipSync(jsonBody)],
        [validHeaders, stream ? 'data: {"hello":"world"}\n\ndata: [DONE]\n\n' : '{"hello":"world"}'],
      ]) {
        first.upstream.handler = (response) => response.writeHead(200, headers).end(body);
        const { request_id } = await expectError(postRequest({ stream }), 502, 'provider_error');
        const record = await sidecar.getRecord(request_id);
        expect(record.estimated).toBe(true);
        expect(Number(record.cost)).toBeGreaterThan(0);
      }
    },
  );
});
