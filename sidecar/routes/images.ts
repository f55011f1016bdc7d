import type { JsonBody } from '../json/json-body.ts';
import { getMaxImageTokens, rejectSvgOutput } from '../protocols/images/image-tokens.ts';
import { UsageEstimator } from '../protocols/usage-estimate.ts';
import { parseNonEmptyString, parseOptionalBoolean, parseOptionalInteger } from '../protocols/validation.ts';
import { defineJsonRoute, type ParsedBody } from './json-route.ts';

const FIELDS = `background complexity frame_count frame_duration_ms model moderation n output_compression output_format
  partial_images prompt quality response_format safety_identifier size stream style user`;

export const imagesRoute = defineJsonRoute({
  path: '/v1/images/generations',
  operation: 'image',
  fields: FIELDS,
  costField: 'n, size or quality',
  parseBody,
});

function parseBody({ value, bytes }: JsonBody): ParsedBody {
  parseNonEmptyString(value.prompt, 'prompt');
  rejectSvgOutput(value, 'output_format');
  parseOptionalInteger(value.frame_count, 'frame_count', 1, 1000);
  const imageCount = parseOptionalInteger(value.n, 'n', 1, 128) ?? 1;

  // The prompt is billed once for each image.
  const estimate = new UsageEstimator(bytes.length * imageCount).buildEstimate(getMaxImageTokens(value), imageCount);
  estimate.images = imageCount;
  estimate.media = true;
  return { estimate, stream: parseOptionalBoolean(value.stream, 'stream') };
}
