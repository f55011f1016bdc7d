/** An exchange builds the upstream request for one endpoint and converts its response to the client's API format. */

import type { IncomingHttpHeaders } from 'node:http';
import type { ErrorFields } from '../../core/errors.ts';
import type { UsageMeter } from './meter.ts';

export interface UpstreamTarget {
  /** The provider's name for the model. */
  model: string;
  /** The output token cap to add to a request that specifies none. */
  outputCap: number | undefined;
  /** Fields outside `Route.fields`: this endpoint allows `extraFields`, and only others allow `omittedFields`. */
  extraFields: readonly string[];
  omittedFields: readonly string[];
}

/** The endpoint cannot serve the request and is excluded from the routing plan. */
export interface Unsupported {
  /** Completes the sentence "Provider NAME …", such as "cannot take audio input". */
  reason: string;
  /** The unsupported request field. Unset if the provider does not serve the route at all. */
  param?: string;
  /** The provider supports the request, but `allowStoredState` is not set. */
  requiresStoredState?: boolean | undefined;
}

export interface Exchange {
  /** Optional parameters that this endpoint does not support, in addition to the target's `omittedFields`. */
  droppedParameters: readonly string[];
  /** The output token cap sent to the provider, if the adapter has to choose or raise it. */
  outputCap?: number | undefined;
  /** Some servers lack this route, so a 404 must not count against the endpoint's circuit breaker. */
  isRouteOptional?: boolean;
  /** Throws a `ProviderFailure` if credentials cannot be obtained. */
  buildRequest(): UpstreamRequest | Promise<UpstreamRequest>;
  /**
   * Converts a complete 2xx body to the client's format. Throws a `ProviderFailure` if it is an error or malformed.
   * Returns undefined if the exchange needs another upstream request, for which `buildRequest` is called again.
   */
  parseResponse(body: Buffer, headers: IncomingHttpHeaders, meter: UsageMeter): BufferedResponse | undefined;
  createStreamReader(sink: FrameSink, meter: UsageMeter): StreamReader;
}

export interface UpstreamRequest {
  path: string;
  /** Alternating names and values, in a new array that may be mutated. */
  headers: string[];
  /** Chunks, possibly hundreds of views of the client's request body, which avoids copying large strings. */
  body: Buffer[];
}

export interface BufferedResponse {
  contentType: string;
  body: Buffer;
}

/** Receives complete SSE frames in the client's API format, each including its terminating blank line. */
export interface FrameSink {
  /** Writes a frame without content. These are buffered until the first content, so fallback remains possible. */
  writeFrame(text: string): void;
  writeContent(text: string): void;
  /** Writes an SSE comment or ping, which is never stored for replay. */
  keepAlive(text: string): void;
  /** Writes the stream's final frame, which is sent after the request is settled. Later writes are ignored. */
  writeFinal(text: string): void;
  /** Set by a stream reader whose API format ends a failed stream with more than the default error frame. */
  formatErrorFrames?: ((error: ErrorFields) => string) | undefined;
}

/** Both methods throw a `ProviderFailure` for an error in the stream. A stream without a final frame has failed. */
export interface StreamReader {
  write(chunk: Buffer): void;
  end(): void;
}
