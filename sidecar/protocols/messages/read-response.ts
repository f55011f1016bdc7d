/** Reads a Messages response or stream. The passthrough exchange shares the validation and usage handling. */

import { asArray, asObject, asString, isObject, type JsonObject, tryParseJson } from '../../json/values.ts';
import type { FrameSink, StreamReader } from '../exchange.ts';
import { ProviderFailure } from '../failure.ts';
import { createSseReader } from '../sse.ts';
import { tryParseLossless } from '../translation/embedded-json.ts';
import type { ResponseEvents } from '../translation/response.ts';
import { parseEmbeddedError } from './errors.ts';
import { parseStopReason } from './stop-reasons.ts';
import { UsageAccumulator } from './usage.ts';

export type UsageListener = Pick<ResponseEvents, 'reportUsage'>;

/** Reports the usage of a parsed 2xx body, then throws a `ProviderFailure` unless the body is a message. */
export function validateMessage(parsed: unknown, listener: UsageListener): JsonObject {
  const message = asObject(parsed);
  const accumulator = new UsageAccumulator();
  accumulator.detectCodeExecution(message);
  const usage = accumulator.update(message.usage);
  if (usage) listener.reportUsage(usage, hasOutputCount(message), accumulator.reasoningTokens);
  if (message.error) throw parseEmbeddedError(message);
  if (!Array.isArray(message.content)) throw new ProviderFailure('unreadable', 'the body is not a message');
  return message;
}

/** Calls `onEvent` for every event except pings and errors. `data` is the JSON text of `event`. */
export function readMessageEvents(
  sink: Pick<FrameSink, 'keepAlive'>,
  listener: UsageListener,
  onEvent: (type: string, event: JsonObject, data: string) => void,
): StreamReader {
  const accumulator = new UsageAccumulator();
  let isStarted = false;
  let isStopped = false;
  return createSseReader(sink, {
    onEvent: (data, name) => {
      if (data === '' || name === 'ping') return sink.keepAlive('event: ping\ndata: {"type": "ping"}\n\n');
      const event = tryParseJson(data);
      if (name === 'error' || asObject(event).error)
        throw parseEmbeddedError(isObject(event) ? event : { error: data });
      const type = name ?? asObject(event).type;
      if (!isObject(event) || typeof type !== 'string' || !(isStarted || type === 'message_start')) {
        throw new ProviderFailure('unreadable', 'a frame is not a valid Messages event');
      }
      if (type === 'message_start' || type === 'message_delta') {
        isStarted = true;
        isStopped = type === 'message_delta';
        accumulator.detectCodeExecution(asObject(event.delta ?? event.message));
        const usage = accumulator.update(isStopped ? event.usage : asObject(event.message).usage);
        if (usage) listener.reportUsage(usage, hasOutputCount(event), accumulator.reasoningTokens);
      } else if (type === 'content_block_start' && accumulator.detectCodeExecution(asObject(event.content_block))) {
        // `container` appears only in the last events, which an interrupted stream never delivers.
        const usage = accumulator.update({});
        if (usage) listener.reportUsage(usage, false, accumulator.reasoningTokens);
      } else if (type === 'message_stop' && !isStopped) {
        throw new ProviderFailure('unreadable', 'the stream ended without a stop reason');
      }
      onEvent(type, event, data);
    },
    onNonSseLine: (line) => {
      const body = asObject(tryParseJson(line));
      if (body.error) throw parseEmbeddedError(body);
    },
  });
}

/** A report without `output_tokens` is not final, because the count from `message_start` is a placeholder. */
function hasOutputCount({ usage }: JsonObject): boolean {
  return typeof asObject(usage).output_tokens === 'number';
}

export function readResponseBody(body: Buffer, events: ResponseEvents): void {
  const message = validateMessage(tryParseLossless(body.toString()), events);
  events.start(asString(message.id), asString(message.model));
  for (const block of asArray(message.content)) readBlock(asObject(block), events);
  readStopReason(message, events);
}

export function readResponseStream(events: ResponseEvents): StreamReader {
  let isInToolUse = false;
  return readMessageEvents(events, events, (type, event) => {
    if (type === 'content_block_delta') {
      const delta = asObject(event.delta);
      if (delta.type === 'text_delta') events.addText(asString(delta.text));
      else if (delta.type === 'thinking_delta') events.addReasoning(asString(delta.thinking));
      else if (delta.type === 'signature_delta') events.endReasoning(asString(delta.signature));
      else if (isInToolUse) events.addToolArguments(asString(delta.partial_json));
    } else if (type === 'content_block_start') {
      const block = asObject(event.content_block);
      isInToolUse = block.type === 'tool_use';
      readBlock(block, events);
    } else if (type === 'message_start') {
      const { id, model } = asObject(event.message);
      events.start(asString(id), asString(model));
    } else if (type === 'message_delta') {
      readStopReason(asObject(event.delta), events);
    } else if (type === 'message_stop') {
      events.end();
    }
  });
}

/** Ignores the blocks of server-side tools, whose outcome is already in the text. */
function readBlock(block: JsonObject, events: ResponseEvents): void {
  if (block.type === 'text') {
    events.addText(asString(block.text));
  } else if (block.type === 'thinking') {
    events.addReasoning(asString(block.thinking));
    events.endReasoning(asString(block.signature));
  } else if (block.type === 'redacted_thinking') {
    events.endReasoning(asString(block.data), true);
  } else if (block.type === 'tool_use') {
    events.startToolCall(asString(block.id), asString(block.name));
    // In a stream, `input` starts empty and arrives in deltas.
    const input = JSON.stringify(asObject(block.input));
    if (input !== '{}') events.addToolArguments(input);
  }
}

function readStopReason({ stop_reason, stop_sequence }: JsonObject, events: ResponseEvents): void {
  events.setStopReason(parseStopReason(stop_reason), asString(stop_sequence) || undefined);
}
