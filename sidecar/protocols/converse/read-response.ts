/** Reads a Converse response or stream, and emits format-independent response events. */

import { asArray, asCount, asObject, asString, isObject, type JsonObject } from '../../json/values.ts';
import type { StreamReader } from '../exchange.ts';
import { ProviderFailure } from '../failure.ts';
import { tryParseLossless } from '../translation/embedded-json.ts';
import type { ResponseEvents, StopReason } from '../translation/response.ts';
import { readEventStream } from './event-stream.ts';

const STOP_REASONS = new Map<unknown, StopReason>([
  ['stop_sequence', 'stop-sequence'],
  ['max_tokens', 'length'],
  ['model_context_window_exceeded', 'context-full'],
  ['content_filtered', 'filtered'],
  ['guardrail_intervened', 'filtered'],
  ['refusal', 'filtered'],
]);

export function readResponseBody(body: Buffer, events: ResponseEvents): void {
  const response = asObject(tryParseLossless(body.toString()));
  reportUsage(response, events);
  const { content } = asObject(asObject(response.output).message);
  if (!Array.isArray(content)) {
    if (typeof response.message === 'string') throw new ProviderFailure('failed', response.message);
    throw new ProviderFailure('unreadable', 'the body has no output.message');
  }
  for (const item of content) {
    const { text, citationsContent, reasoningContent, toolUse } = asObject(item);
    events.addText(asString(text));
    for (const citedPart of asArray(asObject(citationsContent).content))
      events.addText(asString(asObject(citedPart).text));
    const { reasoningText, redactedContent } = asObject(reasoningContent);
    readReasoning({ ...asObject(reasoningText), redactedContent }, events);
    if (isObject(toolUse)) startToolCall(toolUse, events)(JSON.stringify(toolUse.input ?? {}));
  }
  readStopReason(response.stopReason, events);
}

export function readResponseStream(events: ResponseEvents): StreamReader {
  let toolCall: { index: unknown; appendInput(json: string): void } | undefined;
  let stopEvent: JsonObject | undefined;
  return readEventStream((type, event) => {
    const { toolUse, text, reasoningContent } = asObject(event.delta ?? event.start);
    if (type === 'contentBlockStart' && isObject(toolUse)) {
      toolCall = { index: event.contentBlockIndex, appendInput: startToolCall(toolUse, events) };
    } else if (type === 'contentBlockDelta' && isObject(toolUse)) {
      if (!toolCall || toolCall.index !== event.contentBlockIndex) {
        throw new ProviderFailure('unreadable', 'the stream has tool arguments outside their tool call');
      }
      toolCall.appendInput(asString(toolUse.input));
    } else if (type === 'contentBlockDelta') {
      events.addText(asString(text));
      readReasoning(asObject(reasoningContent), events);
    } else if (type === 'messageStop') {
      stopEvent = event;
    } else if (type === 'metadata') {
      reportUsage(event, events);
      if (!stopEvent) return;
      // `metadata` is the last event. The stop reason is handled here so that usage is recorded before a failure.
      readStopReason(stopEvent.stopReason, events);
      events.end();
    }
  });
}

/** Returns a consumer for the call's input JSON. Server-side tool calls are not emitted, since Bedrock runs them. */
function startToolCall({ toolUseId, name, type }: JsonObject, events: ResponseEvents): (json: string) => void {
  if (type === 'server_tool_use') return () => {};
  events.startToolCall(asString(toolUseId), asString(name));
  return (json) => events.addToolArguments(json);
}

function readReasoning({ text, signature, redactedContent }: JsonObject, events: ResponseEvents): void {
  events.addReasoning(asString(text));
  events.endReasoning(asString(signature));
  // Converse base64-encodes the value that the model's native API returns as text.
  if (redactedContent) events.endReasoning(Buffer.from(asString(redactedContent), 'base64').toString('latin1'), true);
}

function readStopReason(reason: unknown, events: ResponseEvents): void {
  if (asString(reason).startsWith('malformed_')) throw new ProviderFailure('failed', `the model ended with ${reason}`);
  events.setStopReason(STOP_REASONS.get(reason) ?? 'end');
}

/** Converse's token counts are disjoint, like those of `Usage`, so they map directly. */
function reportUsage(body: JsonObject, events: ResponseEvents): void {
  const report = asObject(body.usage);
  if (typeof report.inputTokens !== 'number') return;
  const oneHourDetail = asArray(report.cacheDetails).find((detail) => asObject(detail).ttl === '1h');
  const usage = {
    input: asCount(report.inputTokens),
    cacheRead: asCount(report.cacheReadInputTokens),
    cacheWrite: asCount(report.cacheWriteInputTokens),
    cacheWrite1h: asCount(asObject(oneHourDetail).inputTokens),
    output: asCount(report.outputTokens),
  };
  events.reportUsage(usage, true);
}
