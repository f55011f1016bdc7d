import { describe, expect, test } from 'vitest';
import { expectError } from '../harness/client.ts';
import { waitUntil } from '../harness/poll.ts';
import { createGatedHandler } from '../harness/provider.ts';
import { useTestHarness } from '../harness/sidecar.ts';
import {
  buildOggOpus,
  buildWav,
  createJsonHandler,
  createRawHandler,
  encodeUpload,
  formatEventFrames,
  IDEMPOTENCY_HEADERS,
} from './fixtures.ts';
import { AUDIO, startMediaSidecar } from './media-setup.ts';

const harness = useTestHarness();
const buildAudioFile = (seconds = 3) => new File([buildWav(seconds)], 'talk.wav', { type: 'audio/wav' });

describe('speech', () => {
  const SPEECH_REQUEST = { model: 'speak', input: 'Hello 🌍', voice: 'alloy' };

  test('is charged per character, and replayed byte for byte', async () => {
    const sidecar = await startMediaSidecar(harness, createRawHandler('audio/mpeg', AUDIO));
    for (const replayedHeader of [null, 'true']) {
      const response = await sidecar.openai.audio.speech.create(SPEECH_REQUEST, { headers: IDEMPOTENCY_HEADERS });
      expect(Buffer.from(await response.arrayBuffer())).toEqual(AUDIO);
      expect(response.headers.get('content-type')).toBe('audio/mpeg');
      expect(response.headers.get('idempotency-replayed')).toBe(replayedHeader);
      expect(await sidecar.getRecord(response)).toMatchObject({ cost: '0.000105', estimated: false });
    }
    expect((await sidecar.getLimits()).wallet.balance).toBe('99.999895');
  });

  test('priced per token is estimated for plain audio, and exact for an event stream', async () => {
    const sidecar = await startMediaSidecar(harness, createRawHandler('audio/wav', AUDIO));
    const plainResponse = await sidecar.openai.audio.speech.create({
      ...SPEECH_REQUEST,
      model: 'speak-tokens',
      speed: 0.5,
    });
    expect(await sidecar.getRecord(plainResponse)).toMatchObject({ estimated: true, usage: { output: 30 } });

    const doneEvent = { type: 'speech.audio.done', usage: { input_tokens: 10, output_tokens: 100 } };
    const stream = `${formatEventFrames([{ type: 'speech.audio.delta', audio: 'AAAA' }, doneEvent])}data: [DONE]\n\n`;
    sidecar.upstream.handler = createRawHandler('text/event-stream', stream);
    const streamResponse = await sidecar.openai.audio.speech.create({
      ...SPEECH_REQUEST,
      model: 'speak-tokens',
      stream_format: 'sse',
    });
    expect(await streamResponse.text()).toBe(stream);
    expect(await sidecar.getRecord(streamResponse)).toMatchObject({ cost: '0.001206', estimated: false });
  });

  test('with a custom voice is rejected', async () => {
    const sidecar = await startMediaSidecar(harness, createRawHandler('audio/mpeg', AUDIO));
    const pendingResponse = sidecar.post('/v1/audio/speech', { ...SPEECH_REQUEST, voice: { id: 'voice_1' } });
    expect((await expectError(pendingResponse, 400, 'unsupported_parameter')).param).toBe('voice');
  });
});

describe('transcriptions', () => {
  test("forward the SDK's multipart fields, and replay the same fields under another boundary", async () => {
    const sidecar = await startMediaSidecar(
      harness,
      createJsonHandler({ text: 'Hello', usage: { type: 'duration', seconds: 4 } }),
    );
    const fields = {
      model: 'listen',
      prompt: 'Zoë\r\n--',
      timestamp_granularities: ['word' as const, 'segment' as const],
    };
    const sendRequest = (file: File) =>
      sidecar.openai.audio.transcriptions.create({ ...fields, file }, { headers: IDEMPOTENCY_HEADERS }).withResponse();
    const firstResult = await sendRequest(buildAudioFile());
    expect(firstResult.data.text).toBe('Hello');
    expect(await sidecar.getRecord(firstResult.response)).toMatchObject({ cost: '0.0004', estimated: false });
    expect((await sendRequest(buildAudioFile())).response.headers.get('idempotency-replayed')).toBe('true');
    await expect(sendRequest(buildAudioFile(2))).rejects.toMatchObject({ code: 'idempotency_key_reused' });

    const [{ bytes, headers }, ...otherRequests] = sidecar.upstream.received;
    const form = await new Response(new Uint8Array(bytes), {
      headers: { 'content-type': `${headers['content-type']}` },
    }).formData();
    const file = form.get('file') as File;
    expect([form.getAll('model'), form.get('prompt'), form.getAll('timestamp_granularities[]')]).toEqual([
      ['whisper-1'],
      fields.prompt,
      ['word', 'segment'],
    ]);
    expect([file.name, file.type, buildWav(3).equals(await file.bytes()), otherRequests]).toEqual([
      'talk.wav',
      'audio/wav',
      true,
      [],
    ]);
  });

  const SRT = '1\n00:00:00,000 --> 00:00:01,000\nHello\n\n2\n00:00:01,000 --> 00:01:09,500\nthere\n';
  const MP3 = Buffer.concat(Array(382).fill(Buffer.concat([Buffer.from('fffb1000', 'hex'), Buffer.alloc(100)])));
  test.each([
    ['text, by the duration of a WAV', 'text', 'Hello\n', buildWav(7), '0.0007'],
    ['text, by the duration of an MP3 at 32 kbit/s', 'text', '', MP3, '0.001'],
    ['text, by the size of a WAV that declares no length', 'text', 'Hello\n', buildWav(7, 0), '0.0008'],
    [
      'text, by the transcript length if the file understates its duration',
      'text',
      'word '.repeat(25),
      buildWav(7, 16_000),
      '0.0005',
    ],
    ['text, by the size of an unparseable file', 'text', '', Buffer.alloc(24e6, 'fffb', 'hex'), '0.15'],
    ['text, by the last page of a long Ogg file', 'text', '', buildOggOpus(600), '0.06'],
    ['srt, by its last cue if the file has no duration', 'srt', SRT, Buffer.alloc(80_000, 1), '0.007'],
    [
      'vtt, capped at the maximum duration of the file',
      'vtt',
      'WEBVTT\n\n00:00.000 --> 00:30.000\nHello\n',
      buildWav(2),
      '0.0003',
    ],
  ])('with no usage are charged: %s', async (_name, response_format, text, file, cost) => {
    const sidecar = await startMediaSidecar(harness, createRawHandler('text/plain', text));
    const response = await sidecar.postTranscription({ response_format }, file);
    expect(await response.text()).toBe(text);
    expect(await sidecar.getRecord(response)).toMatchObject({ status: 200, cost, estimated: true });
  });

  test('are charged even if the usage report and the price have different units', async () => {
    const sidecar = await startMediaSidecar(
      harness,
      createJsonHandler({ text: 'Hello', usage: { type: 'duration', seconds: 6 } }),
    );
    expect(await sidecar.getRecord(await sidecar.postTranscription({ model: 'listen-tokens' }))).toMatchObject({
      cost: '0.00062',
      estimated: true,
    });
    sidecar.upstream.handler = createJsonHandler({
      text: 'Hello',
      usage: { type: 'tokens', input_tokens: 30, output_tokens: 2 },
    });
    expect((await sidecar.postTranscription()).headers.get('x-bursar-cost')).toBe('0.0003');
  });

  test('hold the maximum duration for the size of a compressed file', async () => {
    const handler = createGatedHandler(createJsonHandler({ text: '' }));
    const sidecar = await startMediaSidecar(harness, handler);
    const pendingResponse = sidecar.postTranscription({}, MP3);
    await waitUntil(async () => expect((await sidecar.getLimits()).wallet.held).toBe('0.0053'));
    handler.open();
    await pendingResponse;
  });

  test('stream to the SDK, and are replayed with merged deltas', async () => {
    const usage = { type: 'tokens', input_tokens: 30, input_token_details: { audio_tokens: 20 }, output_tokens: 2 };
    const doneEvent = { type: 'transcript.text.done', text: 'Hello there', usage };
    const buildDeltaEvent = (delta: string) => ({ type: 'transcript.text.delta', delta });
    const sidecar = await startMediaSidecar(
      harness,
      createRawHandler(
        'text/event-stream',
        formatEventFrames([buildDeltaEvent('Hello'), buildDeltaEvent(' there'), doneEvent]),
      ),
    );
    const streamTranscription = async (model: string) =>
      Array.fromAsync(
        await sidecar.openai.audio.transcriptions.create(
          { model, file: buildAudioFile(), stream: true },
          { headers: IDEMPOTENCY_HEADERS },
        ),
      );
    await expect(streamTranscription('listen')).rejects.toMatchObject({
      code: 'capability_unsupported',
      param: 'stream',
    });
    expect(await streamTranscription('listen-tokens')).toEqual([
      buildDeltaEvent('Hello'),
      buildDeltaEvent(' there'),
      doneEvent,
    ]);
    expect(await streamTranscription('listen-tokens')).toEqual([buildDeltaEvent('Hello there'), doneEvent]);
    expect((await sidecar.getLimits()).wallet.balance).toBe('99.999835');
  });

  test('reject a malformed or oversized upload without contacting the provider', async () => {
    const sidecar = await startMediaSidecar(harness, createJsonHandler({ text: '' }));
    const { body, headers } = await encodeUpload({ model: 'listen' }, buildWav(1).subarray(0, 60));
    const postUpload = (bytes: Uint8Array | string, requestHeaders = headers) =>
      sidecar.post('/v1/audio/transcriptions', bytes, requestHeaders);
    for (let length = 0; length < body.length - 4; length += 3)
      await expectError(postUpload(body.subarray(0, length)), 400, 'invalid_request');
    for (const type of [
      'application/json',
      'multipart/form-data',
      'multipart/form-data; boundary=',
      'multipart/form-data; boundary=other',
    ]) {
      await expectError(postUpload(body, { 'content-type': type }), 400, 'invalid_request');
    }
    const expectRejectedParam = async (pendingResponse: Promise<Response>, code = 'invalid_request') =>
      (await expectError(pendingResponse, 400, code)).param;
    expect(await expectRejectedParam(sidecar.postTranscription({}, Buffer.alloc(0)))).toBe('file');
    expect(await expectRejectedParam(sidecar.postTranscription({ file: 'talk.wav' }))).toBe('file');
    expect(await expectRejectedParam(sidecar.postTranscription({ 'model[]': 'expensive' }))).toBe('model');
    expect(await expectRejectedParam(sidecar.postTranscription({ callback_url: 'x' }), 'unsupported_parameter')).toBe(
      'callback_url',
    );
    const excessFields = Object.fromEntries(Array.from({ length: 1000 }, (_, index) => [`keywords[${index}]`, 'a']));
    await expectError(sidecar.postTranscription(excessFields), 413, 'request_too_large');
    await expectError(postUpload(Buffer.alloc(33 * 2 ** 20)), 413, 'request_too_large');
    expect(sidecar.upstream.received).toEqual([]);
  });
});
