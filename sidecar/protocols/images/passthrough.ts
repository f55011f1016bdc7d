/** Passes image requests and responses through to and from an OpenAI-compatible server. */

import { NO_USAGE } from '../../../pricing/usage.ts';
import { getText, tryParseLazily } from '../../json/parse.ts';
import { asArray, asCount, asObject, type JsonObject } from '../../json/values.ts';
import { ProviderFailure } from '../failure.ts';
import type { UsageMeter } from '../meter.ts';
import { validateResponseBody } from '../openai/errors.ts';
import type { PassthroughApi } from '../openai/passthrough.ts';
import { readMediaEvents } from '../openai/typed-events.ts';
import type { ParsedRequest } from '../request.ts';
import { estimateImageTokens } from './image-tokens.ts';

export const IMAGES_API: PassthroughApi = {
  nonStreaming: { models: /^dall-e/, param: 'stream' },
  parseResponse: (request, body, meter) => {
    const response = validateResponseBody(tryParseLazily(body));
    const imageCount = asArray(response.data).filter(isImage).length;
    if (imageCount === 0) throw createNoImagesFailure();
    reportUsage(meter, request, [response], imageCount);
    return { contentType: 'application/json', body };
  },
  createStreamReader: (request, sink, meter) => {
    const results: JsonObject[] = [];
    return readMediaEvents(sink, (event, type) => {
      if (!type.startsWith('image_generation.')) throw createNoImagesFailure();
      const isResult = type === 'image_generation.completed';
      if (isResult && !isImage(event)) throw createNoImagesFailure();
      if (isResult) results.push({ usage: event.usage });
      // A partial image means that the full image is being generated and will be billed.
      reportUsage(meter, request, isResult ? results : [], results.length + Number(!isResult));
      return isResult;
    });
  },
};

function createNoImagesFailure(): ProviderFailure {
  return new ProviderFailure('unreadable', 'the response has no images');
}

function isImage(item: unknown): boolean {
  return Boolean(getText(asObject(item), 'b64_json') || getText(asObject(item), 'url'));
}

function reportUsage(meter: UsageMeter, request: ParsedRequest, results: JsonObject[], imageCount: number): void {
  const usage = { ...NO_USAGE, inputImage: 0, outputImage: 0, images: imageCount };
  for (const result of results) {
    const { input_tokens, input_tokens_details, output_tokens, output_tokens_details } = asObject(result.usage);
    usage.input += asCount(input_tokens);
    usage.inputImage += asCount(asObject(input_tokens_details).image_tokens);
    usage.output += asCount(output_tokens);
    usage.outputImage += asCount(asObject(output_tokens_details).image_tokens ?? output_tokens);
  }
  const output = imageCount * estimateImageTokens(request.body.value);
  const estimatedUsage = { ...usage, input: request.estimate.estimatedInputTokens, output, outputImage: output };
  meter.hasExactUnits = results.length > 0;
  meter.reportUsage(usage.output > 0 ? usage : estimatedUsage, usage.output > 0);
}
