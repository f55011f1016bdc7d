import { expect, test } from 'vitest';
import { HAS_RECORDINGS, loadRecordings, replayRecording } from '../harness/recordings.ts';
import { buildProvider, buildWallet, PRICE } from '../harness/resources.ts';
import { useTestHarness } from '../harness/sidecar.ts';

const harness = useTestHarness();
const RECORDINGS = loadRecordings('openai-chat');
const isStream = ({ contentType }) => contentType.startsWith('text/event-stream');
/** Vendor-specific request fields, which the route does not list. */
const EXTRA_PARAMETERS = [
  'clear_thinking',
  'reasoning',
  'reasoning_format',
  'thinking',
  'models',
  'provider',
  'preset',
  'transforms',
];
const ERROR_CODE_BY_STATUS = { 400: 'provider_http_4xx', 404: 'provider_http_4xx', 429: 'provider_rate_limit' };

const extractFrameData = (stream) => [...stream.matchAll(/^data: ?(.*)$/gm)].map(([, data]) => data);
const parseChunks = (stream) =>
  extractFrameData(stream)
    .filter((data) => data.startsWith('{'))
    .map((data) => JSON.parse(data));

function startPermissiveSidecar() {
  const spec = { models: ['*'], fallbackPrice: PRICE, extraParameters: EXTRA_PARAMETERS, allowStoredState: true };
  return harness.startSidecar((origin) => [buildProvider('main', origin, spec), buildWallet()]);
}

/** Derives the expected error code from `recording` alone; null for a success. */
function getExpectedCode(recording) {
  if (recording.status !== 200) return ERROR_CODE_BY_STATUS[recording.status];
  const bodies = isStream(recording) ? parseChunks(recording.body) : [JSON.parse(recording.body)];
  const error = bodies.find((body) => body.error)?.error;
  if (error) return ERROR_CODE_BY_STATUS[error.status_code ?? error.code];
  return bodies.some((body) => body.choices) ? null : 'provider_error';
}

test.skipIf(!HAS_RECORDINGS).each([
  ['exchange', false],
  ['stream, split at arbitrary bytes,', true],
])('every recorded %s is metered exactly or mapped to its error code', async (_name, shouldSplit) => {
  const sidecar = await startPermissiveSidecar();
  const selectedRecordings = shouldSplit ? RECORDINGS.filter(isStream) : RECORDINGS;
  expect(selectedRecordings.length).toBeGreaterThan(40);
  for (const recording of selectedRecordings) {
    const { request, source, usage, body } = recording;
    sidecar.upstream.handler = (response) => replayRecording(response, recording, shouldSplit);
    const requestBody = request.stream ? { ...request, stream_options: { include_usage: true } } : request;
    const response = await sidecar.post('/v1/chat/completions', requestBody);
    const responseBody = await response.text();
    const record = await sidecar.getRecord(response);

    const code = getExpectedCode(recording);
    expect(record.code, source).toBe(code);
    if (usage) expect(record.usage, source).toEqual(usage);
    if (code) expect(responseBody, source).toContain(`"code":"${code}"`);
    else if (isStream(recording)) expect(extractFrameData(responseBody), source).toEqual(extractFrameData(body));
    else expect(responseBody, source).toBe(body);
  }
});

test.skipIf(!HAS_RECORDINGS)('every recorded stream replays to the same message in the official SDK', async () => {
  const sidecar = await startPermissiveSidecar();
  const streams = RECORDINGS.filter((recording) => isStream(recording) && !getExpectedCode(recording));
  let assembledCount = 0;
  for (const [index, recording] of streams.entries()) {
    sidecar.upstream.handler = (response) => replayRecording(response, recording);
    const headers = { 'Idempotency-Key': String(index) };
    const body = { model: 'smart', messages: recording.request.messages, stream_options: { include_usage: true } };
    // The SDK cannot assemble every vendor's stream. In that case the replay must fail with the same error.
    const sendRequest = () =>
      sidecar.openai.chat.completions
        .stream(body, { headers })
        .finalChatCompletion()
        .catch(({ message }) => message);
    const original = await sendRequest();
    expect(await sendRequest(), recording.source).toEqual(original);
    if (original.choices) assembledCount++;
  }
  expect(assembledCount).toBeGreaterThan(streams.length * 0.8);
});
