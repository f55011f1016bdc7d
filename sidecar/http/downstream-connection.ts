/**
 * One connection from a client. Node dispatches pipelined requests concurrently; this class starts each one only when
 * the previous response has been flushed, so that a client that does not read responses cannot accumulate charges.
 */

import { type IncomingMessage, type ServerResponse, STATUS_CODES } from 'node:http';
import type { Socket } from 'node:net';
import { ApiError } from '../../core/errors.ts';
import { generateRequestId } from '../../core/request-id.ts';
import type { ResourceLimits } from '../resource-limits.ts';
import { RequestReader } from './request-reader.ts';
import { buildRequestIdHeaders, ResponseWriter, serializeError } from './response-writer.ts';

export interface RequestHandler {
  handleRequest(request: RequestReader, response: ResponseWriter): void;
  /** Reports an error that was sent for input which Node did not parse into a request. */
  onProtocolError(requestId: string, error: ApiError): void;
}

/** Closing a socket that has unread bytes resets it and can discard the response, so input is drained this long. */
const LINGER_MS = 1000;

export class DownstreamConnection {
  readonly #socket: Socket;
  readonly #handler: RequestHandler;
  readonly #limits: ResourceLimits;
  readonly #pendingTasks: (() => void)[] = [];
  #isBusy = false;
  #hasProtocolError = false;
  /** The most recent request, until its response has closed. Only its body can still be arriving. */
  #lastRequest: RequestReader | undefined;
  #active: { request: RequestReader; response: ResponseWriter } | undefined;
  /** Runs when `#lastRequest` leaves the queue. */
  #restartTimeout: (() => void) | undefined;
  #bytesReadWhenIdle = 0;

  constructor(socket: Socket, handler: RequestHandler, limits: ResourceLimits) {
    this.#socket = socket;
    this.#handler = handler;
    this.#limits = limits;
    // A client's FIN is a disconnect. Node would first flush the output, which a disconnected client never reads.
    socket.on('end', () => {
      if (this.#active && !this.#active.response.isEnded && !this.#active.request.abortError) socket.destroy();
    });
  }

  get isIdle(): boolean {
    return !this.#isBusy && this.#socket.bytesRead === this.#bytesReadWhenIdle;
  }

  addRequest(message: IncomingMessage, serverResponse: ServerResponse): void {
    // Node keeps parsing while requests wait here, so the queue needs a limit of its own.
    if (this.#pendingTasks.length >= this.#limits.maxPipelinedRequests) return void this.#socket.destroy();
    const request = new RequestReader(message);
    this.#lastRequest = request;
    this.#enqueue(() => {
      const response = new ResponseWriter(generateRequestId(), serverResponse, request, this.#limits.writeTimeoutMs);
      this.#active = { request, response };
      if (this.#lastRequest === request) this.#restartTimeout?.();
      serverResponse.on('close', () => {
        if (!message.readableEnded && serverResponse.socket) {
          request.abort(new ApiError('invalid_request', 'the connection closed before the body had arrived'));
        }
        response.handleClose();
        if (this.#lastRequest === request) this.#lastRequest = undefined;
        this.#active = undefined;
        this.#bytesReadWhenIdle = this.#socket.bytesRead;
        this.#isBusy = false;
        this.#startNextTask();
      });
      this.#handler.handleRequest(request, response);
    });
  }

  /** The body of a queued request is not read, so its timeout starts again when it leaves the queue. */
  handleRequestTimeout(error: ApiError): void {
    const request = this.#lastRequest;
    if (request?.message.complete !== false || request === this.#active?.request) {
      this.closeWithError(error);
      return;
    }
    this.#restartTimeout = () => {
      this.#restartTimeout = undefined;
      setTimeout(() => request.message.complete || this.closeWithError(error), this.#limits.requestTimeoutMs).unref();
    };
  }

  /** Responds to input that cannot be parsed, after all earlier responses, and closes the connection. */
  closeWithError(error: ApiError): void {
    const incompleteRequest = this.#lastRequest?.message.complete === false ? this.#lastRequest : undefined;
    if (this.#hasProtocolError) return;
    this.#hasProtocolError = true;
    incompleteRequest?.abort(error);
    this.#enqueue(() => {
      if (!incompleteRequest) this.#writeRawError(error);
      this.#socket.end();
      setTimeout(() => this.#socket.destroy(), LINGER_MS).unref();
    });
  }

  #enqueue(task: () => void): void {
    this.#pendingTasks.push(task);
    this.#startNextTask();
  }

  #startNextTask(): void {
    if (this.#isBusy || !this.#socket.writable) return;
    const task = this.#pendingTasks.shift();
    this.#isBusy = task !== undefined;
    task?.();
  }

  /** Node's `clientError` and `connect` events provide only the socket, and no `ServerResponse`. */
  #writeRawError(error: ApiError): void {
    const requestId = generateRequestId();
    const { headers, body } = serializeError(error, requestId);
    headers.push(...buildRequestIdHeaders(requestId), 'Content-Length', String(body.length), 'Connection', 'close');
    const headerLines = headers.map((text, index) => (index % 2 === 0 ? `${text}: ` : `${text}\r\n`)).join('');
    this.#socket.write(`HTTP/1.1 ${error.status} ${STATUS_CODES[error.status]}\r\n${headerLines}\r\n${body}`);
    this.#handler.onProtocolError(requestId, error);
  }
}
