/** Forwards a Messages request to a server with the same API, and meters the unmodified response. */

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
import { buildTargetEdits } from '../passthrough.ts';
import type { ParsedRequest } from '../request.ts';
import { formatSseFrame } from '../sse.ts';
import { messagesClientCodec } from './client-codec.ts';
import { parseEmbeddedError } from './errors.ts';
import { readMessageEvents, type UsageListener, validateMessage } from './read-response.ts';
import type { AnthropicServer } from './server.ts';

export class MessagesPassthroughExchange implements Exchange {
  readonly droppedParameters: readonly string[] = EMPTY_ARRAY;
  readonly #server: AnthropicServer;
  readonly #request: ParsedRequest;
  readonly #target: UpstreamTarget;

  constructor(server: AnthropicServer, request: ParsedRequest, target: UpstreamTarget) {
    this.#server = server;
    this.#request = request;
    this.#target = target;
  }

  buildRequest(): UpstreamRequest {
    const { route, body, headers } = this.#request;
    const edits = buildTargetEdits(this.#request, this.#target, messagesClientCodec);
    return this.#server.buildRequest(route.path, body.serialize(edits), headers);
  }

  parseResponse(body: Buffer, _headers: IncomingHttpHeaders, meter: UsageMeter): BufferedResponse {
    const message = validateMessage(tryParseJson(body.toString()), this.#createUsageListener(meter));
    this.#recordMessageId(message, meter);
    if (!meter.isExact) for (const block of asArray(message.content)) meterOutput(asObject(block), meter);
    return { contentType: 'application/json', body };
  }

  createStreamReader(sink: FrameSink, meter: UsageMeter): StreamReader {
    return readMessageEvents(sink, this.#createUsageListener(meter), (type, event, data) => {
      const frame = formatSseFrame(data, type);
      if (type === 'message_start') this.#recordMessageId(asObject(event.message), meter);
      if (type === 'message_stop') return sink.writeFinal(frame);
      // An empty `content_block_start` is not content, so an overload error after it can still fall back.
      const hasContent = type === 'message_delta' || meterOutput(asObject(event.delta ?? event.content_block), meter);
      if (hasContent) sink.writeContent(frame);
      else sink.writeFrame(frame);
    });
  }

  #createUsageListener(meter: UsageMeter): UsageListener {
    return {
      reportUsage: (usage, isFinal) => {
        // The request decides whether code execution is billed: it is free when used with the newer web tools.
        usage.codeRuns &&= this.#request.estimate.upperBounds?.codeRuns;
        meter.reportUsage(usage, isFinal);
      },
    };
  }

  /** A later request can refer to a message id only if this request enabled `diagnostics`. */
  #recordMessageId({ id }: JsonObject, meter: UsageMeter): void {
    if (this.#request.body.value.diagnostics && typeof id === 'string') meter.storedIds = new Set([id.slice(0, 256)]);
  }
}

export class CountTokensExchange extends MessagesPassthroughExchange {
  override parseResponse(body: Buffer): BufferedResponse {
    const result = asObject(tryParseJson(body.toString()));
    if (result.error) throw parseEmbeddedError(result);
    if (typeof result.input_tokens !== 'number')
      throw new ProviderFailure('unreadable', 'the body has no input_tokens');
    return { contentType: 'application/json', body };
  }
}

/** Meters the generated text of a content block or delta. Returns whether it has any. */
function meterOutput({ text, thinking, partial_json, name, input, content }: JsonObject, meter: UsageMeter): boolean {
  const output = name ? asString(name) + JSON.stringify(input) : asString(text ?? thinking ?? partial_json ?? content);
  if (output !== '') meter.observeOutput(output);
  return output !== '';
}
