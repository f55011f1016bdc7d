/** Serves a request in another API format from a Chat Completions server. */

import { getOpenAiCapabilities } from '../../../pricing/capabilities/openai.ts';
import { joinTexts, writeJson } from '../../json/text.ts';
import { asObject, asString, type JsonObject } from '../../json/values.ts';
import type { OpenAiServer } from '../openai/server.ts';
import type { ProviderCodec, UnsupportedFeature } from '../translation/codecs.ts';
import type {
  AssistantPart,
  ContentPart,
  Conversation,
  OutputFormat,
  TextPart,
  Tool,
  UserPart,
} from '../translation/conversation.ts';
import { parseEmbeddedObject } from '../translation/embedded-json.ts';
import { isStrictCompatible, mapParameters } from './parameters.ts';
import { readResponseBody, readResponseStream } from './read-response.ts';
import { normalizeToolCallId } from './tool-call-ids.ts';

export function createChatProviderCodec(server: OpenAiServer): ProviderCodec {
  return {
    // Many vendors share this API, and each accepts only its own reasoning as input.
    getSigner: (model) => `chat:${model}`,
    prepareRequest(conversation, options) {
      const unsupported = findUnsupportedMedia(conversation);
      if (unsupported) return unsupported;
      const { model, stream, extraParameters } = options;
      const { dropped, outputCap, fields } = mapParameters(conversation, options);
      return {
        dropped,
        outputCap,
        buildRequest: () => {
          const body = Object.assign(writeRequest(conversation, model), fields, extraParameters);
          body[server.getOutputCapField(model)] = outputCap;
          if (stream) body.stream = true;
          if (stream && !server.alwaysReportsUsage) body.stream_options = { include_usage: true };
          const headers = server.buildAuthHeaders();
          headers.push('content-type', 'application/json');
          return { path: server.buildPath('/chat/completions', model), headers, body: writeJson(body) };
        },
      };
    },
    parseResponse: readResponseBody,
    createStreamReader: readResponseStream,
  };
}

function findUnsupportedMedia({ media }: Conversation): UnsupportedFeature | undefined {
  const part = media.find(({ type, source }) => type !== 'image' && (type !== 'document' || 'url' in source));
  if (!part) return undefined;
  const reason = part.type === 'document' ? 'cannot fetch a document URL' : `does not accept ${part.type} input`;
  return { reason, feature: 'turns' };
}

function writeRequest(conversation: Conversation, model: string): JsonObject {
  const { tools, toolChoice, format } = conversation;
  return {
    model,
    messages: new MessageWriter(conversation, model).messages,
    tools: tools.length > 0 ? tools.map(writeTool) : undefined,
    tool_choice: typeof toolChoice === 'object' ? { type: 'function', function: toolChoice } : toolChoice,
    response_format: format && writeFormat(format),
  };
}

function writeTool(tool: Tool): JsonObject {
  const { name, description, schema: parameters } = tool;
  const strict = (tool.strict && isStrictCompatible(tool)) || undefined;
  return { type: 'function', function: { name, description, parameters, strict } };
}

function writeFormat(format: OutputFormat): JsonObject {
  const { schema, name = 'response', description } = format;
  if (!schema) return { type: 'json_object' };
  const strict = format.strict && isStrictCompatible(format);
  return { type: 'json_schema', json_schema: { name, description, schema, strict } };
}

class MessageWriter {
  readonly messages: JsonObject[] = [];
  readonly #model: string;
  readonly #supportsCacheControl: boolean;
  /** Servers expect earlier reasoning only in requests with tools, and some reject it otherwise. */
  readonly #includesReasoning: boolean;

  constructor({ system, turns, tools }: Conversation, model: string) {
    this.#model = model;
    this.#supportsCacheControl = getOpenAiCapabilities(model).supportsCacheControl;
    this.#includesReasoning = tools.length > 0;
    let systemIndex = 0;
    const writeSystemUpTo = (turnCount: number): void => {
      const startIndex = systemIndex;
      while ((system[systemIndex]?.precedingTurnCount ?? Number.POSITIVE_INFINITY) <= turnCount) systemIndex++;
      if (systemIndex === startIndex) return;
      this.messages.push({ role: 'system', content: this.#writeText(system.slice(startIndex, systemIndex), '\n\n') });
    };
    for (const [index, turn] of turns.entries()) {
      // The API rejects a message between tool calls and their results.
      if (turn.parts[0]?.type !== 'tool-result') writeSystemUpTo(index);
      if (turn.role === 'user') this.#writeUserTurn(turn.parts);
      else this.#writeAssistantTurn(turn.parts);
    }
    writeSystemUpTo(Number.MAX_SAFE_INTEGER);
  }

  /** A `tool` message can contain only text, so a result's images and documents follow in a `user` message. */
  #writeUserTurn(parts: UserPart[]): void {
    const content: ContentPart[] = [];
    for (const part of parts) {
      if (part.type !== 'tool-result') {
        content.push(part);
        continue;
      }
      const texts = part.content.filter(isText).map(({ text }) => text);
      const text = joinTexts(part.isError ? [`Error: ${texts[0] ?? ''}`, ...texts.slice(1)] : texts, '\n');
      const resultContent =
        this.#supportsCacheControl && part.cache ? [this.#addCacheControl({ type: 'text', text }, part)] : text;
      const id = normalizeToolCallId(part.callId, this.#model);
      this.messages.push({ role: 'tool', tool_call_id: id, content: resultContent });
      if (texts.length === part.content.length) continue;
      content.push({ type: 'text', text: `From the result of ${part.name}:` });
      for (const resultPart of part.content) if (!isText(resultPart)) content.push(resultPart);
    }
    if (content.length === 0) return;
    const isSingleText = content.length === 1 && content.every(isText);
    const wireContent = isSingleText ? this.#writeText(content, '') : this.#writeParts(content);
    this.messages.push({ role: 'user', content: wireContent });
  }

  #writeAssistantTurn(parts: AssistantPart[]): void {
    const texts = parts.filter(isText);
    const message: JsonObject = { role: 'assistant', content: texts.length > 0 ? this.#writeText(texts, '') : null };
    const calls: JsonObject[] = [];
    const detailLists: unknown[][] = [];
    for (const part of parts) {
      if (part.type === 'tool-call') {
        const functionCall = { name: part.name, arguments: JSON.stringify(part.input) };
        const extra_content = part.signature && parseEmbeddedObject(part.signature);
        const id = normalizeToolCallId(part.id, this.#model);
        calls.push({ id, type: 'function', function: functionCall, extra_content });
      } else if (part.type === 'reasoning' && this.#includesReasoning) {
        const { field, details } = asObject(part.signature && parseEmbeddedObject(part.signature));
        if (Array.isArray(details)) detailLists.push(details);
        else if (field === 'reasoning' || field === 'reasoning_content')
          message[field] = asString(message[field]) + part.text;
      }
    }
    if (detailLists.length > 0) message.reasoning_details = detailLists.flat();
    if (calls.length > 0) message.tool_calls = calls;
    if (calls.length + texts.length > 0) this.messages.push(message);
  }

  /** Writes a plain string, which every server accepts, unless a part needs `cache_control`. */
  #writeText(parts: TextPart[], separator: string): unknown {
    if (this.#supportsCacheControl && parts.some(({ cache }) => cache)) return this.#writeParts(parts);
    const texts = parts.map(({ text }) => text);
    return joinTexts(texts, separator);
  }

  #writeParts(parts: ContentPart[]): JsonObject[] {
    return parts.map((part) => this.#addCacheControl(writePart(part), part));
  }

  #addCacheControl(wirePart: JsonObject, { cache }: UserPart): JsonObject {
    if (this.#supportsCacheControl && cache) wirePart.cache_control = { type: 'ephemeral', ttl: cache };
    return wirePart;
  }
}

function writePart(part: ContentPart): JsonObject {
  if (part.type === 'text') return { type: 'text', text: part.text };
  const { source } = part;
  const url = 'url' in source ? source.url : joinTexts([`data:${source.mediaType};base64`, source.data], ',');
  if (part.type === 'image') return { type: 'image_url', image_url: { url, detail: part.detail } };
  return { type: 'file', file: { filename: part.name ?? 'document.pdf', file_data: url } };
}

function isText(part: { type: string }): part is TextPart {
  return part.type === 'text';
}
