import { countInputTokens } from '../../../pricing/billing-units.ts';
import type { Usage } from '../../../pricing/usage.ts';
import { asCount, asObject, isObject, type JsonObject } from '../../json/values.ts';
import type { FinishInfo } from '../translation/response.ts';

export function isUsageRequested(requestBody: JsonObject): boolean {
  return asObject(requestBody.stream_options).include_usage === true;
}

/** Reads the usage report of a completion or a chunk, if it has one. */
export function readUsage(body: JsonObject): Usage | undefined {
  const report = body.usage ?? asObject(body.x_groq).usage;
  if (!isObject(report)) return undefined;
  const promptTokens = asCount(report.prompt_tokens);
  // Some servers count reasoning tokens in `total_tokens` but not in `completion_tokens`.
  const output = Math.max(asCount(report.completion_tokens), asCount(report.total_tokens) - promptTokens);
  // Some servers report zeros when they do not count tokens.
  if (promptTokens + output === 0) return undefined;

  const promptDetails = asObject(report.prompt_tokens_details);
  const cacheRead = Math.min(promptTokens, asCount(promptDetails.cached_tokens ?? report.prompt_cache_hit_tokens));
  const cacheWrite = Math.min(promptTokens - cacheRead, asCount(promptDetails.cache_write_tokens));
  const outputDetails = asObject(report.completion_tokens_details);
  return {
    input: promptTokens - cacheRead - cacheWrite,
    cacheRead,
    cacheWrite,
    output,
    inputAudio: asCount(promptDetails.audio_tokens),
    outputAudio: asCount(outputDetails.audio_tokens),
    outputImage: asCount(outputDetails.image_tokens),
    priceContext: typeof body.service_tier === 'string' ? { service_tier: body.service_tier } : undefined,
  };
}

export function writeUsage({ usage, reasoningTokens }: FinishInfo): JsonObject {
  const promptTokens = countInputTokens(usage);
  return {
    prompt_tokens: promptTokens,
    completion_tokens: usage.output,
    total_tokens: promptTokens + usage.output,
    prompt_tokens_details: { cached_tokens: usage.cacheRead, cache_write_tokens: usage.cacheWrite },
    completion_tokens_details: reasoningTokens === undefined ? undefined : { reasoning_tokens: reasoningTokens },
  };
}
