import type { JsonBody } from '../json/json-body.ts';
import { getText } from '../json/parse.ts';
import { getPrefix, type Text } from '../json/text.ts';
import { asArray, asObject, asString, isObject, type JsonObject } from '../json/values.ts';
import { chatClientCodec } from '../protocols/chat/client-codec.ts';
import { ChatCompactor } from '../protocols/chat/compactor.ts';
import type { StateReference } from '../protocols/request.ts';
import { parseCacheTtl } from '../protocols/translation/builder.ts';
import { UsageEstimator } from '../protocols/usage-estimate.ts';
import {
  createParamError,
  isPrivateUrl,
  parseNonEmptyArray,
  parseOptionalArray,
  parseOptionalBoolean,
  parseOptionalInteger,
  parseOptionalObject,
  parseOptionalOutputCap,
} from '../protocols/validation.ts';
import { defineJsonRoute, type ParsedBody } from './json-route.ts';

const FIELDS = `audio frequency_penalty function_call functions logit_bias logprobs max_completion_tokens max_tokens
  messages metadata modalities model moderation n parallel_tool_calls prediction presence_penalty prompt_cache_key
  prompt_cache_options prompt_cache_retention reasoning_effort response_format safety_identifier seed service_tier stop
  store stream stream_options temperature tool_choice tools top_logprobs top_p user verbosity web_search_options`;

export const chatRoute = defineJsonRoute({
  path: '/v1/chat/completions',
  operation: 'chat',
  fields: FIELDS,
  costField: 'max_completion_tokens or max_tokens',
  parseBody,
  createCompactor: () => new ChatCompactor(),
  codec: chatClientCodec,
});

function parseBody({ value, bytes }: JsonBody): ParsedBody {
  const estimator = new UsageEstimator(bytes.length);
  const storedState: StateReference[] = [];
  const cacheWrite1h = measureMessages(parseNonEmptyArray(value.messages, 'messages'), estimator, storedState);

  const tools = parseOptionalArray(value.tools, 'tools');
  const functions = parseOptionalArray(value.functions, 'functions');
  const format = parseOptionalObject(value.response_format, 'response_format');
  if (tools?.length || functions?.length || format) estimator.addHiddenPrompt();
  if (tools?.some(isHostedTool)) estimator.addUnboundedInput();
  if (isObject(asObject(value.audio).voice)) storedState.push({ param: 'audio.voice' });
  const streamOptions = parseOptionalObject(value.stream_options, 'stream_options');
  parseOptionalBoolean(streamOptions?.include_usage, 'stream_options.include_usage');

  const estimate = estimator.buildEstimate(parseOutputCap(value), parseOptionalInteger(value.n, 'n', 1, 128));
  if (cacheWrite1h || tools?.some(hasOneHourCacheTtl)) estimate.cacheWrite1h = true;
  if (asArray(value.modalities).some((modality) => modality !== 'text')) estimate.media = true;
  if (value.web_search_options) estimate.searches = 1;
  // Predicted tokens that the model rejects are billed as output.
  if (value.prediction) estimate.extraOutputTokens = Buffer.byteLength(JSON.stringify(value.prediction));
  if (typeof value.service_tier === 'string' && value.service_tier !== 'auto') {
    estimate.priceContext = { service_tier: value.service_tier };
  }
  return { estimate, storedState, stream: parseOptionalBoolean(value.stream, 'stream') };
}

/** Detects a tool that the provider executes, such as OpenRouter's web search. Its results are billed as input. */
function isHostedTool(tool: unknown): boolean {
  const type = asObject(tool).type ?? 'function';
  return type !== 'function' && type !== 'custom';
}

/** If both fields are set, servers differ on which one applies, so the larger is used. */
function parseOutputCap(value: JsonObject): number | undefined {
  const maxCompletionTokens = parseOptionalOutputCap(value.max_completion_tokens, 'max_completion_tokens');
  const maxTokens = parseOptionalOutputCap(value.max_tokens, 'max_tokens');
  return maxCompletionTokens === undefined ? maxTokens : Math.max(maxCompletionTokens, maxTokens ?? 0);
}

/** Adds the messages to `estimator` and `storedState`. Returns whether any of them has a one-hour cache TTL. */
function measureMessages(messages: unknown[], estimator: UsageEstimator, storedState: StateReference[]): boolean {
  let cacheWrite1h = false;
  for (let index = 0; index < messages.length; index++) {
    const message = messages[index];
    if (!isObject(message)) throw createParamError(`messages[${index}]`, 'an object');
    if (typeof message.role !== 'string') throw createParamError(`messages[${index}].role`, 'a string, such as "user"');
    // Some providers need definitions for the tools used in the history, even if the request declares none.
    if (message.role === 'tool') estimator.addHiddenPrompt();
    if (asObject(message.audio).id !== undefined) {
      storedState.push({ param: `messages[${index}].audio.id` });
      estimator.addUnboundedInput();
    }
    cacheWrite1h ||= hasOneHourCacheTtl(message);
    if (getText(message, 'content') !== undefined) continue;
    const { content } = message;
    if (content == null) continue;
    if (!Array.isArray(content)) throw createParamError(`messages[${index}].content`, 'a string or an array of parts');

    for (const [partIndex, part] of content.entries()) {
      if (!isObject(part)) throw createParamError(`messages[${index}].content[${partIndex}]`, 'an object');
      cacheWrite1h ||= hasOneHourCacheTtl(part);
      if (asObject(part.file).file_id ?? part.file_id) {
        storedState.push({ param: `messages[${index}].content[${partIndex}].file.file_id` });
      }
      if (isPrivateUrl(measurePart(part, estimator)))
        storedState.push({ param: `messages[${index}].content[${partIndex}]` });
    }
  }
  return cacheWrite1h;
}

function hasOneHourCacheTtl(value: unknown): boolean {
  return parseCacheTtl(asObject(value)) === '1h';
}

/** Adds a non-text `part` to `estimator`, and returns its URL or data. */
function measurePart(part: JsonObject, estimator: UsageEstimator): Text | undefined {
  const type = asString(part.type);
  if (type === 'text' || type === 'refusal' || type === 'thinking') return undefined;
  const source = getMediaSource(part, type);
  // Some servers accept a PDF or video in an image part.
  if (type === 'image_url' && !/^data:(?!image\/)/i.test(getPrefix(source))) estimator.addImage(source);
  else estimator.addUnboundedInput(source);
  return source;
}

function getMediaSource(part: JsonObject, type: string): Text {
  const inlineSource = getText(part, type);
  if (inlineSource !== undefined) return inlineSource;
  const payload = asObject(part[type]);
  return getText(payload, 'url') ?? getText(payload, 'data') ?? getText(payload, 'file_data') ?? '';
}
