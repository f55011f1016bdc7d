import type { IncomingHttpHeaders } from 'node:http';
import type { ParsedRequest, Route } from '../../protocols/request.ts';
import { BYTES_PER_TOKEN, type UsageEstimate } from '../../protocols/usage-estimate.ts';
import { createParamError, parseModelName } from '../../protocols/validation.ts';
import { getAudioDuration } from './audio-duration.ts';
import { MultipartBody } from './multipart-body.ts';

/** OpenAI's prices imply 1,000 tokens per minute. Gemini's 32 per second is the highest rate of any vendor. */
const AUDIO_TOKENS_PER_SECOND = { typical: 1000 / 60, max: 32 };
/** Covers fast speech with timestamps and speaker labels. */
const MAX_TEXT_TOKENS_PER_SECOND = 20;
/** The maximum duration of each `known_speaker_references` sample. */
const MAX_SAMPLE_SECONDS = 10;

export async function parseRequest(route: Route, bytes: Buffer, headers: IncomingHttpHeaders): Promise<ParsedRequest> {
  const body = new MultipartBody(bytes, headers['content-type'] ?? '');
  const model = parseModelName({ model: body.readText('model') });
  // Clients format booleans in their language's own case, such as Python's `True`.
  const stream = (body.readText('stream') || 'false').toLowerCase();
  if (stream !== 'true' && stream !== 'false') throw createParamError('stream', 'true or false');
  body.readText('response_format');
  const file = body.getSinglePart('file');
  if (file?.filename === undefined || file.bytes.length === 0) {
    throw createParamError('file', 'a non-empty audio file upload; with curl, -F file=@PATH');
  }

  const { seconds, maxSeconds } = await getAudioDuration(file.bytes);
  const maxInputSeconds = maxSeconds + body.getParts('known_speaker_references').length * MAX_SAMPLE_SECONDS;
  const promptParts = [...body.getParts('prompt'), ...body.getParts('keywords')];
  const promptBytes = promptParts.reduce((sum, part) => sum + part.bytes.length, 0);
  const estimate: UsageEstimate = {
    maxInputTokens: promptBytes + maxInputSeconds * AUDIO_TOKENS_PER_SECOND.max,
    hasUnboundedInput: false,
    estimatedInputTokens: Math.ceil(promptBytes / BYTES_PER_TOKEN + seconds * AUDIO_TOKENS_PER_SECOND.typical),
    outputCap: maxSeconds * MAX_TEXT_TOKENS_PER_SECOND,
    choiceCount: 1,
    media: true,
    seconds,
    upperBounds: { seconds: maxSeconds },
  };
  return { route, headers, body, model, stream: stream === 'true', estimate, storedState: [] };
}
