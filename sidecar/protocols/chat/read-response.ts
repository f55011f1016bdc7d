/** Reads a Chat Completions response or stream, and emits format-independent response events. */

import { asArray, asCount, asObject, asString, isObject, type JsonObject, tryParseJson } from '../../json/values.ts';
import type { StreamReader } from '../exchange.ts';
import { ProviderFailure } from '../failure.ts';
import { hasError, parseEmbeddedError, parseFrameData } from '../openai/errors.ts';
import { createSseReader } from '../sse.ts';
import type { ResponseEvents, StopReason } from '../translation/response.ts';
import { ToolCallSequencer } from './tool-call-sequencer.ts';
import { readUsage } from './usage.ts';

const STOP_REASONS = new Map<unknown, StopReason>([
  ['length', 'length'],
  ['model_length', 'context-full'],
  ['content_filter', 'filtered'],
]);

export function readResponseBody(body: Buffer, events: ResponseEvents): void {
  const completion = asObject(tryParseJson(body.toString()));
  reportUsage(completion, events, true);
  throwIfFailed(completion);
  const choice = asObject(asArray(completion.choices)[0]);
  if (!isObject(choice.message)) throw new ProviderFailure('unreadable', 'the body is not a chat completion');
  events.start(asString(completion.id), asString(completion.model));
  const reader = new ChoiceReader(events, false);
  reader.read(choice.message, choice.finish_reason);
  reader.finish();
}

export function readResponseStream(events: ResponseEvents): StreamReader {
  const reader = new ChoiceReader(events, true);
  let hasSeenChoice = false;
  let finalUsageChunk: JsonObject | undefined;
  return createSseReader(events, {
    onEvent: (data, name) => {
      if (data.startsWith('[DONE]')) {
        if (!hasSeenChoice) throw new ProviderFailure('unreadable', 'the stream has no choices');
        reader.finish();
        // The final usage report covers the buffered tool calls that `finish` has just emitted, so it is repeated.
        if (finalUsageChunk) reportUsage(finalUsageChunk, events, true);
        return events.end();
      }
      if (data === '' || name === 'ping') return events.keepAlive();
      const chunk = parseFrameData(data, name);
      const choice = asArray(chunk.choices)[0];
      if (isObject(choice)) {
        if (!hasSeenChoice) events.start(asString(chunk.id), asString(chunk.model));
        hasSeenChoice = true;
        if (reader.read(asObject(choice.delta), choice.finish_reason)) finalUsageChunk = undefined;
      }
      // Some servers report a running total on every frame.
      if (reportUsage(chunk, events, reader.isStopped) && reader.isStopped) finalUsageChunk = chunk;
      throwIfFailed(chunk, name);
    },
    onNonSseLine: throwIfErrorLine,
  });
}

function reportUsage(body: JsonObject, events: ResponseEvents, isFinal: boolean): boolean {
  const usage = readUsage(body);
  if (!usage) return false;
  const reasoningTokens = asCount(asObject(asObject(body.usage).completion_tokens_details).reasoning_tokens);
  events.reportUsage(usage, isFinal, Math.min(reasoningTokens, usage.output));
  return true;
}

/**
 * Reads a choice's `message` or `delta`, which have the same fields. Servers expect reasoning back in the form that
 * they sent, so the emitted signature is JSON that records that form: the `field` name, or OpenRouter's `details`.
 */
class ChoiceReader {
  isStopped = false;
  readonly #events: ResponseEvents;
  readonly #isStreaming: boolean;
  #toolCalls: ToolCallSequencer | undefined;
  #reasoningField: string | undefined;
  #reasoningDetails: JsonObject[] | undefined;
  #hasRefusal = false;
  /** Text that arrived after the first tool call started. `finish` emits it. */
  #deferredText = '';

  constructor(events: ResponseEvents, isStreaming: boolean) {
    this.#events = events;
    this.#isStreaming = isStreaming;
  }

  /** Returns whether `delta` has any `content`. */
  read(delta: JsonObject, finishReason: unknown): boolean {
    const { content, reasoning, reasoning_content, refusal } = delta;
    if (reasoning_content) this.#emitReasoning(asString(reasoning_content), 'reasoning_content');
    else if (reasoning) this.#emitReasoning(asString(reasoning), 'reasoning');
    for (const detail of asArray(delta.reasoning_details)) this.#addReasoningDetail(asObject(detail));

    if (typeof content === 'string') this.#emitText(content);
    for (const item of asArray(content)) {
      const part = asObject(item);
      for (const thought of asArray(part.thinking)) this.#emitReasoning(asString(asObject(thought).text), undefined);
      this.#emitText(asString(part.text));
    }
    if (refusal) {
      this.#hasRefusal = true;
      this.#emitText(asString(refusal));
    }
    for (const [index, call] of asArray(delta.tool_calls).entries()) {
      if (!this.#toolCalls) this.#endReasoning();
      this.#toolCalls ??= new ToolCallSequencer(this.#events);
      this.#toolCalls.add(this.#isStreaming ? asObject(call) : { ...asObject(call), index });
    }
    if (finishReason) {
      this.isStopped = true;
      this.#events.setStopReason(this.#hasRefusal ? 'filtered' : (STOP_REASONS.get(finishReason) ?? 'end'));
    }
    return Boolean(content);
  }

  finish(): void {
    this.#toolCalls?.finish();
    this.#endReasoning();
    if (this.#deferredText.trim() !== '') this.#events.addText(this.#deferredText);
  }

  #emitText(text: string): void {
    if (text === '') return;
    if (this.#toolCalls) {
      this.#deferredText += text;
    } else {
      this.#endReasoning();
      this.#events.addText(text);
    }
  }

  #emitReasoning(text: string, field: string | undefined): void {
    if (this.#toolCalls) return;
    this.#reasoningField = field;
    this.#events.addReasoning(text);
  }

  /** Merges streamed `reasoning_details`: the text of each arrives in chunks, followed by its signature. */
  #addReasoningDetail(detail: JsonObject): void {
    this.#reasoningDetails ??= [];
    const lastDetail = this.#reasoningDetails.at(-1);
    const textField = detail.type === 'reasoning.summary' ? 'summary' : 'text';
    const isContinuation = this.#isStreaming && lastDetail?.type === detail.type && lastDetail?.index === detail.index;
    if (lastDetail && isContinuation && detail.data === undefined) {
      lastDetail[textField] = asString(lastDetail[textField]) + asString(detail[textField]);
      lastDetail.signature ||= detail.signature;
    } else {
      this.#reasoningDetails.push({ ...detail });
    }
  }

  #endReasoning(): void {
    if (this.#reasoningField === undefined && this.#reasoningDetails === undefined) return;
    this.#events.endReasoning(JSON.stringify({ field: this.#reasoningField, details: this.#reasoningDetails }));
    this.#reasoningField = undefined;
    this.#reasoningDetails = undefined;
  }
}

/** Older llama.cpp sends an `error:` SSE field, and some proxies write a bare JSON error into the stream. */
export function throwIfErrorLine(line: string): void {
  const body = asObject(tryParseJson(line.replace(/^error:/, '')));
  if (line.startsWith('error:') || hasError(body)) throw parseEmbeddedError(body);
}

/** Throws an error that arrived with status 200. OpenRouter reports it inside the choice that failed. */
export function throwIfFailed(body: JsonObject, eventName?: string): void {
  if (eventName === 'error' || hasError(body)) throw parseEmbeddedError(body);
  for (const item of asArray(body.choices)) {
    const choice = asObject(item);
    if (choice.error || choice.finish_reason === 'error') throw parseEmbeddedError(choice);
  }
}
