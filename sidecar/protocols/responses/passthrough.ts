/** Passes Responses API requests and responses through to and from an OpenAI-compatible server. */

import type { ErrorFields } from '../../../core/errors.ts';
import { asArray, asObject, asString, type JsonObject, tryParseJson } from '../../json/values.ts';
import type { BufferedResponse, FrameSink, StreamReader, UpstreamRequest, UpstreamTarget } from '../exchange.ts';
import { ProviderFailure } from '../failure.ts';
import type { UsageMeter } from '../meter.ts';
import { hasError, parseEmbeddedError } from '../openai/errors.ts';
import { buildPassthroughRequest, type PassthroughApi } from '../openai/passthrough.ts';
import type { OpenAiServer } from '../openai/server.ts';
import { readTypedEvents } from '../openai/typed-events.ts';
import { buildTargetEdits } from '../passthrough.ts';
import type { ParsedRequest } from '../request.ts';
import { formatSseFrame } from '../sse.ts';
import { ResponseUsageTracker } from './usage.ts';

/** Codex uses these headers to select API features and to keep a session's prompt cache warm. */
const FORWARDED_HEADER =
  /^(x-codex-|x-openai-internal-codex-|(x-openai-subagent|openai-beta|originator|(session|thread)[-_]id)$)/;
/** Events that announce output but contain none, so fallback remains possible. */
const PRE_CONTENT_EVENT =
  /^response\.(created|queued|in_progress|(output_item|content_part|reasoning_summary_part)\.added)$/;
const FINAL_EVENT = /^response\.(completed|incomplete)$/;
const UNFINISHED_STATUSES = new Set<unknown>(['queued', 'in_progress', 'cancelled']);

export const RESPONSES_API: PassthroughApi = {
  isRouteOptional: true,
  buildRequest,
  parseResponse,
  createStreamReader,
};

function buildRequest(server: OpenAiServer, request: ParsedRequest, target: UpstreamTarget): UpstreamRequest {
  const edits = buildTargetEdits(request, target);
  if (target.outputCap !== undefined) edits.set('max_output_tokens', String(target.outputCap));
  const upstreamRequest = buildPassthroughRequest(server, request, target, edits);
  for (const name in request.headers) {
    if (FORWARDED_HEADER.test(name)) upstreamRequest.headers.push(name, String(request.headers[name]));
  }
  return upstreamRequest;
}

function parseResponse(request: ParsedRequest, body: Buffer, meter: UsageMeter): BufferedResponse {
  const response = asObject(tryParseJson(body.toString()));
  new ResponseUsageTracker(request, meter).recordResponse(response);
  throwIfFailed(response);
  if (!Array.isArray(response.output) || UNFINISHED_STATUSES.has(response.status)) {
    throw new ProviderFailure('unreadable', 'the response is unfinished or has no output array');
  }
  return { contentType: 'application/json', body };
}

function createStreamReader(request: ParsedRequest, sink: FrameSink, meter: UsageMeter): StreamReader {
  const tracker = new ResponseUsageTracker(request, meter);
  let nextSequence = 0;
  let responseMetadata: JsonObject = {};
  sink.formatErrorFrames = (error) => formatErrorFrames(error, nextSequence, responseMetadata);
  return readTypedEvents(sink, (event, type, frame) => {
    const response = asObject(event.response);
    if (type === 'response.failed' || FINAL_EVENT.test(type)) {
      tracker.recordResponse(response);
      if (type === 'response.failed') throw parseEmbeddedError(response);
      throwIfFailed(response);
      if (response !== event.response) throw new ProviderFailure('unreadable', 'the final frame has no response');
      return sink.writeFinal(frame);
    }
    // The provider's failure frame is not forwarded, so the sidecar's error frames reuse its sequence number.
    nextSequence = (typeof event.sequence_number === 'number' ? event.sequence_number : nextSequence) + 1;
    if (type === 'keepalive') return sink.keepAlive(frame);
    if (type === 'response.created')
      responseMetadata = { id: response.id, created_at: response.created_at, model: response.model };
    tracker.recordStoredId(response.id ?? asObject(event.item).id);
    if (type === 'response.output_item.done') tracker.recordItem(asObject(event.item));
    if (asString(event.delta) !== '') tracker.recordDelta(asString(event.delta));
    // Frames from another API are not content. A stream of only those fails because it has no final frame.
    if (PRE_CONTENT_EVENT.test(type) || !type.startsWith('response.')) sink.writeFrame(frame);
    else sink.writeContent(frame);
  });
}

function throwIfFailed(response: JsonObject): void {
  // Some servers include an empty `error` object in every response.
  const { code, message } = asObject(response.error);
  const isEmptyError = asArray(response.output).length > 0 && !code && !message;
  if (response.status === 'failed' || (hasError(response) && !isEmptyError)) throw parseEmbeddedError(response);
}

/** Returns two frames: the SDKs throw on `error`, and Codex reads only `response.failed`. */
function formatErrorFrames(error: ErrorFields, sequenceNumber: number, responseMetadata: JsonObject): string {
  const response = { ...responseMetadata, object: 'response', status: 'failed', error, output: [], usage: null };
  return [
    { type: 'error', sequence_number: sequenceNumber, error },
    { type: 'response.failed', sequence_number: sequenceNumber + 1, response },
  ]
    .map((event) => formatSseFrame(JSON.stringify(event), event.type))
    .join('');
}
