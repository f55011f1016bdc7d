import { describe, expect, test } from 'vitest';
import { expectError } from '../harness/client.ts';
import { HAS_RECORDINGS, loadRecordings, replayRecording } from '../harness/recordings.ts';
import { buildProvider, PRICE } from '../harness/resources.ts';
import { useTestHarness } from '../harness/sidecar.ts';
import { buildOperationModel, parseEvents } from './fixtures.ts';

const harness = useTestHarness();
const RESPONSES_RECORDINGS = loadRecordings('openai-responses');
const EMBEDDINGS_RECORDINGS = loadRecordings('openai-embeddings');
const VOYAGE_FIELDS = ['input_type', 'output_dimension', 'output_dtype', 'truncation'];

/** Starts a sidecar that accepts every recorded request, provided that `background` is removed. */
const startPermissiveSidecar = () =>
  harness.startSidecar((origin) => [
    buildProvider('main', origin, { allowStoredState: true, extraParameters: ['provider', ...VOYAGE_FIELDS] }),
    buildOperationModel('embed', 'embedding', PRICE),
  ]);
const buildRequest = ({ request }, model = 'smart') => ({ ...request, model, background: undefined });

/** Concatenates the deltas of `stream`, keyed by event type and position. */
function joinDeltas(stream: string) {
  const texts: Record<string, string> = {};
  for (const { type, output_index, content_index, summary_index, delta } of parseEvents(stream)) {
    const key = [type, output_index, content_index, summary_index].join();
    if (typeof delta === 'string') texts[key] = (texts[key] ?? '') + delta;
  }
  return texts;
}

describe.skipIf(!HAS_RECORDINGS)('recorded', () => {
  test('responses pass through, with their usage exact and their errors mapped', async () => {
    const sidecar = await startPermissiveSidecar();
    for (const recording of RESPONSES_RECORDINGS) {
      const { source, status, body, usage, request } = recording;
      sidecar.upstream.handler = (response) => replayRecording(response, recording);
      const response = await sidecar.post('/v1/responses', buildRequest(recording));
      expect(sidecar.upstream.received.pop()?.json, source).toEqual(buildRequest(recording, 'upstream-model'));
      if (status !== 200) {
        const { message } = await expectError(response, 400, 'provider_http_4xx');
        expect(message, source).toContain(JSON.parse(body).error.message.slice(0, 20));
      } else if (!request.stream && JSON.parse(body).status === 'queued') {
        await expectError(response, 502, 'provider_error');
      } else {
        const text = await response.text();
        expect(request.stream ? parseEvents(text) : text, source).toEqual(request.stream ? parseEvents(body) : body);
        expect(await sidecar.getRecord(response), source).toMatchObject({
          status: 200,
          estimated: !usage,
          usage: usage ?? {},
        });
      }
    }
  });

  test('streams parse at any chunk boundary, and the SDK assembles the same response from their replay', async () => {
    const sidecar = await startPermissiveSidecar();
    let assembledCount = 0;
    for (const recording of RESPONSES_RECORDINGS.filter(({ request, status }) => request.stream && status === 200)) {
      const { source, body, usage } = recording;
      sidecar.upstream.handler = (response) => replayRecording(response, recording, true);
      const headers = { 'idempotency-key': source };
      const originalResponse = await sidecar.post('/v1/responses', buildRequest(recording), headers);
      const text = await originalResponse.text();
      expect(parseEvents(text), source).toEqual(parseEvents(body));
      expect((await sidecar.getRecord(originalResponse)).usage, source).toEqual(usage);

      const replayResponse = await sidecar.post('/v1/responses', buildRequest(recording), headers);
      const replayedText = await replayResponse.text();
      expect(replayResponse.headers.get('idempotency-replayed'), source).toBe('true');
      expect(joinDeltas(replayedText), source).toEqual(joinDeltas(body));
      expect(replayedText.split('\n\n').at(-2), source).toBe(text.split('\n\n').at(-2));

      // The SDK rejects some servers' streams. In that case the replay must fail with the same error.
      const assembleResponse = (stream: string) =>
        sidecar.openai
          .withOptions({ fetch: async () => new Response(stream) })
          .responses.stream({ model: 'smart', input: 'Hi' })
          .finalResponse()
          .catch(String);
      const expected = await assembleResponse(body);
      expect(await assembleResponse(replayedText), source).toEqual(expected);
      if (typeof expected !== 'string') assembledCount++;
    }
    expect(assembledCount).toBeGreaterThan(0);
  });

  test('requests are rejected by default only for stored state, background jobs and provider routing', async () => {
    const sidecar = await harness.startSidecar();
    const responseBodies: string[] = [];
    for (const recording of RESPONSES_RECORDINGS) {
      const { source, request } = recording;
      sidecar.upstream.handler = (response) => replayRecording(response, recording);
      const response = await sidecar.post('/v1/responses', { ...request, model: 'smart' });
      const text = await response.text();
      if (sidecar.upstream.received.pop()) {
        responseBodies.push(text);
        continue;
      }
      const { code, param } = JSON.parse(text).error;
      expect(code, source).toBe('unsupported_parameter');
      expect(param, source).toMatch(/^(background|provider|conversation|previous_response_id)$|(\.|_)ids?$/);
      if (/^previous_response_id$|\.id$/.test(param)) {
        const id = param.match(/\w+/g).reduce((value, key) => value[key], request);
        expect(
          responseBodies.filter((responseBody) => responseBody.includes(`"${id}"`)),
          source,
        ).toEqual([]);
      }
    }
    expect(responseBodies.length).toBeGreaterThan(RESPONSES_RECORDINGS.length / 2);
  });

  test('embeddings pass through, with their usage exact and their errors mapped', async () => {
    const sidecar = await startPermissiveSidecar();
    for (const recording of EMBEDDINGS_RECORDINGS) {
      const { source, status, body, usage } = recording;
      sidecar.upstream.handler = (response) => replayRecording(response, recording);
      const response = await sidecar.post('/v1/embeddings', buildRequest(recording, 'embed'));
      if (status !== 200) {
        await expectError(response, 400, 'provider_http_4xx');
        continue;
      }
      expect(await response.text(), source).toBe(body);
      // Voyage reports only a total, which the recordings list as output. Embeddings have no output tokens or output price.
      const expectedUsage = usage && { usage: { input: usage.input + usage.output, output: 0 } };
      expect(await sidecar.getRecord(response), source).toMatchObject({ estimated: !usage, ...expectedUsage });
    }
  });
});
