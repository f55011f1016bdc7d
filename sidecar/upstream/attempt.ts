/** One attempt at one endpoint, from sending the request to the end of the provider's response. */

import type { IncomingHttpHeaders } from 'node:http';
import { type Dispatcher, errors } from 'undici';
import type { RequestContext, Services } from '../context.ts';
import { recordAllocation } from '../gc-trigger.ts';
import { ByteBuffer } from '../http/byte-buffer.ts';
import { describeTransportError, findTruncationError, isConnectTimeout } from '../http/connection-pool.ts';
import type { Pausable } from '../http/memory-limiter.ts';
import type { BufferedResponse, UpstreamRequest } from '../protocols/exchange.ts';
import { createTooLargeFailure, ProviderFailure } from '../protocols/failure.ts';
import { UsageMeter } from '../protocols/meter.ts';
import type { RouteCandidate } from '../routing/plan.ts';
import type { StreamForwarder } from './stream-forwarder.ts';

const MAX_ERROR_BODY_BYTES = 64 * 1024;
/** How long a response may stay open after its stream's final frame, so that the connection can be reused. */
const LINGER_MS = 2000;
const TIMEOUT_FAILURE = new ProviderFailure('overloaded', 'the request timed out');
const ABORT_REASON = new errors.RequestAbortedError();

export class Attempt implements Dispatcher.DispatchHandler, Pausable {
  readonly candidate: RouteCandidate;
  readonly meter: UsageMeter = new UsageMeter();
  /** Present if the client requested a stream. */
  readonly forwarder: StreamForwarder | undefined;
  readonly startedAtMs: number = performance.now();
  /** Resolves when the attempt has succeeded or failed. */
  readonly ended: Promise<void>;
  wasSent = false;
  /** The provider's HTTP status, or 0 until it arrives. */
  status = 0;
  /** The response for the client, if the attempt succeeded without a stream. */
  response: BufferedResponse | undefined;
  /** Whether some requests of an exchange that takes several, such as batched embeddings, have succeeded. */
  hasPartialResult = false;
  /** A `ProviderFailure`, or the thrown value of an internal error. */
  failure: unknown;
  readonly #context: RequestContext;
  readonly #services: Services;
  #resolveEnded: (() => void) | undefined;
  #idleTimer: NodeJS.Timeout;
  /** Rounded to an integer, which V8 stores without a heap allocation. */
  #lastReadAtMs = Math.ceil(this.startedAtMs);
  #lingerTimer: NodeJS.Timeout | undefined;
  /** Present from the start of the upstream request to the end of its response. */
  #controller: Dispatcher.DispatchController | undefined;
  #headers: IncomingHttpHeaders | undefined;
  #body: ByteBuffer | undefined;
  /** Summed over all responses of the exchange, so that the size limit covers them together. */
  #receivedBytes = 0;

  constructor(
    candidate: RouteCandidate,
    forwarder: StreamForwarder | undefined,
    context: RequestContext,
    services: Services,
  ) {
    this.candidate = candidate;
    this.forwarder = forwarder;
    this.#context = context;
    this.#services = services;
    this.#idleTimer = setTimeout(() => this.#checkIdleTimeout(), candidate.endpoint.provider.config.timeoutMs);
    this.ended = new Promise((resolve) => {
      this.#resolveEnded = resolve;
    });
  }

  get isRunning(): boolean {
    return this.#resolveEnded !== undefined;
  }

  get hasSuccessStatus(): boolean {
    return this.status >= 200 && this.status < 300;
  }

  sendRequest(): void {
    recordAllocation(this.#context.memory.requestBytes);
    try {
      const request = this.candidate.exchange.buildRequest();
      if (request instanceof Promise)
        request.then((builtRequest) => this.#dispatch(builtRequest)).catch((error) => this.abort(error));
      else this.#dispatch(request);
    } catch (error) {
      this.abort(error);
    }
  }

  abort(failure: unknown): void {
    if (!this.isRunning) return;
    this.failure = failure;
    this.#finish();
    this.#controller?.abort(ABORT_REASON);
  }

  pause(): void {
    this.#controller?.pause();
  }

  resume(): void {
    this.#controller?.resume();
  }

  /** undici calls this when it has a connection and is about to write the request. */
  onRequestStart(controller: Dispatcher.DispatchController): void {
    this.#controller = controller;
    if (this.isRunning) this.wasSent = true;
    else controller.abort(ABORT_REASON);
  }

  onResponseStart(_: unknown, status: number, headers: IncomingHttpHeaders): void {
    if (status < 200) return;
    this.status = status;
    this.#lastReadAtMs = Math.ceil(performance.now());
    // undici gives a repeated header as an array, and every header that the codecs read has a single value.
    for (const name in headers) if (Array.isArray(headers[name])) headers[name] = headers[name][0];
    const { forwarder, hasSuccessStatus } = this;
    if (hasSuccessStatus && (headers['content-encoding'] ?? 'identity') !== 'identity') {
      this.abort(new ProviderFailure('unreadable', 'the body is compressed, despite Accept-Encoding: identity'));
    } else if (hasSuccessStatus && forwarder && !headers['content-type']?.startsWith('application/json')) {
      forwarder.open(this.candidate.exchange.createStreamReader(forwarder, this.meter), this);
    } else {
      const contentLength = hasSuccessStatus ? Number(headers['content-length'] ?? 0) : 0;
      this.#headers = headers;
      this.#body = new ByteBuffer(contentLength);
      this.#reserveMemory(this.#receivedBytes + contentLength);
    }
  }

  onResponseData(_: unknown, chunk: Buffer): void {
    if (!this.isRunning) return;
    recordAllocation(chunk.length);
    this.#lastReadAtMs = Math.ceil(performance.now());
    if (this.forwarder?.isOpen) {
      this.#forwardChunk(this.forwarder, chunk);
    } else {
      this.#receivedBytes += chunk.length;
      this.#body?.append(chunk);
      if (!this.hasSuccessStatus && this.#receivedBytes > MAX_ERROR_BODY_BYTES) this.abort(this.#parseErrorResponse());
      else this.#reserveMemory(this.#receivedBytes);
    }
  }

  onResponseEnd(): void {
    const error = this.#headers && findTruncationError(this.#headers);
    if (error) this.onResponseError(undefined, error);
    this.#detachController();
    if (!this.isRunning) return;
    const { forwarder } = this;
    try {
      if (!this.hasSuccessStatus) throw this.#parseErrorResponse();
      if (forwarder?.isOpen) forwarder.readEnd();
      // A JSON body is parsed even if the client requested a stream, to find the error or the usage in it.
      else this.response = this.candidate.exchange.parseResponse(this.#getBody(), this.#headers ?? {}, this.meter);
      if (forwarder && forwarder.finalFrame === undefined) {
        throw new ProviderFailure('unreadable', 'the stream ended without its final frame');
      }
      if (!forwarder && !this.response) {
        this.hasPartialResult = true;
        this.status = 0;
        this.sendRequest();
        return;
      }
    } catch (failure) {
      if (forwarder?.finalFrame === undefined) this.failure = failure;
    }
    this.#finish();
  }

  onResponseError(_: unknown, error: Error): void {
    // undici miscounts a Content-Length that has trailing whitespace, which HTTP allows.
    const isMiscounted = error instanceof errors.ResponseContentLengthMismatchError;
    if (isMiscounted && this.#body?.length === Number(this.#headers?.['content-length'])) {
      this.onResponseEnd();
      return;
    }
    this.#detachController();
    if (!this.isRunning) return;
    this.failure = this.#mapTransportError(error);
    this.#finish();
  }

  #dispatch(request: UpstreamRequest): void {
    if (!this.isRunning) return;
    const { traceparent, tracestate } = this.#context.request.message.headers;
    request.headers.push('accept-encoding', 'identity');
    if (traceparent) request.headers.push('traceparent', String(traceparent));
    if (traceparent && tracestate) request.headers.push('tracestate', String(tracestate));
    this.candidate.endpoint.provider.connectionPool.post(request, this);
  }

  #detachController(): void {
    clearTimeout(this.#lingerTimer);
    this.#controller = undefined;
  }

  /** The idle timeout is suspended while the response is paused for backpressure or for the memory limit. */
  #checkIdleTimeout(): void {
    const { timeoutMs } = this.candidate.endpoint.provider.config;
    const remainingMs = this.#controller?.paused ? timeoutMs : this.#lastReadAtMs + timeoutMs - performance.now();
    if (remainingMs > 0) this.#idleTimer = setTimeout(() => this.#checkIdleTimeout(), remainingMs);
    else this.abort(this.status === 0 || this.hasSuccessStatus ? TIMEOUT_FAILURE : this.#parseErrorResponse());
  }

  #reserveMemory(bytes: number): void {
    const { resourceLimits, memoryLimiter } = this.#services;
    const { memory } = this.#context;
    if (bytes > resourceLimits.maxResponseBytes)
      this.abort(createTooLargeFailure('the body', resourceLimits.maxResponseBytes));
    else if (bytes > memory.responseBytes) memoryLimiter.reserveResponseBytes(memory, bytes, this);
  }

  #forwardChunk(forwarder: StreamForwarder, chunk: Buffer): void {
    try {
      forwarder.readChunk(chunk);
    } catch (failure) {
      if (forwarder.finalFrame === undefined) this.abort(failure);
    }
    if (forwarder.finalFrame === undefined) return;
    this.#finish();
    this.resume();
    this.#lingerTimer = setTimeout(() => this.#controller?.abort(ABORT_REASON), LINGER_MS).unref();
  }

  #getBody(): Buffer {
    return this.#body?.toBuffer() ?? Buffer.alloc(0);
  }

  #mapTransportError(error: Error): unknown {
    // A path or header that undici rejects is an internal error, not a provider failure.
    if (error instanceof errors.InvalidArgumentError) return error;
    if (isConnectTimeout(error)) return TIMEOUT_FAILURE;
    const cause = describeTransportError(error);
    if (this.status === 0) return new ProviderFailure('failed', `the connection failed (${cause})`);
    if (this.hasSuccessStatus) return new ProviderFailure('unreadable', `the body was truncated (${cause})`);
    return this.#parseErrorResponse();
  }

  #parseErrorResponse(): ProviderFailure {
    const { adapter } = this.candidate.endpoint.provider;
    try {
      return adapter.parseFailure(this.status, this.#headers ?? {}, this.#getBody().toString());
    } catch {
      // Timers and socket events call this method, so an exception from a malformed body would crash the process.
      return adapter.parseFailure(this.status, this.#headers ?? {}, '');
    }
  }

  #finish(): void {
    this.forwarder?.close();
    clearTimeout(this.#idleTimer);
    this.#body = undefined;
    this.#resolveEnded?.();
    this.#resolveEnded = undefined;
  }
}
