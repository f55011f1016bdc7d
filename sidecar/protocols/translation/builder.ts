/** Builds a `Conversation` from a client's messages, in an order that every provider accepts. */

import { quoteTruncated } from '../../../core/errors.ts';
import { getPrefix, splitOnce, type Text } from '../../json/text.ts';
import { isObject, type JsonObject } from '../../json/values.ts';
import { type DecodedRequest, UntranslatableRequest } from './codecs.ts';
import type {
  AssistantPart,
  CacheTtl,
  ContentPart,
  Conversation,
  MediaPart,
  Setting,
  Settings,
  Signed,
  TextPart,
  ToolCallPart,
  UserPart,
} from './conversation.ts';
import { stripEnvelope } from './signatures.ts';

type NumericSetting = { [Name in Setting]-?: Settings[Name] extends number | undefined ? Name : never }[Setting];

export class ConversationBuilder implements DecodedRequest {
  readonly conversation: Conversation = { system: [], turns: [], tools: [], settings: {}, media: [] };
  readonly droppedParameters: string[] = [];
  readonly signers = new Set<string>();
  /** The latest tool call for each id in the client's messages. */
  #toolCallsById: Map<string, ToolCallPart> | undefined;
  #duplicateIdCount = 0;

  addSystemPart({ text, cache }: TextPart): void {
    const { system, turns } = this.conversation;
    if (text !== '') system.push({ type: 'text', text, cache, precedingTurnCount: turns.length });
  }

  addUserPart(part: UserPart): void {
    if (part.type === 'text' && part.text === '') return;
    const { turns } = this.conversation;
    const lastTurn = turns.at(-1);
    if (lastTurn?.role === 'user') lastTurn.parts.push(part);
    else turns.push({ role: 'user', parts: [part] });
  }

  addAssistantPart(part: AssistantPart): void {
    if (part.type === 'text' && part.text === '') return;
    if (part.type !== 'text' && part.signer !== undefined) this.signers.add(part.signer);
    const { turns } = this.conversation;
    const lastTurn = turns.at(-1);
    if (lastTurn?.role === 'assistant') lastTurn.parts.push(part);
    else turns.push({ role: 'assistant', parts: [part] });
  }

  /** `wireId` is the client's id, which may end in the encoded form of `envelope`. */
  addToolCall(wireId: string, envelope: Signed | undefined, call: Omit<ToolCallPart, 'type' | 'id'>): void {
    const id = stripEnvelope(wireId);
    const { signature, signer } = envelope ?? {};
    const part: ToolCallPart = { type: 'tool-call', id, signature, signer, ...call };
    // Some servers number tool calls from 0 in every turn, and others reject duplicate ids.
    if (this.#toolCallsById?.has(id)) part.id += `_again_${++this.#duplicateIdCount}`;
    this.#toolCallsById ??= new Map();
    this.#toolCallsById.set(id, part);
    this.addAssistantPart(part);
  }

  addToolResult(id: string, parts: ContentPart[], isError: boolean, cache: CacheTtl | undefined): void {
    const toolCall = this.#toolCallsById?.get(stripEnvelope(id));
    if (!toolCall) {
      const description = `a tool result whose id ${quoteTruncated(id)} matches no earlier tool call`;
      throw new UntranslatableRequest('messages', description);
    }
    const content: ContentPart[] = [];
    for (const part of parts) {
      // Providers accept a cache marker on the tool result, not on its parts.
      cache ??= part.cache;
      part.cache = undefined;
      if (part.type !== 'text' || part.text !== '') content.push(part);
    }
    this.addUserPart({ type: 'tool-result', callId: toolCall.id, name: toolCall.name, content, isError, cache });
  }

  addMedia(part: MediaPart): MediaPart {
    this.conversation.media.push(part);
    return part;
  }

  /** Returns the TTL in the `cache_control` of a part or tool, and records that the conversation has cache markers. */
  readCacheControl(partOrTool: JsonObject): CacheTtl | undefined {
    const ttl = parseCacheTtl(partOrTool);
    if (ttl) this.conversation.settings.cacheMarks = true;
    return ttl;
  }

  setNumericSetting(setting: NumericSetting, body: JsonObject, field: string): void {
    const value = body[field];
    if (typeof value === 'number') this.conversation.settings[setting] = value;
    else if (value != null) throw new UntranslatableRequest(field, `a ${field} that is not a number`);
  }

  setStopSequences(value: unknown, field: string): void {
    if (value == null) return;
    const sequences: unknown[] = Array.isArray(value) ? value : [value];
    if (!sequences.every((item) => typeof item === 'string'))
      throw new UntranslatableRequest(field, 'a non-string stop sequence');
    if (sequences.length > 0) this.conversation.settings.stop = sequences;
  }

  dropParameter(field: string): void {
    if (!this.droppedParameters.includes(field)) this.droppedParameters.push(field);
  }

  build(): DecodedRequest {
    const { conversation } = this;
    if (conversation.tools.length === 0) {
      conversation.toolChoice = undefined;
      if (conversation.settings.serialToolCalls) delete conversation.settings.serialToolCalls;
    }
    if (this.#toolCallsById)
      for (const turn of conversation.turns) if (turn.role === 'user') turn.parts.sort(compareToolResultsFirst);
    return this;
  }
}

function compareToolResultsFirst(a: UserPart, b: UserPart): number {
  return Number(b.type === 'tool-result') - Number(a.type === 'tool-result');
}

export function parseCacheTtl({ cache_control }: JsonObject): CacheTtl | undefined {
  if (!isObject(cache_control)) return undefined;
  return cache_control.ttl === '1h' ? '1h' : '5m';
}

export function parseMediaUrl(url: Text): MediaPart['source'] {
  if (!getPrefix(url).startsWith('data:')) return { url: String(url) };
  const [prefix = '', data = ''] = splitOnce(url, ',') ?? [];
  const header = prefix.slice('data:'.length).split(';');
  if (header.at(-1) !== 'base64') throw new UntranslatableRequest('messages', 'a data URL that is not base64');
  return { mediaType: (header[0] as string).toLowerCase(), data };
}
