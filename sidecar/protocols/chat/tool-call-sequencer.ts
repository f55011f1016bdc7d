/** Chat Completions deltas may interleave parallel tool calls. This class emits the calls one after another. */

import { asObject, asString, isObject, type JsonObject, tryParseJson } from '../../json/values.ts';
import { ProviderFailure } from '../failure.ts';
import type { ResponseEvents } from '../translation/response.ts';

interface PendingCall {
  id: string;
  name: string;
  arguments: string;
  /** Gemini's compatible endpoint puts a thought signature in `extra_content`. */
  signature: string | undefined;
}

/** Bounds the memory for buffered tool calls. It is far above any model's maximum output. */
const MAX_CHARACTERS = 16 * 2 ** 20;

export class ToolCallSequencer {
  readonly #events: ResponseEvents;
  readonly #calls: PendingCall[] = [];
  readonly #callsByIndex = new Map<unknown, PendingCall>();
  /** The number of calls emitted so far. The last of them can still receive arguments. */
  #emittedCount = 0;
  /** Set when a call starts before the current one is complete. The remaining calls are buffered until `finish`. */
  #isInterleaved = false;
  #characterCount = 0;

  constructor(events: ResponseEvents) {
    this.#events = events;
  }

  add(delta: JsonObject): void {
    const { name, arguments: input } = asObject(delta.function);
    const id = asString(delta.id);
    const argumentsChunk = isObject(input) ? JSON.stringify(input) : asString(input);
    let call = this.#callsByIndex.get(delta.index);
    // Some servers give every call the same index, or none.
    if (!call || (name && call.name !== '' && (id === '' ? hasCompleteArguments(call) : id !== call.id))) {
      call = { id, name: '', arguments: '', signature: undefined };
      this.#calls.push(call);
      this.#callsByIndex.set(delta.index, call);
    }
    call.name ||= asString(name);
    call.arguments += argumentsChunk;
    if (delta.extra_content) call.signature = JSON.stringify(delta.extra_content);
    this.#characterCount += argumentsChunk.length + id.length + 1;
    if (this.#characterCount > MAX_CHARACTERS)
      throw new ProviderFailure('unreadable', `the tool calls exceed ${MAX_CHARACTERS} characters`);

    const currentCall = this.#calls[this.#emittedCount - 1];
    if (call === currentCall) {
      this.#events.addToolArguments(argumentsChunk);
    } else if (call === this.#calls[this.#emittedCount] && call.name !== '' && !this.#isInterleaved) {
      if (currentCall && !hasCompleteArguments(currentCall)) this.#isInterleaved = true;
      else this.#emitCall(call);
    }
  }

  finish(): void {
    for (const call of this.#calls.slice(this.#emittedCount)) if (call.name !== '') this.#emitCall(call);
  }

  #emitCall(call: PendingCall): void {
    this.#emittedCount++;
    this.#events.startToolCall(call.id, call.name, call.signature);
    this.#events.addToolArguments(call.arguments);
  }
}

function hasCompleteArguments(call: PendingCall): boolean {
  return call.arguments.trimEnd().endsWith('}') && isObject(tryParseJson(call.arguments));
}
