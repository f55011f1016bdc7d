/** Reads a Gemini response or stream. Each stream frame has the same schema as a complete response. */

import type { Usage } from '../../../pricing/usage.ts';
import { asArray, asCount, asObject, asString, isObject, type JsonObject } from '../../json/values.ts';
import type { StreamReader } from '../exchange.ts';
import { ProviderFailure } from '../failure.ts';
import { createSseReader } from '../sse.ts';
import { tryParseLossless } from '../translation/embedded-json.ts';
import type { ResponseEvents, StopReason } from '../translation/response.ts';
import { throwIfFailed } from './errors.ts';

const LENGTH_REASONS = /^(MAX_TOKENS|CONTINUATION)$/;
const FILTERED_REASONS =
  /SAFETY|RECITATION|PROHIBITED|^(BLOCKLIST|SPII|LANGUAGE|MODEL_ARMOR|ESCALATION|PUP_LIMITED_DISABLED)$/;
/** Without a tool call, these finish reasons are failures that would otherwise look like an empty response. */
const FAILED_TOOL_CALL_REASONS = /^(MALFORMED_|UNEXPECTED_TOOL_CALL|MISSING_THOUGHT_SIGNATURE)/;
const MAX_NON_SSE_CHARACTERS = 16_384;

export function readResponseBody(body: Buffer, events: ResponseEvents): void {
  const response = asObject(tryParseLossless(body.toString()));
  const reader = new CandidateReader(events);
  reader.read(response, true);
  if (!reader.isFinished && !isObject(asObject(asArray(response.candidates)[0]).content)) {
    throw new ProviderFailure('unreadable', 'the body has no candidate');
  }
}

export function readResponseStream(events: ResponseEvents): StreamReader {
  const reader = new CandidateReader(events);
  let nonSseText = '';
  return createSseReader(events, {
    onEvent: (data) => {
      const frame = tryParseLossless(data);
      if (!isObject(frame)) throw new ProviderFailure('unreadable', 'a frame is not a JSON object');
      reader.read(frame, false);
    },
    // An error arrives as multi-line JSON without SSE framing.
    onNonSseLine: (line) => {
      if (nonSseText.length > MAX_NON_SSE_CHARACTERS)
        throw new ProviderFailure('unreadable', 'the body is not an event stream');
      nonSseText += line;
      if (line.endsWith('}')) throwIfFailed(asObject(tryParseLossless(nonSseText)));
    },
    // There is no final frame, and usage can follow the finish reason.
    onEnd: () => {
      if (reader.isFinished) events.end();
    },
  });
}

class CandidateReader {
  isFinished = false;
  readonly #events: ResponseEvents;
  #isInReasoning = false;
  #hasToolCall = false;

  constructor(events: ResponseEvents) {
    this.#events = events;
  }

  read(response: JsonObject, isCompleteResponse: boolean): void {
    const events = this.#events;
    const { content, finishReason, finishMessage } = asObject(asArray(response.candidates)[0]);
    events.start(asString(response.responseId), asString(response.modelVersion));
    for (const part of asArray(asObject(content).parts)) this.#readPart(asObject(part));

    // A blocked prompt is not treated as a failure, because a fallback would bypass the content filter.
    const isBlocked = Boolean(asObject(response.promptFeedback).blockReason);
    const reason = asString(finishReason);
    if (isBlocked || reason !== '') {
      this.isFinished = true;
      events.setStopReason(isBlocked ? 'filtered' : parseStopReason(reason));
    }
    const usage = readUsage(response.usageMetadata);
    const reasoningTokens = asCount(asObject(response.usageMetadata).thoughtsTokenCount);
    if (usage) events.reportUsage(usage, isCompleteResponse || this.isFinished, reasoningTokens);
    throwIfFailed(response);
    if (FAILED_TOOL_CALL_REASONS.test(reason) && !this.#hasToolCall) {
      throw new ProviderFailure('failed', `the model ended with ${reason}. ${asString(finishMessage)}`.trim());
    }
  }

  #readPart({ text, thought, thoughtSignature, functionCall }: JsonObject): void {
    const events = this.#events;
    const signature = asString(thoughtSignature);
    if (isObject(functionCall)) {
      this.#hasToolCall = true;
      events.startToolCall(asString(functionCall.id), asString(functionCall.name), signature);
      events.addToolArguments(JSON.stringify(asObject(functionCall.args)));
    } else if (thought === true) {
      events.addReasoning(asString(text));
      events.endReasoning(signature);
    } else {
      // Later requests need only the signatures of tool calls. A text part's is kept if reasoning precedes it.
      if (this.#isInReasoning) events.endReasoning(signature);
      events.addText(asString(text));
    }
    this.#isInReasoning = thought === true && signature === '';
  }
}

function parseStopReason(finishReason: string): StopReason {
  if (LENGTH_REASONS.test(finishReason)) return 'length';
  return FILTERED_REASONS.test(finishReason) ? 'filtered' : 'end';
}

/** Reads `usageMetadata`. Returns undefined if it has no counts, which Vertex sometimes sends. */
function readUsage(metadata: unknown): Usage | undefined {
  const report = asObject(metadata);
  const promptTokens = asCount(report.promptTokenCount);
  if (promptTokens === 0) return undefined;
  const cacheRead = Math.min(promptTokens, asCount(report.cachedContentTokenCount));
  const countUncachedTokens = (modality: string): number =>
    Math.max(0, countTokens(report.promptTokensDetails, modality) - countTokens(report.cacheTokensDetails, modality));
  return {
    input: promptTokens - cacheRead + asCount(report.toolUsePromptTokenCount),
    cacheRead,
    cacheWrite: 0,
    output: asCount(report.candidatesTokenCount) + asCount(report.thoughtsTokenCount),
    inputAudio: countUncachedTokens('AUDIO'),
    inputImage: countUncachedTokens('IMAGE'),
    outputAudio: countTokens(report.candidatesTokensDetails, 'AUDIO'),
    outputImage: countTokens(report.candidatesTokensDetails, 'IMAGE'),
  };
}

function countTokens(details: unknown, modality: string): number {
  return asCount(asObject(asArray(details).find((detail) => asObject(detail).modality === modality)).tokenCount);
}
