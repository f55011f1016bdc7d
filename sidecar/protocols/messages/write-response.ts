/** Writes a translated response as a Messages response or as a stream of events. */

import { NO_USAGE } from '../../../pricing/usage.ts';
import type { JsonObject } from '../../json/values.ts';
import type { FrameSink } from '../exchange.ts';
import { parseToolInput } from '../translation/embedded-json.ts';
import type { FinishInfo, ModelResponse, ResponseEncoder, ResponseMetadata } from '../translation/response.ts';
import { encodeEnvelope, sanitizeId } from '../translation/signatures.ts';
import { formatDeltaFrame, formatEventFrame } from './frames.ts';
import { writeSignature, writeThinkingBlock } from './signatures.ts';
import { WIRE_STOP_REASONS } from './stop-reasons.ts';
import { writeUsage } from './usage.ts';

const PING_FRAME = formatEventFrame('ping');
const MESSAGE_STOP_FRAME = formatEventFrame('message_stop');

export function writeResponseBody({ metadata, parts, finishInfo }: ModelResponse): JsonObject {
  const { signer } = metadata;
  const content = parts.map((part) => {
    if (part.type === 'text') return part;
    if (part.type === 'tool-call') {
      const input = parseToolInput(part.arguments);
      return { type: 'tool_use', id: writeToolUseId(part.id, part.signature, signer), name: part.name, input };
    }
    return writeThinkingBlock(part, writeSignature(part.signature, signer));
  });
  return writeMessage(metadata, content, finishInfo);
}

/** Without `finishInfo`, the usage is provisional: most providers report it only at the end, in `message_delta`. */
function writeMessage({ id, model, usage }: ResponseMetadata, content: object[], finishInfo?: FinishInfo): JsonObject {
  return {
    id,
    type: 'message',
    role: 'assistant',
    model,
    content,
    stop_reason: finishInfo ? WIRE_STOP_REASONS[finishInfo.reason] : null,
    stop_sequence: finishInfo?.stopSequence ?? null,
    usage: writeUsage(finishInfo?.usage ?? usage ?? NO_USAGE, finishInfo?.reasoningTokens),
  };
}

export class MessagesStreamWriter implements ResponseEncoder {
  readonly #sink: FrameSink;
  #signer = '';
  #blockIndex = -1;
  #openBlockType: unknown;

  constructor(sink: FrameSink) {
    this.#sink = sink;
  }

  start(metadata: ResponseMetadata): void {
    this.#signer = metadata.signer;
    this.#sink.writeFrame(formatEventFrame('message_start', { message: writeMessage(metadata, []) }));
  }

  addText(chunk: string): void {
    if (this.#openBlockType !== 'text') this.#openBlock({ type: 'text', text: '' });
    this.#sink.writeContent(formatDeltaFrame(this.#blockIndex, 'text_delta', chunk));
  }

  addReasoning(chunk: string): void {
    this.#ensureThinkingBlock();
    this.#sink.writeContent(formatDeltaFrame(this.#blockIndex, 'thinking_delta', chunk));
  }

  endReasoning(value: string, redacted: boolean): void {
    const signature = writeSignature(value, this.#signer);
    if (redacted) {
      this.#openBlock({ type: 'redacted_thinking', data: signature });
    } else {
      this.#ensureThinkingBlock();
      const delta = { type: 'signature_delta', signature };
      this.#sink.writeContent(formatEventFrame('content_block_delta', { index: this.#blockIndex, delta }));
    }
    this.#closeBlock();
  }

  startToolCall(id: string, name: string, signature: string | undefined): void {
    this.#openBlock({ type: 'tool_use', id: writeToolUseId(id, signature, this.#signer), name, input: {} });
  }

  addToolArguments(chunk: string): void {
    this.#sink.writeContent(formatDeltaFrame(this.#blockIndex, 'input_json_delta', chunk));
  }

  keepAlive(): void {
    this.#sink.keepAlive(PING_FRAME);
  }

  end({ reason, stopSequence, usage, reasoningTokens }: FinishInfo): void {
    this.#closeBlock();
    const delta = { stop_reason: WIRE_STOP_REASONS[reason], stop_sequence: stopSequence ?? null };
    this.#sink.writeContent(formatEventFrame('message_delta', { delta, usage: writeUsage(usage, reasoningTokens) }));
    this.#sink.writeFinal(MESSAGE_STOP_FRAME);
  }

  #ensureThinkingBlock(): void {
    if (this.#openBlockType !== 'thinking') this.#openBlock({ type: 'thinking', thinking: '', signature: '' });
  }

  #openBlock(block: JsonObject): void {
    this.#closeBlock();
    this.#openBlockType = block.type;
    const index = ++this.#blockIndex;
    this.#sink.writeContent(formatEventFrame('content_block_start', { index, content_block: block }));
  }

  #closeBlock(): void {
    if (this.#openBlockType === undefined) return;
    this.#sink.writeContent(formatEventFrame('content_block_stop', { index: this.#blockIndex }));
    this.#openBlockType = undefined;
  }
}

/** Restricts the id to characters that Anthropic accepts, because a later request may pass through to it. */
function writeToolUseId(id: string, signature: string | undefined, signer: string): string {
  const sanitizedId = sanitizeId(id);
  return signature === undefined ? sanitizedId : encodeEnvelope(sanitizedId, { signer, signature, reasoning: [] });
}
