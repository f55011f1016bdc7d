/** Reads the `messages` of a Chat Completions request into a `Conversation`. */

import { getText } from '../../json/parse.ts';
import { getPrefix } from '../../json/text.ts';
import { asArray, asObject, asString, isObject, type JsonObject } from '../../json/values.ts';
import { type ConversationBuilder, parseMediaUrl } from '../translation/builder.ts';
import { createUnknownValueError, UntranslatableRequest } from '../translation/codecs.ts';
import type { ContentPart, MediaPart, TextPart } from '../translation/conversation.ts';
import { parseToolInput } from '../translation/embedded-json.ts';
import { decodeEnvelope } from '../translation/signatures.ts';

export function readMessage(message: JsonObject, builder: ConversationBuilder): void {
  const { role } = message;
  const parts = readContent(message, builder);
  if (message.name && role !== 'tool') builder.dropParameter('messages.name');
  if (role === 'user') {
    for (const part of parts) builder.addUserPart(part);
  } else if (role === 'system' || role === 'developer') {
    for (const part of parts) builder.addSystemPart(requireTextPart(part, role));
  } else if (role === 'assistant') {
    readAssistantMessage(message, parts, builder);
  } else if (role === 'tool') {
    builder.addToolResult(asString(message.tool_call_id), parts, false, builder.readCacheControl(message));
  } else {
    throw createUnknownValueError('messages', 'the role', role);
  }
}

function readAssistantMessage(message: JsonObject, parts: ContentPart[], builder: ConversationBuilder): void {
  if (message.function_call || message.audio) {
    throw new UntranslatableRequest('messages', `an assistant's ${message.audio ? 'audio' : 'function_call'}`);
  }
  const calls = asArray(message.tool_calls).map(asObject);
  const envelopes = calls.map(({ id }) => decodeEnvelope(asString(id)));
  const detailsEnvelope = decodeEnvelope(asString(asObject(asArray(message.reasoning_details)[0]).data));

  // This API does not record the order of text and reasoning, and providers expect reasoning first in a turn.
  for (const part of (calls.length > 0 ? envelopes[0] : detailsEnvelope)?.reasoning ?? [])
    builder.addAssistantPart(part);
  for (const part of parts) builder.addAssistantPart(requireTextPart(part, 'assistant'));
  builder.addAssistantPart({ type: 'text', text: asString(message.refusal) });
  for (const [index, call] of calls.entries()) {
    if (!isObject(call.function)) throw new UntranslatableRequest('messages', 'a tool call whose type is not function');
    const envelope = envelopes[index];
    const { name, arguments: args } = call.function;
    const input = isObject(args) ? args : parseToolInput(asString(args));
    if (index > 0) for (const part of envelope?.reasoning ?? []) builder.addAssistantPart(part);
    builder.addToolCall(asString(call.id), envelope, { name: asString(name), input });
  }
  if (calls.length > 0) for (const part of detailsEnvelope?.reasoning ?? []) builder.addAssistantPart(part);
}

function requireTextPart(part: ContentPart, role: string): TextPart {
  if (part.type !== 'text') throw new UntranslatableRequest('messages', `${part.type} content from the ${role}`);
  return part;
}

function readContent(message: JsonObject, builder: ConversationBuilder): ContentPart[] {
  const text = getText(message, 'content');
  if (text !== undefined) return [{ type: 'text', text }];
  const parts: ContentPart[] = [];
  for (const item of asArray(message.content)) {
    const part = asObject(item);
    // Mistral returns its reasoning as a content part, which no other vendor accepts.
    if (part.type === 'thinking') continue;
    const cache = builder.readCacheControl(part);
    if (part.type === 'text' || part.type === 'refusal') {
      parts.push({ type: 'text', text: getText(part, part.type) ?? '', cache });
    } else {
      parts.push(builder.addMedia({ ...readMedia(part), cache }));
    }
  }
  return parts;
}

function readMedia(part: JsonObject): MediaPart {
  const type = asString(part.type);
  const payload = asObject(part[type]);
  const url = getText(payload, 'url') ?? asString(part[type]);
  switch (type) {
    case 'image_url':
      return { type: 'image', source: parseMediaUrl(url), detail: asString(payload.detail) || undefined };
    case 'video_url':
      return { type: 'video', source: parseMediaUrl(url) };
    case 'document_url':
      return { type: 'document', source: parseMediaUrl(url) };
    case 'input_audio':
      return {
        type: 'audio',
        source: { mediaType: `audio/${asString(payload.format)}`, data: getText(payload, 'data') ?? '' },
      };
    case 'file': {
      const data = getText(payload, 'file_data') ?? '';
      if (data === '') throw new UntranslatableRequest('messages', 'a file that is stored at a provider');
      const source = /^(data|https?):/.test(getPrefix(data))
        ? parseMediaUrl(data)
        : { mediaType: 'application/pdf', data };
      return { type: 'document', source, name: asString(payload.filename) || undefined };
    }
    default:
      throw createUnknownValueError('messages', 'a content part of type', type);
  }
}
