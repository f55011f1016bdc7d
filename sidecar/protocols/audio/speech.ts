/** Passes speech requests and responses through to and from an OpenAI-compatible server. */

import { NO_USAGE } from '../../../pricing/usage.ts';
import { asCount, asObject, asString, type JsonObject, tryParseJson } from '../../json/values.ts';
import { ProviderFailure } from '../failure.ts';
import type { UsageMeter } from '../meter.ts';
import { validateResponseBody } from '../openai/errors.ts';
import { isWebPage, type PassthroughApi } from '../openai/passthrough.ts';
import { readMediaEvents } from '../openai/typed-events.ts';
import type { ParsedRequest } from '../request.ts';

const AUDIO_TYPE = /^(audio\/|application\/ogg|\w+\/octet-stream)/i;
/** Audio uses about 21 tokens per second, and speech covers about 14 bytes of text per second in any script. */
const AUDIO_TOKENS_PER_BYTE = 1.5;

export const SPEECH_API: PassthroughApi = {
  // tts-1 would return plain audio instead of SSE, and bill it.
  nonStreaming: { models: /^tts-1/, param: 'stream_format' },
  parseResponse: (request, body, meter, contentType = 'application/octet-stream') => {
    // Raw PCM can start with any byte, so a leading brace alone does not indicate a JSON error.
    const json = body[0] === '{'.charCodeAt(0) ? validateResponseBody(tryParseJson(body.toString())) : {};
    const isDocument = Object.keys(json).length > 0 || isWebPage(body);
    if (isDocument || body.length === 0 || !AUDIO_TYPE.test(contentType)) throw createNotAudioFailure();
    reportUsage(meter, request, {});
    return { contentType, body };
  },
  createStreamReader: (request, sink, meter) =>
    readMediaEvents(sink, (event, type) => {
      if (!type.startsWith('speech.')) throw createNotAudioFailure();
      reportUsage(meter, request, asObject(event.usage));
      return type === 'speech.audio.done';
    }),
};

/** Estimates the audio output tokens from a speech request's body. */
export function estimateSpeechTokens({ input, speed }: JsonObject): number {
  return Math.ceil((Buffer.byteLength(asString(input)) * AUDIO_TOKENS_PER_BYTE) / Number(speed ?? 1));
}

function createNotAudioFailure(): ProviderFailure {
  return new ProviderFailure('unreadable', 'the response body is not audio');
}

/** Only a stream's last event reports tokens; otherwise they are estimated. */
function reportUsage(meter: UsageMeter, { body, estimate }: ParsedRequest, usage: JsonObject): void {
  const input = asCount(usage.input_tokens) || estimate.estimatedInputTokens;
  const reportedOutput = asCount(usage.output_tokens);
  const output = reportedOutput || estimateSpeechTokens(body.value);
  const { characters } = estimate;
  meter.hasExactUnits = true;
  meter.reportUsage({ ...NO_USAGE, input, output, outputAudio: output, characters }, reportedOutput > 0);
}
