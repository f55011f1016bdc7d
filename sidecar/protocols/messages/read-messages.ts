/** Reads the `system` and `messages` of a Messages request into a `Conversation`. */

import { getText } from '../../json/parse.ts';
import type { Text } from '../../json/text.ts';
import { asArray, asObject, asString, type JsonObject } from '../../json/values.ts';
import type { ConversationBuilder } from '../translation/builder.ts';
import { createUnknownValueError, UntranslatableRequest } from '../translation/codecs.ts';
import type { ContentPart, MediaPart, TextPart } from '../translation/conversation.ts';
import { decodeEnvelope } from '../translation/signatures.ts';
import { readSignature } from './signatures.ts';

export class MessageReader {
  /** By tool name: whether the conversation has added (true) or removed (false) the tool. */
  readonly toolVisibility = new Map<string, boolean>();
  readonly definedTools: JsonObject[] = [];
  readonly #builder: ConversationBuilder;

  constructor(builder: ConversationBuilder) {
    this.#builder = builder;
  }

  readMessage(message: JsonObject): void {
    const { role, output_config } = message;
    if (role === 'user') for (const block of getBlocks(message)) this.#readUserBlock(block);
    else if (role === 'assistant') for (const block of getBlocks(message)) this.#readAssistantBlock(block);
    else if (role === 'system') this.readSystem(message, 'content');
    else throw createUnknownValueError('messages', 'the role', role);
    if (asObject(output_config).effort) this.#builder.dropParameter('messages.output_config');
  }

  readSystem(parent: JsonObject, key: string): void {
    for (const block of getBlocks(parent, key)) {
      const tool = asObject(block.tool);
      if (block.type === 'text') this.#builder.addSystemPart(this.#readText(block));
      else if (block.type === 'tool_addition' && tool.definition) this.definedTools.push(asObject(tool.definition));
      else if (tool.type === 'tool_reference')
        this.toolVisibility.set(asString(tool.name), block.type === 'tool_addition');
      else throw createUnknownValueError('messages', 'a content block of type', block.type);
    }
  }

  #readUserBlock(block: JsonObject): void {
    const builder = this.#builder;
    if (block.type === 'tool_result') {
      const parts = getBlocks(block).flatMap((child) => this.#readContentBlock(child));
      const cache = builder.readCacheControl(block);
      builder.addToolResult(asString(block.tool_use_id), parts, block.is_error === true, cache);
    } else {
      for (const part of this.#readContentBlock(block)) builder.addUserPart(part);
    }
  }

  #readAssistantBlock(block: JsonObject): void {
    const builder = this.#builder;
    if (block.type === 'text') {
      builder.addAssistantPart(this.#readText(block));
    } else if (block.type === 'thinking' || block.type === 'redacted_thinking') {
      const { signature, signer } = readSignature(asString(block.signature ?? block.data));
      const redacted = block.type === 'redacted_thinking';
      builder.addAssistantPart({ type: 'reasoning', text: asString(block.thinking), signature, signer, redacted });
    } else if (block.type === 'tool_use') {
      const id = asString(block.id);
      const cache = builder.readCacheControl(block);
      builder.addToolCall(id, decodeEnvelope(id), { name: asString(block.name), input: asObject(block.input), cache });
    } else {
      throw createUnknownValueError('messages', 'a content block of type', block.type);
    }
  }

  #readContentBlock(block: JsonObject): ContentPart[] {
    if (asObject(block.citations).enabled) throw new UntranslatableRequest('messages', 'citations');
    switch (block.type) {
      case 'text':
        return [this.#readText(block)];
      case 'image':
        return [this.#readMedia('image', block)];
      case 'document':
        return this.#readDocument(block);
      case 'search_result': {
        const texts = getBlocks(block).map((child) => getText(child, 'text')?.toString());
        return [this.#readText(block, [block.title, block.source, ...texts].map(asString).join('\n'))];
      }
      case 'tool_reference':
        this.toolVisibility.set(asString(block.tool_name), true);
        return [this.#readText(block, `The tool ${asString(block.tool_name)} is now available.`)];
      default:
        throw createUnknownValueError('messages', 'a content block of type', block.type);
    }
  }

  #readDocument(block: JsonObject): ContentPart[] {
    const source = asObject(block.source);
    const { type } = source;
    const caption = [block.title, block.context].map(asString).filter(Boolean).join('\n');
    const parts: ContentPart[] = caption === '' ? [] : [{ type: 'text', text: caption }];
    if (type === 'text') return [...parts, this.#readText(block, getText(source, 'data') ?? '')];
    if (type === 'content') return [...parts, ...getBlocks(source).flatMap((child) => this.#readContentBlock(child))];
    return [...parts, this.#readMedia('document', block)];
  }

  #readMedia(type: MediaPart['type'], block: JsonObject): MediaPart {
    const source = readSource(asObject(block.source));
    return this.#builder.addMedia({ type, source, cache: this.#builder.readCacheControl(block) });
  }

  #readText(block: JsonObject, text: Text = getText(block, 'text') ?? ''): TextPart {
    return { type: 'text', text, cache: this.#builder.readCacheControl(block) };
  }
}

function readSource(source: JsonObject): MediaPart['source'] {
  if (source.type === 'url') return { url: asString(source.url) };
  if (source.type !== 'base64') throw createUnknownValueError('messages', 'a source of type', source.type);
  return { mediaType: asString(source.media_type), data: getText(source, 'data') ?? '' };
}

/** Returns `parent[key]` as content blocks. A block's `text` may be a `RawText`, so do not assume a string. */
function getBlocks(parent: JsonObject, key = 'content'): JsonObject[] {
  const text = getText(parent, key);
  return text === undefined ? asArray(parent[key]).map(asObject) : [{ type: 'text', text }];
}
