/** Writes a conversation's turns as Converse's `messages`. */

import { hash } from 'node:crypto';
import type { BedrockCapabilities } from '../../../pricing/capabilities/bedrock.ts';
import type { JsonObject } from '../../json/values.ts';
import type {
  AssistantPart,
  CacheTtl,
  ContentPart,
  Conversation,
  Part,
  ReasoningPart,
  ToolResultPart,
  UserPart,
} from '../translation/conversation.ts';
import { isBlankTextPart } from '../translation/conversation.ts';
import { writeMediaBlock } from './media.ts';

interface Message {
  role: 'user' | 'assistant';
  content: JsonObject[];
}

/** Sent where Converse requires text and the conversation has none. Converse rejects blank text. */
const PLACEHOLDER_BLOCK = { text: '.' };

export function writeCachePoint(ttl: CacheTtl | undefined, { maxCacheTtl }: BedrockCapabilities): JsonObject[] {
  if (!ttl || maxCacheTtl === 'none') return [];
  return [{ cachePoint: { type: 'default', ttl: ttl === '1h' && maxCacheTtl === '1h' ? ttl : undefined } }];
}

export function writeMessages(conversation: Conversation, capabilities: BedrockCapabilities): Message[] {
  const writer = new MessageWriter(conversation, capabilities);
  const messages = conversation.turns.flatMap((turn) =>
    turn.role === 'user' ? writer.writeUserTurn(turn.parts) : writer.writeAssistantTurn(turn.parts),
  );
  return messages[0]?.role === 'user' ? messages : [createMessage('user', []), ...messages];
}

class MessageWriter {
  readonly #capabilities: BedrockCapabilities;
  readonly #conversation: Conversation;
  #mediaCount = 0;

  constructor(conversation: Conversation, capabilities: BedrockCapabilities) {
    this.#conversation = conversation;
    this.#capabilities = capabilities;
  }

  writeUserTurn(parts: UserPart[]): Message[] {
    const results = parts.filter((part) => part.type === 'tool-result');
    const otherParts = [
      ...results.flatMap(({ content }) => content.filter((part) => !this.#isAllowedInResult(part))),
      ...parts.filter((part) => part.type !== 'tool-result'),
    ].filter((part) => !isBlankTextPart(part));
    const resultBlocks = results.flatMap((result) => this.#appendCachePoint(result, this.#writeToolResult(result)));
    const otherBlocks = otherParts.flatMap((part) => this.#appendCachePoint(part, this.#writeContent(part)));
    if (otherParts.some(({ type }) => type === 'document') && !otherParts.some(({ type }) => type === 'text')) {
      otherBlocks.unshift(PLACEHOLDER_BLOCK);
    }
    if (results.length === 0 || otherParts.every(({ type }) => this.#capabilities.contentWithResults.includes(type))) {
      return [createMessage('user', resultBlocks.concat(otherBlocks))];
    }
    // Bedrock merges adjacent messages with the same role, so a placeholder assistant message separates these.
    return [createMessage('user', resultBlocks), createMessage('assistant', []), createMessage('user', otherBlocks)];
  }

  writeAssistantTurn(parts: AssistantPart[]): Message {
    const blocks = parts.flatMap((part) => {
      if (part.type === 'reasoning') return writeReasoningBlock(part);
      if (part.type === 'text') return isBlankTextPart(part) ? [] : this.#appendCachePoint(part, { text: part.text });
      return this.#appendCachePoint(part, {
        toolUse: { toolUseId: this.#normalizeToolCallId(part.id), name: part.name, input: part.input },
      });
    });
    return createMessage('assistant', blocks);
  }

  #writeToolResult({ callId, content, isError }: ToolResultPart): JsonObject {
    const blocks = content
      .filter((part) => this.#isAllowedInResult(part) && !isBlankTextPart(part))
      .map((part) => this.#writeContent(part));
    const supportsStatus = this.#capabilities.family !== 'other';
    if (isError && !supportsStatus) blocks.unshift({ text: 'The tool failed.' });
    return {
      toolResult: {
        toolUseId: this.#normalizeToolCallId(callId),
        content: blocks.length > 0 ? blocks : [PLACEHOLDER_BLOCK],
        status: isError && supportsStatus ? 'error' : undefined,
      },
    };
  }

  #writeContent(part: ContentPart): JsonObject {
    return part.type === 'text' ? { text: part.text } : writeMediaBlock(part, ++this.#mediaCount);
  }

  #isAllowedInResult({ type }: ContentPart): boolean {
    return type === 'text' || this.#capabilities.mediaInResults.includes(type);
  }

  /** Nova accepts a cache point only after text. Claude accepts one after any block except a non-PDF document. */
  #appendCachePoint(part: Exclude<Part, ReasoningPart>, block: JsonObject): JsonObject[] {
    const { turns, settings } = this.#conversation;
    const ttl = part.cache ?? (part === turns.at(-1)?.parts.at(-1) ? settings.cachePrompt : undefined);
    const isNonPdfDocument =
      part.type === 'document' && 'data' in part.source && part.source.mediaType !== 'application/pdf';
    const isCacheable = this.#capabilities.family === 'claude' ? !isNonPdfDocument : part.type === 'text';
    return isCacheable ? [block, ...writeCachePoint(ttl, this.#capabilities)] : [block];
  }

  /** Hashes an id that the model would reject, so that a tool call and its result still share an id. */
  #normalizeToolCallId(id: string): string {
    const { requiresShortToolCallIds } = this.#capabilities;
    if ((requiresShortToolCallIds ? /^[A-Za-z\d]{9}$/ : /^[\w-]{1,64}$/).test(id)) return id;
    return hash('sha256', id).slice(0, requiresShortToolCallIds ? 9 : 32);
  }
}

function createMessage(role: Message['role'], content: JsonObject[]): Message {
  return { role, content: content.length > 0 ? content : [PLACEHOLDER_BLOCK] };
}

/** Omits unsigned reasoning, because models that do not sign reasoning reject it as input. */
function writeReasoningBlock({ text, signature, redacted }: ReasoningPart): JsonObject[] {
  if (!signature) return [];
  const reasoningContent = redacted
    ? { redactedContent: Buffer.from(signature, 'latin1').toString('base64') }
    : { reasoningText: { text, signature } };
  return [{ reasoningContent }];
}
