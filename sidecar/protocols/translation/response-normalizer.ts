/** Meters a provider codec's events and normalizes them for the client's `ResponseEncoder`. */

import { randomUUID } from 'node:crypto';
import type { Usage } from '../../../pricing/usage.ts';
import { ProviderFailure } from '../failure.ts';
import type { UsageMeter } from '../meter.ts';
import type { UsageEstimate } from '../usage-estimate.ts';
import type { ResponseEncoder, ResponseEvents, ResponseMetadata, StopReason } from './response.ts';
import { OUTPUT_TOOL_NAME } from './response.ts';

interface ResponseContext {
  model: string;
  signer: string;
  stream: boolean;
  estimate: UsageEstimate;
}

export class ResponseNormalizer implements ResponseEvents {
  readonly #encoder: ResponseEncoder;
  readonly #meter: UsageMeter;
  readonly #context: ResponseContext;
  readonly #metadata: ResponseMetadata;
  #state: 'initial' | 'idle' | 'reasoning' | 'tool-call' | 'arguments' | 'output-tool' | 'ended' = 'initial';
  /** Only the first call to the output tool is returned to the client. */
  #outputToolCallCount = 0;
  #isOutputEmpty = true;
  #toolCallIds: Set<string> | undefined;
  #stopReason: StopReason = 'end';
  #stopSequence: string | undefined;
  #reasoningTokens: number | undefined;

  constructor(encoder: ResponseEncoder, meter: UsageMeter, context: ResponseContext) {
    this.#encoder = encoder;
    this.#meter = meter;
    this.#context = context;
    this.#metadata = { id: '', model: '', signer: context.signer, usage: undefined };
  }

  start(id: string, model: string): void {
    this.#metadata.id ||= id;
    this.#metadata.model ||= model;
  }

  addText(chunk: string): void {
    if (chunk === '' || !this.#enterState('idle')) return;
    this.#observeOutput(chunk);
    this.#encoder.addText(chunk);
  }

  addReasoning(chunk: string): void {
    if (chunk === '' || (this.#state !== 'reasoning' && !this.#enterState('reasoning'))) return;
    this.#observeOutput(chunk);
    this.#encoder.addReasoning(chunk);
  }

  endReasoning(signature: string, redacted = false): void {
    if (signature === '') return;
    if (this.#state === 'reasoning' && !redacted) this.#state = 'idle';
    if (this.#enterState('idle')) this.#encoder.endReasoning(signature, redacted);
  }

  startToolCall(id: string, name: string, signature?: string): void {
    const isOutputTool = name === OUTPUT_TOOL_NAME;
    if (!this.#enterState(isOutputTool ? 'output-tool' : 'tool-call')) return;
    if (isOutputTool) {
      this.#outputToolCallCount++;
      return;
    }
    this.#toolCallIds ??= new Set();
    const uniqueId = id === '' || this.#toolCallIds.has(id) ? `call_${generateId()}` : id;
    this.#toolCallIds.add(uniqueId);
    this.#observeOutput(name);
    this.#encoder.startToolCall(uniqueId, name, signature || undefined);
  }

  addToolArguments(chunk: string): void {
    if (chunk === '' || this.#state === 'ended') return;
    const isOutputTool = this.#state === 'output-tool';
    if (!isOutputTool && this.#state !== 'tool-call' && this.#state !== 'arguments') {
      throw new ProviderFailure('unreadable', 'the response has arguments outside a tool call');
    }
    this.#observeOutput(chunk);
    if (isOutputTool) {
      this.#isOutputEmpty = false;
      if (this.#outputToolCallCount === 1) this.#encoder.addText(chunk);
    } else {
      this.#state = 'arguments';
      this.#encoder.addToolArguments(chunk);
    }
  }

  reportUsage(usage: Usage, isFinal: boolean, reasoningTokens?: number): void {
    this.#metadata.usage = usage;
    this.#reasoningTokens = reasoningTokens;
    this.#meter.reportUsage(usage, isFinal);
  }

  setStopReason(reason: StopReason, sequence?: string): void {
    this.#stopReason = reason;
    this.#stopSequence = sequence;
  }

  keepAlive(): void {
    this.#encoder.keepAlive();
  }

  end(): void {
    if (!this.#enterState('ended')) return;
    // Clients execute tools based on the stop reason, which some providers misreport, so derive it from the content.
    const isComplete = this.#stopReason === 'end' || this.#stopReason === 'tool-calls';
    const reasonIfComplete = this.#toolCallIds ? 'tool-calls' : 'end';
    this.#encoder.end({
      reason: isComplete ? reasonIfComplete : this.#stopReason,
      stopSequence: this.#stopSequence,
      usage: this.#meter.getUsage(this.#context.estimate, Number.POSITIVE_INFINITY),
      reasoningTokens: this.#reasoningTokens,
    });
  }

  /** Closes the open block and enters `state`. Returns false if the response has already ended. */
  #enterState(state: 'idle' | 'reasoning' | 'tool-call' | 'output-tool' | 'ended'): boolean {
    if (this.#state === 'ended') return false;
    if (this.#state === 'initial') {
      this.start(this.#metadata.id || generateId(), this.#context.model);
      this.#encoder.start(this.#metadata);
    } else if (this.#state === 'reasoning') {
      this.#encoder.endReasoning('', false);
    } else if (this.#state === 'tool-call') {
      this.#encoder.addToolArguments('{}');
    } else if (this.#state === 'output-tool' && this.#isOutputEmpty) {
      this.#isOutputEmpty = false;
      this.#encoder.addText('{}');
    }
    this.#state = state;
    return true;
  }

  /** A non-streamed response's final usage covers all its content, even content that is parsed after the usage. */
  #observeOutput(chunk: string): void {
    if (this.#context.stream || !this.#meter.isExact) this.#meter.observeOutput(chunk);
  }
}

function generateId(): string {
  return randomUUID().replaceAll('-', '');
}
