/** Exchanges transcription requests with an OpenAI-compatible server. Responses pass through unchanged. */

import { isUtf8 } from 'node:buffer';
import { NO_USAGE } from '../../../pricing/usage.ts';
import { asArray, asCount, asObject, asString, type JsonObject, tryParseJson } from '../../json/values.ts';
import type { BufferedResponse, FrameSink, StreamReader } from '../exchange.ts';
import { ProviderFailure } from '../failure.ts';
import type { UsageMeter } from '../meter.ts';
import { validateResponseBody } from '../openai/errors.ts';
import { isWebPage, type PassthroughApi } from '../openai/passthrough.ts';
import { readMediaEvents } from '../openai/typed-events.ts';
import type { ParsedRequest } from '../request.ts';
import { BYTES_PER_TOKEN } from '../usage-estimate.ts';

/** The expected start of a response in each non-JSON format. The SRT of silent audio is empty. */
const PLAIN_FORMATS = new Map<unknown, RegExp>([
  ['text', /^/],
  ['srt', /^\s*(\d+\r?\n|$)/],
  ['vtt', /^\s*WEBVTT/],
]);
const CUE_END = /--> (?:(\d+):)?(\d\d):(\d\d[.,]\d+)/g;
/** About 250 words per minute. */
const MAX_CHARACTERS_PER_SECOND = 25;

/** Evidence of the audio's duration from the response, independent of the uploaded file's metadata. */
interface Transcript {
  text: string;
  lastCueSeconds: number;
}

export const TRANSCRIPTIONS_API: PassthroughApi = {
  // whisper-1 would return a non-streamed response, and bill it.
  nonStreaming: { models: /^whisper-1$/, param: 'stream' },
  parseResponse,
  createStreamReader,
};

function parseResponse(request: ParsedRequest, body: Buffer, meter: UsageMeter, mediaType?: string): BufferedResponse {
  const text = body.toString();
  const response = validateResponseBody(tryParseJson(text));
  const contentType = mediaType ?? 'text/plain; charset=utf-8';
  // Some servers respond with JSON regardless of `response_format`.
  if (typeof response.text === 'string') {
    reportUsage(meter, request, response, { text: response.text, lastCueSeconds: 0 });
    return { contentType: 'application/json', body };
  }
  const format = request.body.value.response_format;
  const isOtherDocument = /html|event-stream/i.test(contentType) || isWebPage(body) || /^\s*\{\s*["}]/.test(text);
  if (!PLAIN_FORMATS.get(format)?.test(text) || isOtherDocument || !isUtf8(body)) throw createNotTranscriptFailure();

  let lastCueSeconds = 0;
  for (const [, hours = 0, minutes, seconds = ''] of text.matchAll(CUE_END)) {
    lastCueSeconds = Number(hours) * 3600 + Number(minutes) * 60 + Number(seconds.replace(',', '.'));
  }
  const spokenText = format === 'text' ? text : text.replace(/^(WEBVTT|\d+|[\d:.,]+ --> .*)?\r?\n/gm, '');
  reportUsage(meter, request, {}, { text: spokenText, lastCueSeconds });
  return { contentType, body };
}

function createStreamReader(request: ParsedRequest, sink: FrameSink, meter: UsageMeter): StreamReader {
  const transcript: Transcript = { text: '', lastCueSeconds: 0 };
  let isFinished = false;
  return readMediaEvents(sink, (event, type) => {
    if (!(type || asString(event.object)).startsWith('transcript')) throw createNotTranscriptFailure();
    // vLLM streams chunks in the chat format, and Mistral's last event is `transcription.done`.
    const choice = asObject(asArray(event.choices)[0]);
    const isDone = type.endsWith('.done');
    isFinished ||= isDone || Boolean(choice.finish_reason);
    transcript.text += asString(event.delta ?? asObject(choice.delta).content);
    if (isDone) transcript.text = asString(event.text) || transcript.text;
    if (!meter.isExact || event.usage) reportUsage(meter, request, event, transcript);
    return isFinished;
  });
}

function createNotTranscriptFailure(): ProviderFailure {
  return new ProviderFailure('unreadable', 'the response body is not a transcript in the requested response_format');
}

/** Servers report seconds, tokens or neither, and the price may use either unit, so missing units are estimated. */
function reportUsage(meter: UsageMeter, request: ParsedRequest, response: JsonObject, transcript: Transcript): void {
  const usage = asObject(response.usage);
  const reportedSeconds = asCount(usage.seconds ?? usage.prompt_audio_seconds) || asCount(Number(response.duration));
  const { seconds: declaredSeconds = 1, estimatedInputTokens, upperBounds } = request.estimate;
  const { text, lastCueSeconds } = transcript;
  const transcriptSeconds = Math.ceil(Math.max(lastCueSeconds, text.length / MAX_CHARACTERS_PER_SECOND));
  // A model can generate text past the end of the audio, so cap the duration at the file's upper bound.
  const seconds = reportedSeconds || Math.max(declaredSeconds, Math.min(transcriptSeconds, upperBounds?.seconds ?? 0));

  const reportedInput = asCount(usage.input_tokens ?? usage.prompt_tokens);
  const input = reportedInput || Math.ceil((estimatedInputTokens * seconds) / declaredSeconds);
  const inputAudio = asCount(asObject(usage.input_token_details).audio_tokens ?? input);
  const output = asCount(usage.output_tokens ?? usage.completion_tokens ?? text.length / BYTES_PER_TOKEN);
  meter.hasExactUnits = reportedSeconds > 0;
  meter.reportUsage({ ...NO_USAGE, input, inputAudio, output, seconds }, reportedInput > 0);
}
