import { createOpenAI } from '@ai-sdk/openai';
import { streamText } from 'ai';
import { describe, expect, test } from 'vitest';
import { expectError } from '../harness/client.ts';
import { API_KEY, buildModel, buildProvider } from '../harness/resources.ts';
import { useTestHarness } from '../harness/sidecar.ts';
import {
  buildResponse,
  buildResponseEvents,
  createRawHandler,
  createResponsesHandler,
  formatEventFrames,
  IDEMPOTENCY_HEADERS,
  parseEvents,
} from './fixtures.ts';
import { RESPONSES_REQUEST, startResponsesSidecar } from './responses-setup.ts';

const harness = useTestHarness();
const createSseHandler = (events) => createRawHandler('text/event-stream', formatEventFrames(events));

describe('a stream', () => {
  const openingEvents = buildResponseEvents().slice(0, 3);
  const eventsWithContent = buildResponseEvents().slice(0, 4);
  const buildFailedEvent = (error) => ({
    type: 'response.failed',
    response: buildResponse('1', { status: 'failed', output: [], usage: null, error }),
  });

  test('that is truncated ends with sequenced error and response.failed events, which both SDKs report', async () => {
    const sidecar = await startResponsesSidecar(harness);
    sidecar.upstream.handler = createSseHandler([...eventsWithContent, { type: 'keepalive', sequence_number: 4 }]);
    const response = await sidecar.postResponses({ stream: true }, IDEMPOTENCY_HEADERS);
    const error = { code: 'provider_error', retriable: true, request_id: response.headers.get('x-request-id') };
    expect(parseEvents(await response.text()).slice(-2)).toMatchObject([
      { type: 'error', sequence_number: 5, error },
      { type: 'response.failed', sequence_number: 6, response: { id: 'resp_1', status: 'failed', error } },
    ]);
    expect(await sidecar.getRecord(response)).toMatchObject({ estimated: true, usage: { output: 2 } });

    sidecar.upstream.handler = createSseHandler(eventsWithContent);
    await expect(sidecar.openai.responses.stream(RESPONSES_REQUEST).finalResponse()).rejects.toThrow(
      /without its final frame/,
    );
    const errors: unknown[] = [];
    const smartModel = createOpenAI({ baseURL: `${sidecar.url}/v1`, apiKey: API_KEY })('smart');
    await streamText({
      model: smartModel,
      prompt: 'Hi',
      onError: ({ error }) => void errors.push(error),
    }).consumeStream();
    const message = expect.stringMatching(/^Provider "main" .* without its final frame$/);
    expect(errors).toMatchObject([{ message }]);
  });

  test('that fails before its content is an HTTP error, and costs nothing', async () => {
    const sidecar = await startResponsesSidecar(harness);
    const failureCases: [object, number, string][] = [
      [{ type: 'error', error: { type: 'insufficient_quota', message: 'no credit' } }, 400, 'provider_http_4xx'],
      [buildFailedEvent({ code: 'invalid_image_url', message: 'bad image' }), 400, 'provider_http_4xx'],
      [buildFailedEvent({ code: 'server_error', message: 'sorry' }), 502, 'provider_error'],
      [{ type: 'error', code: 'rate_limit_exceeded', message: 'slow down' }, 429, 'provider_rate_limit'],
    ];
    for (const [finalEvent, status, code] of failureCases) {
      sidecar.upstream.handler = createSseHandler([...openingEvents, finalEvent]);
      await expectError(sidecar.postResponses({ stream: true }), status, code);
    }
    expect((await sidecar.getLimits()).wallet.balance).toBe('100');
  });

  test('falls back until it has content', async () => {
    const backup = await harness.startFakeProvider(createResponsesHandler('2'));
    const sidecar = await startResponsesSidecar(harness, [
      buildProvider('backup', backup.origin),
      buildModel('smart', ['main', 'backup']),
    ]);
    sidecar.upstream.handler = createSseHandler([
      ...openingEvents,
      buildFailedEvent({ code: 'server_is_overloaded', message: 'busy' }),
    ]);
    expect(await (await sidecar.postResponses({ stream: true })).text()).toBe(
      formatEventFrames(buildResponseEvents('2')),
    );
  });

  test('that reaches its output cap is a success', async () => {
    const sidecar = await startResponsesSidecar(harness);
    sidecar.upstream.handler = createSseHandler([
      ...eventsWithContent,
      { type: 'response.incomplete', response: buildResponse('1', { status: 'incomplete' }) },
    ]);
    const response = await sidecar.postResponses({ stream: true });
    expect(parseEvents(await response.text()).at(-1).type).toBe('response.incomplete');
    expect(await sidecar.getRecord(response)).toMatchObject({ status: 200, cost: '0.0005', estimated: false });
  });

  test('is replayed with its deltas merged and its logprobs kept', async () => {
    const sidecar = await startResponsesSidecar(harness);
    const chunks = Array.from({ length: 200 }, (_, index) => `北${index} `);
    const events = buildResponseEvents('1', chunks).map((event) =>
      event.delta
        ? { ...event, logprobs: [{ token: event.delta, logprob: -1 }], obfuscation: `${event.sequence_number}` }
        : event,
    );
    sidecar.upstream.handler = createSseHandler(events);
    await (await sidecar.postResponses({ stream: true }, IDEMPOTENCY_HEADERS)).text();
    const replayed = await (await sidecar.postResponses({ stream: true }, IDEMPOTENCY_HEADERS)).text();

    const deltas = parseEvents(replayed).filter(({ delta }) => delta);
    expect(deltas.map(({ delta }) => delta)).toEqual([chunks.join('')]);
    expect(deltas[0].logprobs.map(({ token }) => token)).toEqual(chunks);
    expect(replayed.endsWith(formatEventFrames(events.slice(-2)))).toBe(true);
    expect(sidecar.upstream.received).toHaveLength(1);
  });
});
