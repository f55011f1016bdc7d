/** The provider-neutral form of a model's response, both as incremental events and as a complete value. */

import type { Usage } from '../../../pricing/usage.ts';
import type { ReasoningPart, Signed } from './conversation.ts';

/** The tool that emulates structured output. Its arguments are returned to the client as the response text. */
export const OUTPUT_TOOL_NAME = 'give_final_answer_as_json';

export type StopReason = 'end' | 'stop-sequence' | 'length' | 'context-full' | 'tool-calls' | 'filtered';

/** The events that a provider codec emits for streamed and non-streamed responses. Empty chunks are ignored. */
export interface ResponseEvents {
  /** Reports the provider's response id and model name. Optional; the first non-empty values are used. */
  start(id: string, model: string): void;
  addText(chunk: string): void;
  addReasoning(chunk: string): void;
  /** Ends a reasoning block, which may have no text. The client returns `signature` in its next request. */
  endReasoning(signature: string, redacted?: boolean): void;
  /** An empty or duplicate `id` is replaced with a generated one. */
  startToolCall(id: string, name: string, signature?: string): void;
  /** Appends JSON text to the arguments of the latest tool call. They default to `{}`. */
  addToolArguments(chunk: string): void;
  /** `usage` is cumulative. In a stream, report it after the content that it covers. */
  reportUsage(usage: Usage, isFinal: boolean, reasoningTokens?: number): void;
  /** The reason `end` becomes `tool-calls` if the response has a tool call. */
  setStopReason(reason: StopReason, sequence?: string): void;
  keepAlive(): void;
  /** Marks the stream as complete, including its usage. A stream that closes without this event has failed. */
  end(): void;
}

export interface ResponseMetadata {
  id: string;
  model: string;
  /** The signer of the signatures in the content. */
  signer: string;
  /** The usage reported before the first content, if any. */
  usage: Usage | undefined;
}

export interface FinishInfo {
  reason: StopReason;
  stopSequence: string | undefined;
  usage: Usage;
  reasoningTokens: number | undefined;
}

/** Receives normalized events for a client codec: exactly one `start`, no empty chunks, and exactly one `end`. */
export interface ResponseEncoder
  extends Pick<ResponseEvents, 'addText' | 'addReasoning' | 'addToolArguments' | 'keepAlive'> {
  start(metadata: ResponseMetadata): void;
  /** Called at the end of every reasoning block. `signature` is empty if the provider sent none. */
  endReasoning(signature: string, redacted: boolean): void;
  startToolCall(id: string, name: string, signature: string | undefined): void;
  end(finishInfo: FinishInfo): void;
}

interface ResponseToolCall extends Signed {
  type: 'tool-call';
  id: string;
  name: string;
  /** JSON text, which may be truncated if the model reached the output cap. */
  arguments: string;
}

/** A complete response, accumulated from events. */
export class ModelResponse implements ResponseEncoder {
  metadata!: ResponseMetadata;
  readonly parts: ({ type: 'text'; text: string } | ReasoningPart | ResponseToolCall)[] = [];
  finishInfo!: FinishInfo;
  #reasoning = '';

  start(metadata: ResponseMetadata): void {
    this.metadata = metadata;
  }

  addText(chunk: string): void {
    const lastPart = this.parts.at(-1);
    if (lastPart?.type === 'text') lastPart.text += chunk;
    else this.parts.push({ type: 'text', text: chunk });
  }

  addReasoning(chunk: string): void {
    this.#reasoning += chunk;
  }

  endReasoning(signature: string, redacted: boolean): void {
    this.parts.push({ type: 'reasoning', text: this.#reasoning, signature, signer: this.metadata.signer, redacted });
    this.#reasoning = '';
  }

  startToolCall(id: string, name: string, signature: string | undefined): void {
    this.parts.push({ type: 'tool-call', id, name, arguments: '', signature, signer: this.metadata.signer });
  }

  addToolArguments(chunk: string): void {
    (this.parts.at(-1) as ResponseToolCall).arguments += chunk;
  }

  keepAlive(): void {}

  end(finishInfo: FinishInfo): void {
    this.finishInfo = finishInfo;
  }
}
