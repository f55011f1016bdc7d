/** Serves a request in another API format from a Messages server. */

import { hash } from 'node:crypto';
import { type ClaudeCapabilities, getClaudeCapabilities } from '../../../pricing/capabilities/claude.ts';
import { writeJson } from '../../json/text.ts';
import type { JsonObject } from '../../json/values.ts';
import type { ProviderCodec, RequestOptions, UnsupportedFeature } from '../translation/codecs.ts';
import { omitSettings } from '../translation/codecs.ts';
import type { CacheTtl, Conversation, MediaPart, Part, Tool } from '../translation/conversation.ts';
import { isBlankTextPart } from '../translation/conversation.ts';
import { sanitizeId } from '../translation/signatures.ts';
import { type ClaudeParameters, mapClaudeParameters } from './parameters.ts';
import { readResponseBody, readResponseStream } from './read-response.ts';
import { adaptOutputFormat, isStrictModeDropped, isStrictModeEnforced, toEnforceableSchema } from './schema.ts';
import type { AnthropicServer } from './server.ts';
import { ANTHROPIC_SIGNER, writeThinkingBlock } from './signatures.ts';

const SUPPORTED_MEDIA_TYPES: Partial<Record<MediaPart['type'], RegExp>> = {
  image: /^image\/(jpe?g|png|gif|webp)$/,
  document: /^(application\/(pdf|json|xml)$|text\/)/,
};

/** The API rejects a `user_id` that is over 256 characters or looks like an email address or phone number. */
const INVALID_USER_ID = /@|^[\d\s()+.-]{7,}$|^.{257}/s;

export function createMessagesProviderCodec(server: AnthropicServer): ProviderCodec {
  return {
    getSigner: () => ANTHROPIC_SIGNER,
    prepareRequest(conversation, options) {
      const capabilities = getClaudeCapabilities(options.model);
      const adapted = adaptConversation(conversation, capabilities);
      if ('reason' in adapted) return adapted;
      const parameters = mapClaudeParameters(adapted, options);
      const { dropped, outputCap } = parameters;
      return {
        dropped: isStrictModeDropped(conversation, adapted, capabilities) ? [...dropped, 'strict'] : dropped,
        outputCap,
        buildRequest: () => server.buildRequest('/v1/messages', writeJson(writeRequest(adapted, options, parameters))),
      };
    },
    parseResponse: readResponseBody,
    createStreamReader: readResponseStream,
  };
}

/** Checks that the model supports the conversation, and replaces an unsupported output format with a forced tool. */
function adaptConversation(
  conversation: Conversation,
  capabilities: ClaudeCapabilities,
): Conversation | UnsupportedFeature {
  for (const { type, source } of conversation.media) {
    const mediaTypePattern = SUPPORTED_MEDIA_TYPES[type];
    if (!mediaTypePattern) return { reason: `does not accept ${type} input`, feature: 'turns' };
    if ('data' in source && !mediaTypePattern.test(source.mediaType)) {
      return { reason: `does not accept this media type for ${type} input`, feature: 'turns' };
    }
  }
  return findUnsupportedPrefill(conversation, capabilities) ?? adaptOutputFormat(conversation, capabilities);
}

export function findUnsupportedPrefill(
  { turns }: Conversation,
  { supportsPrefill }: ClaudeCapabilities,
): UnsupportedFeature | undefined {
  if (supportsPrefill || turns.at(-1)?.role !== 'assistant') return undefined;
  return { reason: 'does not support a final assistant message (prefill) with this model', feature: 'turns' };
}

function writeRequest(
  conversation: Conversation,
  { model, stream, extraParameters }: RequestOptions,
  { outputCap, dropped, thinking, effort }: ClaudeParameters,
): JsonObject {
  const { turns, tools, format, settings } = conversation;
  const { temperature, topP, topK, stop, user, cachePrompt } = omitSettings(settings, dropped);
  const system = writeBlocks(conversation.system);
  const messages = turns
    .map(({ role, parts }) => ({ role, content: writeBlocks(parts) }))
    .filter(({ content }) => content.length > 0);
  const lastMessage = messages.at(-1);
  const prefill = lastMessage?.role === 'assistant' ? lastMessage.content.at(-1) : undefined;
  // The API rejects a prefill that ends in whitespace.
  if (prefill?.type === 'text') prefill.text = String(prefill.text).trimEnd();
  const capabilities = getClaudeCapabilities(model);
  const schema = format?.schema && toEnforceableSchema(format.schema);
  return {
    model,
    max_tokens: outputCap,
    stream: stream || undefined,
    // The API requires a user turn, so a system prompt without one is sent as the user turn.
    system: system.length > 0 && messages.length > 0 ? system : undefined,
    messages: messages.length > 0 ? messages : [{ role: 'user', content: system }],
    tools: tools.length > 0 ? tools.map((tool) => writeTool(tool, capabilities)) : undefined,
    tool_choice: writeToolChoice(conversation),
    thinking,
    output_config: schema || effort ? { effort, format: schema && { type: 'json_schema', schema } } : undefined,
    temperature,
    top_p: topP,
    top_k: topK,
    stop_sequences: stop,
    metadata: user && { user_id: INVALID_USER_ID.test(user) ? hash('sha256', user) : user },
    cache_control: writeCacheControl(cachePrompt),
    ...extraParameters,
  };
}

/** Omits blank text and unsigned reasoning, which the API rejects. */
function writeBlocks(parts: readonly Part[]): JsonObject[] {
  return parts.filter((part) => (part.type === 'reasoning' ? part.signature : !isBlankTextPart(part))).map(writeBlock);
}

function writeBlock(part: Part): JsonObject {
  if (part.type === 'reasoning') return writeThinkingBlock(part, part.signature);
  const cache_control = writeCacheControl(part.cache);
  switch (part.type) {
    case 'text':
      return { type: 'text', text: part.text, cache_control };
    case 'tool-call':
      return { type: 'tool_use', id: sanitizeId(part.id), name: part.name, input: part.input, cache_control };
    case 'tool-result':
      return {
        type: 'tool_result',
        tool_use_id: sanitizeId(part.callId),
        content: writeBlocks(part.content),
        is_error: part.isError || undefined,
        cache_control,
      };
    default:
      return { type: part.type, source: writeSource(part), title: part.name, cache_control };
  }
}

function writeSource({ type, source }: MediaPart): JsonObject {
  if ('url' in source) return { type: 'url', url: source.url };
  const { mediaType, data } = source;
  if (type === 'document' && mediaType !== 'application/pdf') {
    return { type: 'text', media_type: 'text/plain', data: Buffer.from(String(data), 'base64').toString() };
  }
  return { type: 'base64', media_type: mediaType === 'image/jpg' ? 'image/jpeg' : mediaType, data };
}

function writeTool(tool: Tool, capabilities: ClaudeCapabilities): JsonObject {
  const { name, description, schema, cache } = tool;
  const strict = isStrictModeEnforced(tool, capabilities);
  const objectSchema = schema.type === undefined ? { ...schema, type: 'object' } : schema;
  return {
    name,
    description,
    input_schema: strict ? toEnforceableSchema(objectSchema) : objectSchema,
    strict: strict || undefined,
    cache_control: writeCacheControl(cache),
  };
}

function writeToolChoice({ toolChoice, settings: { serialToolCalls } }: Conversation): JsonObject | undefined {
  if (toolChoice === 'none') return { type: 'none' };
  if (toolChoice === undefined && !serialToolCalls) return undefined;
  const choice =
    typeof toolChoice === 'object'
      ? { type: 'tool', name: toolChoice.name }
      : { type: toolChoice === 'required' ? 'any' : 'auto' };
  return { ...choice, disable_parallel_tool_use: serialToolCalls };
}

function writeCacheControl(ttl: CacheTtl | undefined): JsonObject | undefined {
  return ttl && { type: 'ephemeral', ttl: ttl === '1h' ? ttl : undefined };
}
