/** Writes a translated response as a chat completion or as a stream of chunks. */

import type { JsonObject } from '../../json/values.ts';
import type { FrameSink } from '../exchange.ts';
import { PING_COMMENT } from '../openai/typed-events.ts';
import type { ReasoningPart } from '../translation/conversation.ts';
import type {
  FinishInfo,
  ModelResponse,
  ResponseEncoder,
  ResponseMetadata,
  StopReason,
} from '../translation/response.ts';
import { encodeEnvelope } from '../translation/signatures.ts';
import { writeUsage } from './usage.ts';

const FINISH_REASONS: Record<StopReason, string> = {
  end: 'stop',
  'stop-sequence': 'stop',
  length: 'length',
  'context-full': 'length',
  'tool-calls': 'tool_calls',
  filtered: 'content_filter',
};

/** Buffers signed reasoning and encodes it into the next tool call's id. The remainder goes in `reasoning_details`. */
class EnvelopeEncoder {
  readonly #signer: string;
  #pendingReasoning: ReasoningPart[] = [];

  constructor(signer: string) {
    this.#signer = signer;
  }

  addReasoning(part: ReasoningPart): void {
    if (part.signature) this.#pendingReasoning.push(part);
  }

  appendEnvelope(prefix: string, signature: string | undefined): string {
    const reasoning = this.#pendingReasoning;
    if (reasoning.length === 0 && signature === undefined) return prefix;
    this.#pendingReasoning = [];
    return encodeEnvelope(prefix, { signer: this.#signer, signature, reasoning });
  }

  flushReasoningDetails(): JsonObject[] | undefined {
    const data = this.appendEnvelope('', undefined);
    return data === '' ? undefined : [{ type: 'reasoning.encrypted', data }];
  }
}

export function writeResponseBody({ metadata, parts, finishInfo }: ModelResponse): JsonObject {
  const encoder = new EnvelopeEncoder(metadata.signer);
  const calls: JsonObject[] = [];
  let text = '';
  let reasoning = '';
  for (const part of parts) {
    if (part.type === 'text') {
      text += part.text;
    } else if (part.type === 'reasoning') {
      reasoning += part.text;
      encoder.addReasoning(part);
    } else {
      const id = encoder.appendEnvelope(part.id, part.signature);
      calls.push({ id, type: 'function', function: { name: part.name, arguments: part.arguments } });
    }
  }
  const message = {
    role: 'assistant',
    content: text === '' && calls.length > 0 ? null : text,
    refusal: null,
    reasoning_content: reasoning || undefined,
    reasoning_details: encoder.flushReasoningDetails(),
    tool_calls: calls.length > 0 ? calls : undefined,
  };
  return {
    id: metadata.id,
    object: 'chat.completion',
    created: getUnixSeconds(),
    model: metadata.model,
    choices: [{ index: 0, message, logprobs: null, finish_reason: FINISH_REASONS[finishInfo.reason] }],
    usage: writeUsage(finishInfo),
  };
}

export class ChatStreamWriter implements ResponseEncoder {
  readonly #sink: FrameSink;
  readonly #includesUsage: boolean;
  #encoder!: EnvelopeEncoder;
  /** The text that every frame starts with, up to the value of `choices`. */
  #framePrefix = '';
  #reasoning = '';
  #toolCallIndex = -1;

  constructor(sink: FrameSink, includesUsage: boolean) {
    this.#sink = sink;
    this.#includesUsage = includesUsage;
  }

  start({ id, model, signer }: ResponseMetadata): void {
    const commonJson = JSON.stringify({ id, object: 'chat.completion.chunk', created: getUnixSeconds(), model });
    this.#framePrefix = `data: ${commonJson.slice(0, -1)},"choices":`;
    this.#encoder = new EnvelopeEncoder(signer);
    this.#writeDelta('{"role":"assistant","content":""}');
  }

  addText(chunk: string): void {
    this.#writeDelta(`{"content":${JSON.stringify(chunk)}}`);
  }

  addReasoning(chunk: string): void {
    this.#reasoning += chunk;
    this.#writeDelta(`{"reasoning_content":${JSON.stringify(chunk)}}`);
  }

  endReasoning(signature: string, redacted: boolean): void {
    this.#encoder.addReasoning({ type: 'reasoning', text: this.#reasoning, signature, redacted });
    this.#reasoning = '';
  }

  startToolCall(id: string, name: string, signature: string | undefined): void {
    const index = ++this.#toolCallIndex;
    const wireId = this.#encoder.appendEnvelope(id, signature);
    const call = { index, id: wireId, type: 'function', function: { name, arguments: '' } };
    this.#writeDelta(JSON.stringify({ tool_calls: [call] }));
  }

  addToolArguments(chunk: string): void {
    const json = JSON.stringify(chunk);
    this.#writeDelta(`{"tool_calls":[{"index":${this.#toolCallIndex},"function":{"arguments":${json}}}]}`);
  }

  keepAlive(): void {
    this.#sink.keepAlive(PING_COMMENT);
  }

  end(finishInfo: FinishInfo): void {
    const delta = JSON.stringify({ reasoning_details: this.#encoder.flushReasoningDetails() });
    this.#writeDelta(delta, `"${FINISH_REASONS[finishInfo.reason]}"`);
    if (this.#includesUsage) {
      this.#sink.writeFrame(`${this.#framePrefix}[],"usage":${JSON.stringify(writeUsage(finishInfo))}}\n\n`);
    }
    this.#sink.writeFinal('data: [DONE]\n\n');
  }

  #writeDelta(deltaJson: string, reasonJson = 'null'): void {
    this.#sink.writeContent(
      `${this.#framePrefix}[{"index":0,"delta":${deltaJson},"finish_reason":${reasonJson}}]}\n\n`,
    );
  }
}

function getUnixSeconds(): number {
  return Math.floor(Date.now() / 1000);
}
