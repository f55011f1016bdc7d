/** Writes the response to one client request. Header lists are flat: name, value, name, value. */

import type { ServerResponse } from 'node:http';
import type { ApiError, ErrorFields } from '../../core/errors.ts';
import type { RequestReader } from './request-reader.ts';

export const JSON_CONTENT_TYPE = 'application/json';

export type ErrorFrameFormatter = (error: ErrorFields) => string;

/** `envelope` holds the members that a route's error bodies have in addition to `error`. */
export function serializeError(
  error: ApiError,
  requestId: string,
  envelope?: object,
): { headers: string[]; body: Buffer } {
  const body = Buffer.from(JSON.stringify({ ...envelope, error: error.toFields(requestId) }));
  return { headers: ['Content-Type', JSON_CONTENT_TYPE, ...error.getHeaders()], body };
}

export function buildRequestIdHeaders(requestId: string): string[] {
  // Anthropic's SDKs read only Request-Id.
  return ['X-Request-Id', requestId, 'Request-Id', requestId];
}

export class ResponseWriter {
  readonly requestId: string;
  /** The HTTP status, or 0 until the headers are written. */
  status = 0;
  /** Whether the connection closed before the last byte was written. */
  isClientDisconnected = false;
  onClientDisconnect: (() => void) | undefined;
  shouldCloseConnection = false;
  /** Whether the last byte has been written. */
  isEnded = false;
  readonly #response: ServerResponse;
  readonly #request: RequestReader;
  readonly #writeTimeoutMs: number;
  #formatErrorFrames: ErrorFrameFormatter | undefined;
  #drainCallbacks: (() => void)[] | undefined;

  constructor(requestId: string, response: ServerResponse, request: RequestReader, writeTimeoutMs: number) {
    this.requestId = requestId;
    this.#response = response;
    this.#request = request;
    this.#writeTimeoutMs = writeTimeoutMs;
  }

  /** Bytes that were written but that the kernel has not accepted yet. */
  get unflushedBytes(): number {
    return this.#response.destroyed ? 0 : this.#response.writableLength;
  }

  /** Sends a complete response. A replay passes the `requestId` of the original request. */
  send(status: number, headers: string[], body: Buffer, requestId: string = this.requestId): void {
    this.#writeHead(status, [...headers, 'Content-Length', String(body.length)], requestId);
    this.isEnded = true;
    if (this.#request.message.complete || this.#request.abortError) {
      this.#response.end(body);
    } else {
      // Ending could close a socket that has unread bytes, and the TCP reset would discard this response.
      this.#response.write(body, () => this.#runDrainCallbacks());
      this.#request.discardBody(() => this.#response.end());
    }
  }

  sendJson(body: unknown, headers: string[] = []): void {
    this.send(200, ['Content-Type', JSON_CONTENT_TYPE, ...headers], Buffer.from(JSON.stringify(body)));
  }

  /** Sends an error response or, if a stream has started, ends it with error frames. */
  sendError(error: ApiError, envelope: object | undefined): void {
    if (this.isEnded) return;
    if (this.#formatErrorFrames) {
      this.endStream(this.#formatErrorFrames(error.toFields(this.requestId)));
    } else {
      const { headers, body } = serializeError(error, this.requestId, envelope);
      this.send(error.status, headers, body);
    }
  }

  /** The headers are sent together with the first frames, or by `flushHeaders`. */
  startStream(headers: string[], formatErrorFrames: ErrorFrameFormatter): void {
    this.#writeHead(200, headers, this.requestId);
    this.#formatErrorFrames = formatErrorFrames;
  }

  flushHeaders(): void {
    this.#response.flushHeaders();
  }

  /** Returns false if the caller should wait for `onDrain` before it writes more. */
  writeFrames(frames: string): boolean {
    return this.isClientDisconnected || this.#response.write(frames);
  }

  endStream(finalFrames: string): void {
    this.isEnded = true;
    this.#response.end(finalFrames);
  }

  /** Calls back when the unflushed bytes are sent or the connection closes. The write timeout closes it. */
  onDrain(callback: () => void): void {
    const timer = setTimeout(() => this.#response.destroy(), this.#writeTimeoutMs);
    if (!this.#drainCallbacks) this.#response.on('drain', () => this.#runDrainCallbacks());
    this.#drainCallbacks ??= [];
    this.#drainCallbacks.push(() => clearTimeout(timer), callback);
  }

  /** Handles the `close` event of the response, which follows both its last byte and a disconnect. */
  handleClose(): void {
    if (!this.isEnded) {
      this.isClientDisconnected = true;
      this.onClientDisconnect?.();
    }
    this.#runDrainCallbacks();
  }

  #writeHead(status: number, headers: string[], requestId: string): void {
    const allHeaders = headers.concat(buildRequestIdHeaders(requestId));
    if (this.shouldCloseConnection || this.#request.abortError) allHeaders.push('Connection', 'close');
    this.#response.writeHead(status, allHeaders);
    this.status = status;
  }

  #runDrainCallbacks(): void {
    for (const callback of this.#drainCallbacks?.splice(0) ?? []) callback();
  }
}
