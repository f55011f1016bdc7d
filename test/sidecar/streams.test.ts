import { once } from 'node:events';
import { request } from 'node:http';
import { describe, expect, test } from 'vitest';
import { CHAT_REQUEST, expectError } from '../harness/client.ts';
import { waitUntil } from '../harness/poll.ts';
import {
  buildCompletion,
  createGatedHandler,
  formatClosingFrames,
  formatDeltaFrame,
  formatFrame,
  OPENING_FRAME,
  sendJson,
  startStream,
} from '../harness/provider.ts';
import { API_KEY, buildModel, buildProvider } from '../harness/resources.ts';
import { type TestSidecar, useTestHarness } from '../harness/sidecar.ts';

const harness = useTestHarness();
const STREAM_FIELDS = { stream: true };
const TEN_TOKEN_FRAME = formatDeltaFrame({ content: 'x'.repeat(40) });

/** Starts a stream and reads its first content. The test controls the rest of the response through `upstream`. */
async function openStream(sidecar: TestSidecar, fields = {}) {
  const { promise, resolve } = Promise.withResolvers();
  sidecar.upstream.handler = (response) => resolve(startStream(response, OPENING_FRAME + TEN_TOKEN_FRAME));
  const abortController = new AbortController();
  const response = await sidecar.postChat({ ...STREAM_FIELDS, ...fields }, {}, abortController.signal);
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  expect((await reader.read()).value).toBe(OPENING_FRAME + TEN_TOKEN_FRAME);
  const readRemainder = async () => {
    const { value, done } = await reader.read();
    return done ? '' : value + (await readRemainder());
  };
  return { response, upstream: await promise, readRemainder, disconnectClient: () => abortController.abort() };
}

test('usage is always requested upstream, and forwarded only if the client requested it', async () => {
  const sidecar = await harness.startSidecar();
  const response = await sidecar.postChat({ ...STREAM_FIELDS, stream_options: { include_obfuscation: false } });
  expect(await response.text()).not.toContain('usage');
  expect(sidecar.upstream.received[0].json.stream_options).toEqual({ include_obfuscation: false, include_usage: true });
  expect(await sidecar.getRecord(response)).toMatchObject({ cost: '0.0005', estimated: false });
  expect(response.headers.get('x-bursar-cost')).toBeNull();
  expect(
    await (await sidecar.postChat({ ...STREAM_FIELDS, stream_options: { include_usage: true } })).text(),
  ).toContain(formatClosingFrames());
});

test('a final usage report determines the charge, even without a preceding finish_reason', async () => {
  const sidecar = await harness.startSidecar();
  const usageFrame = formatFrame({ choices: [], usage: { prompt_tokens: 10, completion_tokens: 2 } });
  sidecar.upstream.handler = (response) =>
    startStream(response).end(TEN_TOKEN_FRAME + usageFrame + formatFrame('[DONE]'));
  const response = await sidecar.postChat(STREAM_FIELDS);
  await response.text();
  expect(await sidecar.getRecord(response)).toMatchObject({ cost: '0.00014', estimated: false });
});

test('a frame with no choices that is not the usage report is forwarded', async () => {
  const sidecar = await harness.startSidecar();
  const filterResults = formatFrame({ id: '', choices: [], prompt_filter_results: [] });
  sidecar.upstream.handler = (response) =>
    startStream(response).end(filterResults + TEN_TOKEN_FRAME + formatClosingFrames());
  expect(await (await sidecar.postChat(STREAM_FIELDS)).text()).toContain(filterResults);
});

test('buffering ends at the first-content timeout, and keep-alive comments are then forwarded', async () => {
  const sidecar = await harness.startSidecar([], { resourceLimits: { firstContentTimeoutMs: 50 } });
  const { promise, resolve } = Promise.withResolvers();
  sidecar.upstream.handler = (response) => resolve(startStream(response));
  const response = await sidecar.postChat(STREAM_FIELDS);
  (await promise).end(`: thinking\n\n${TEN_TOKEN_FRAME}${formatClosingFrames()}`);
  expect(await response.text()).toMatch(/^: thinking\n\ndata: .*\[DONE\]\n\n$/s);
});

test('the response ends at the final frame, even if the provider keeps the connection open', async () => {
  const sidecar = await harness.startSidecar();
  sidecar.upstream.handler = (response) => startStream(response, TEN_TOKEN_FRAME + formatClosingFrames());
  expect(await (await sidecar.postChat(STREAM_FIELDS)).text()).toContain('[DONE]');
  expect(await sidecar.upstream.received[0].closed).toBe(true);
});

test('a non-streamed response to a streaming request is an error, charged as reported', async () => {
  const sidecar = await harness.startSidecar();
  sidecar.upstream.handler = (response) => sendJson(response, 200, buildCompletion());
  const response = await sidecar.postChat(STREAM_FIELDS);
  await expectError(response, 502, 'provider_error');
  expect((await sidecar.getRecord(response)).cost).toBe('0.0005');
});

describe('a stream that fails after content', () => {
  test.each([
    ['a clean end with no final frame', (upstream) => upstream.end(), 'provider_error'],
    ['a dropped connection', (upstream) => upstream.destroy(), 'provider_error'],
    ['a partial frame', (upstream) => upstream.end('data: {"choices":[{"del'), 'provider_error'],
    [
      'an error frame and then [DONE]',
      (upstream) => upstream.end(formatFrame({ error: { code: 503 } }) + formatFrame('[DONE]')),
      'overloaded',
    ],
    ['an error event that is not JSON', (upstream) => upstream.end('event: error\ndata: oops\n\n'), 'provider_error'],
    ['an error field', (upstream) => upstream.end(`error: {"code":500}\n\n${formatFrame('[DONE]')}`), 'provider_error'],
    ['an unterminated frame', (upstream) => upstream.write(`data: ${'x'.repeat(300_000)}`), 'provider_error'],
  ])('with %s ends in an error frame, is charged an estimate, and is not retried', async (_name, failStream, code) => {
    const sidecar = await harness.startSidecar([buildModel('smart', ['main', 'main'])], {
      resourceLimits: { maxFrameBytes: 100_000 },
    });
    const { response, upstream, readRemainder } = await openStream(sidecar);
    failStream(upstream);

    const [, data] = /^event: error\ndata: (.*)\n\n$/.exec(await readRemainder());
    const request_id = response.headers.get('x-request-id');
    const error = { type: code, code, message: expect.any(String), param: null, request_id, retriable: true };
    expect(JSON.parse(data)).toEqual({ type: 'error', error });
    expect(await sidecar.getRecord(response)).toMatchObject({ estimated: true, usage: { input: 23, output: 10 } });
    expect(sidecar.upstream.received).toHaveLength(1);
  });

  test('throws in the official SDK', async () => {
    const sidecar = await harness.startSidecar();
    sidecar.upstream.handler = (response) => startStream(response).end(OPENING_FRAME + TEN_TOKEN_FRAME);
    const stream = await sidecar.openai.chat.completions.create({ ...CHAT_REQUEST, stream: true });
    await expect(Array.fromAsync(stream)).rejects.toMatchObject({ code: 'provider_error' });
  });
});

describe('after a client disconnect', () => {
  test.each([
    ['up', 90, '0.0019'],
    ['down', 2, '0.00014'],
  ])(
    'the observed usage is charged immediately, and then corrected %s',
    async (_direction, completion_tokens, cost) => {
      const sidecar = await harness.startSidecar();
      const { response, upstream, disconnectClient } = await openStream(sidecar);
      disconnectClient();
      await waitUntil(async () =>
        expect(await sidecar.getRecord(response)).toMatchObject({ cost: '0.00043', estimated: true }),
      );
      expect((await sidecar.getLimits()).wallet).toEqual({ balance: '99.99957', held: '0.00249' });

      upstream.end(formatClosingFrames({ prompt_tokens: 10, completion_tokens }));
      await waitUntil(async () => expect(await sidecar.getRecord(response)).toMatchObject({ cost, estimated: false }));
      expect((await sidecar.getLimits()).wallet).toEqual({ balance: String(100 - cost), held: '0' });
    },
  );

  test.each([
    ['drainTimeout is 0s', { drainTimeout: '0s' }, {}],
    ['drainTimeout elapses', { drainTimeout: '100ms' }, {}],
    ['too many requests are draining', {}, { maxDrainingRequests: 0 }],
  ])(
    'the upstream request is cancelled, and the estimate is final, when %s',
    async (_condition, spec, resourceLimits) => {
      const sidecar = await harness.startSidecar((origin) => [buildProvider('main', origin, spec)], {
        resourceLimits,
      });
      const { response, disconnectClient } = await openStream(sidecar);
      disconnectClient();
      expect(await sidecar.upstream.received[0].closed).toBe(true);
      await waitUntil(async () =>
        expect((await sidecar.getLimits()).wallet).toEqual({ balance: '99.99957', held: '0' }),
      );
      expect(await sidecar.getRecord(response)).toMatchObject({ status: 499, estimated: true });
    },
  );

  test('a cancelled request counts as neither a 5xx nor an overloaded provider', async () => {
    const sidecar = await harness.startSidecar((origin) => [buildProvider('main', origin, { drainTimeout: '0s' })]);
    sidecar.upstream.handler = createGatedHandler();
    const abortController = new AbortController();
    sidecar.postChat({}, {}, abortController.signal).catch(() => {});
    await waitUntil(() => expect(sidecar.upstream.received.length).toBe(1));
    abortController.abort();
    await waitUntil(() => expect(sidecar.logs.at(-1)).toMatchObject({ status: 499, code: 'caller_hung_up' }));
    expect(await sidecar.getRecord(sidecar.logs.at(-1).request_id)).toMatchObject({
      status: 499,
      attempts: [{ outcome: 'caller_hung_up' }],
    });
    expect(await sidecar.sumMetric('bursar_requests_total{status="499"}')).toBe(1);
    expect(await sidecar.getMetrics()).not.toMatch(/status="5|"overloaded"/);
  });

  test('a provider failure is logged with its own error code', async () => {
    const sidecar = await harness.startSidecar();
    const pendingResponses = [];
    sidecar.upstream.handler = (response) => pendingResponses.push(response);
    const abortController = new AbortController();
    sidecar.postChat({}, {}, abortController.signal).catch(() => {});
    await waitUntil(() => expect(pendingResponses.length).toBe(1));
    abortController.abort();
    await waitUntil(async () => expect((await sidecar.getLimits()).wallet.balance).not.toBe('100'));
    pendingResponses[0].writeHead(500).end();
    await waitUntil(() =>
      expect(sidecar.logs.find(({ hung_up }) => hung_up)).toMatchObject({
        status: 499,
        code: 'provider_error',
      }),
    );
  });

  test('a non-streamed response is also drained, and its hold is released', async () => {
    const sidecar = await harness.startSidecar();
    const gate = createGatedHandler();
    sidecar.upstream.handler = gate;
    const abortController = new AbortController();
    for (let index = 0; index < 20; index++) sidecar.postChat({}, {}, abortController.signal).catch(() => {});
    await waitUntil(() => expect(sidecar.upstream.received.length).toBe(20));
    abortController.abort();
    await waitUntil(async () => expect((await sidecar.getLimits()).wallet.balance).toBe('99.996'));
    gate.open();
    await waitUntil(async () => expect((await sidecar.getLimits()).wallet).toEqual({ balance: '99.99', held: '0' }));
  });
});

describe('a client that does not read', () => {
  /** Starts a stream whose provider writes up to 200 MB, as fast as backpressure allows. */
  async function startLargeStream(sidecar: TestSidecar) {
    const progress = { frames: 0 };
    sidecar.upstream.handler = async (response) => {
      startStream(response);
      for (
        const largeFrame = formatDeltaFrame({ content: 'x'.repeat(100_000) });
        progress.frames < 2000;
        progress.frames++
      ) {
        if (!response.write(largeFrame)) await once(response, 'drain');
      }
      response.end(formatClosingFrames());
    };
    const clientRequest = request(`${sidecar.url}/v1/chat/completions`, {
      method: 'POST',
      headers: { authorization: `Bearer ${API_KEY}` },
    });
    const [response] = await once(clientRequest.end(JSON.stringify({ ...CHAT_REQUEST, ...STREAM_FIELDS })), 'response');
    return { progress, response: response.on('error', () => {}) };
  }

  test('applies backpressure to the provider, and is then treated as disconnected', async () => {
    const sidecar = await harness.startSidecar((origin) => [buildProvider('main', origin, { drainTimeout: '0s' })], {
      resourceLimits: { writeTimeoutMs: 1000 },
    });
    const { progress } = await startLargeStream(sidecar);
    await waitUntil(() => expect(sidecar.logs.at(-1)).toMatchObject({ hung_up: true }));
    expect(progress.frames).toBeLessThan(1000);
    expect((await sidecar.getLimits()).wallet.held).toBe('0');
  });
});

describe('graceful shutdown', () => {
  test('completes in-flight requests and writes their charges', async () => {
    const sidecar = await harness.startSidecar();
    const otherSidecar = await harness.startSidecarWith(sidecar.manifests, { namespace: sidecar.namespace });
    const { upstream, readRemainder } = await openStream(sidecar);
    const closed = sidecar.close();
    upstream.end(formatClosingFrames());
    expect(await readRemainder()).toContain('[DONE]');
    await closed;
    expect((await otherSidecar.getLimits()).wallet).toEqual({ balance: '99.9995', held: '0' });
  });

  test('aborts requests that exceed the grace period, and charges their observed usage', async () => {
    const sidecar = await harness.startSidecar();
    const otherSidecar = await harness.startSidecarWith(sidecar.manifests, { namespace: sidecar.namespace });
    const { readRemainder } = await openStream(sidecar);
    const closed = sidecar.close(6000);
    expect(await readRemainder()).toContain('"code":"overloaded"');
    await closed;
    expect((await otherSidecar.getLimits()).wallet).toEqual({ balance: '99.99957', held: '0' });
  });
});
