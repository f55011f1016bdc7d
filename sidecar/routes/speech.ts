import { ApiError } from '../../core/errors.ts';
import type { JsonBody } from '../json/json-body.ts';
import { isObject } from '../json/values.ts';
import { estimateSpeechTokens } from '../protocols/audio/speech.ts';
import { UsageEstimator } from '../protocols/usage-estimate.ts';
import { createParamError, parseNonEmptyString } from '../protocols/validation.ts';
import { defineJsonRoute, type ParsedBody } from './json-route.ts';

/** The output cap allows for digits, spelling, instructions to speak slowly, and the silence around a short text. */
const MAX_SLOWDOWN_FACTOR = 5;
const MAX_SILENCE_TOKENS = 200;

export const speechRoute = defineJsonRoute({
  path: '/v1/audio/speech',
  operation: 'speech',
  fields: 'input instructions model response_format speed stream_format voice',
  costField: 'input',
  parseBody,
});

function parseBody({ value, bytes }: JsonBody): ParsedBody {
  const input = parseNonEmptyString(value.input, 'input');
  const speed = value.speed ?? 1;
  if (typeof speed !== 'number' || speed < 0.25 || speed > 4)
    throw createParamError('speed', 'a number from 0.25 to 4');
  const streamFormat = value.stream_format ?? 'audio';
  if (streamFormat !== 'audio' && streamFormat !== 'sse') throw createParamError('stream_format', '"audio" or "sse"');
  if (isObject(value.voice)) {
    const message = 'custom voices are not supported; set voice to a built-in voice name';
    throw new ApiError('unsupported_parameter', message, { param: 'voice' });
  }

  const estimator = new UsageEstimator(bytes.length);
  const estimate = estimator.buildEstimate(estimateSpeechTokens(value) * MAX_SLOWDOWN_FACTOR + MAX_SILENCE_TOKENS);
  estimate.characters = 0;
  for (const _character of input) estimate.characters++;
  estimate.media = true;
  return { estimate, stream: streamFormat === 'sse' };
}
