/** Forwards a Chat Completions request to a server with the same API, and meters the unmodified response. */

import type { IncomingHttpHeaders } from 'node:http';
import { asArray, asObject, asString, EMPTY_ARRAY, type JsonObject, tryParseJson } from '../../json/values.ts';
import type {
  BufferedResponse,
  Exchange,
  FrameSink,
  StreamReader,
  UpstreamRequest,
  UpstreamTarget,
} from '../exchange.ts';
import { ProviderFailure } from '../failure.ts';
import type { UsageMeter } from '../meter.ts';
import { parseFrameData } from '../openai/errors.ts';
import { buildPassthroughRequest } from '../openai/passthrough.ts';
import type { OpenAiServer } from '../openai/server.ts';
import { PING_COMMENT } from '../openai/typed-events.ts';
import { buildTargetEdits } from '../passthrough.ts';
import type { ParsedRequest } from '../request.ts';
import { createSseReader, formatSseFrame } from '../sse.ts';
import { throwIfErrorLine, throwIfFailed } from './read-response.ts';
import { addToolCallIdEdits } from './tool-call-ids.ts';
import { isUsageRequested, readUsage } from './usage.ts';

export class ChatPassthroughExchange implements Exchange {
  readonly droppedParameters: readonly string[] = EMPTY_ARRAY;
  readonly #server: OpenAiServer;
  readonly #request: ParsedRequest;
  readonly #target: UpstreamTarget;

  constructor(server: OpenAiServer, request: ParsedRequest, target: UpstreamTarget) {
    this.#server = server;
    this.#request = request;
    this.#target = target;
  }

  buildRequest(): UpstreamRequest {
    const { body, stream } = this.#request;
    const { model, outputCap } = this.#target;
    const edits = buildTargetEdits(this.#request, this.#target);
    addToolCallIdEdits(asArray(body.value.messages), model, edits);
    if (outputCap !== undefined) edits.set(this.#server.getOutputCapField(model), String(outputCap));
    else if (body.value.max_tokens == null && this.#server.requiresMaxTokens) {
      // The hold assumes the client's cap, and this server does not read `max_completion_tokens`.
      const { outputCap: clientCap } = this.#request.estimate;
      if (clientCap !== undefined) edits.set('max_completion_tokens', null).set('max_tokens', String(clientCap));
    }
    if (stream && !isUsageRequested(body.value) && !this.#server.alwaysReportsUsage) {
      edits.set('stream_options', JSON.stringify({ ...asObject(body.value.stream_options), include_usage: true }));
    }
    return buildPassthroughRequest(this.#server, this.#request, this.#target, edits);
  }

  parseResponse(body: Buffer, _headers: IncomingHttpHeaders, meter: UsageMeter): BufferedResponse {
    const completion = asObject(tryParseJson(body.toString()));
    const hasUsage = this.#reportUsage(completion, meter, true);
    throwIfFailed(completion);
    const choices = asArray(completion.choices);
    if (choices.length === 0) throw new ProviderFailure('unreadable', 'the body is not a chat completion');
    if (!hasUsage) for (const choice of choices) meterOutput(asObject(asObject(choice).message), meter);
    return { contentType: 'application/json', body };
  }

  createStreamReader(sink: FrameSink, meter: UsageMeter): StreamReader {
    const includesUsage = isUsageRequested(this.#request.body.value);
    let hasSeenChoice = false;
    let isFinished = false;
    return createSseReader(sink, {
      onEvent: (data, name) => {
        if (data.startsWith('[DONE]')) {
          if (!hasSeenChoice) throw new ProviderFailure('unreadable', 'the stream has no choices');
          return sink.writeFinal(formatSseFrame(data));
        }
        if (data === '' || name === 'ping') return sink.keepAlive(PING_COMMENT);
        const chunk = parseFrameData(data, name);
        const choices = asArray(chunk.choices);
        let hasContent = false;
        for (const choice of choices) {
          const { delta, finish_reason } = asObject(choice);
          if (finish_reason) isFinished = true;
          if (meterOutput(asObject(delta), meter) || finish_reason) hasContent = true;
          hasSeenChoice = true;
        }
        // Some servers report a running total on every frame, and some never send a `finish_reason`.
        const hasUsage = this.#reportUsage(chunk, meter, isFinished || (hasSeenChoice && choices.length === 0));
        throwIfFailed(chunk, name);
        if (hasContent) sink.writeContent(formatSseFrame(data, name));
        else if (includesUsage || choices.length > 0 || !(hasUsage || chunk.usage))
          sink.writeFrame(formatSseFrame(data, name));
      },
      onNonSseLine: throwIfErrorLine,
    });
  }

  #reportUsage(body: JsonObject, meter: UsageMeter, isFinal: boolean): boolean {
    const usage = readUsage(body);
    if (!usage) return false;
    // Search models run one search per request, which their usage report omits.
    if (this.#request.estimate.searches) usage.searches = this.#request.estimate.searches;
    meter.reportUsage(usage, isFinal);
    return true;
  }
}

/** Meters the generated text of a message or delta. Returns whether it has any output. */
function meterOutput(delta: JsonObject, meter: UsageMeter): boolean {
  const { content, tool_calls, function_call } = delta;
  let text = asString(content) + asString(delta.refusal) + asString(delta.reasoning ?? delta.reasoning_content);
  for (const call of asArray(tool_calls)) text += getToolCallText(asObject(call).function);
  if (function_call) text += getToolCallText(function_call);
  if (asArray(content).length > 0) text += JSON.stringify(content);
  if (text !== '') meter.observeOutput(text);
  return text !== '' || asArray(tool_calls).length > 0 || Boolean(delta.audio ?? delta.images);
}

function getToolCallText(call: unknown): string {
  return asString(asObject(call).name) + asString(asObject(call).arguments);
}
