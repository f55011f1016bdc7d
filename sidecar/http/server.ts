/** The HTTP server that applications call. Even for malformed input, its errors follow the error contract. */

import { createServer, type IncomingMessage, type Server, type ServerResponse } from 'node:http';
import { Server as NetServer, type Socket } from 'node:net';
import { ApiError, quoteTruncated } from '../../core/errors.ts';
import type { ResourceLimits } from '../resource-limits.ts';
import { DownstreamConnection, type RequestHandler } from './downstream-connection.ts';

const TIMEOUT_CHECK_INTERVAL_MS = 2000;

export class ProxyServer {
  readonly server: Server;
  readonly #limits: ResourceLimits;
  readonly #connections = new Map<Socket, DownstreamConnection>();

  constructor(handler: RequestHandler, limits: ResourceLimits) {
    this.#limits = limits;
    this.server = createServer({
      maxHeaderSize: limits.maxHeaderBytes,
      headersTimeout: limits.headersTimeoutMs,
      requestTimeout: limits.requestTimeoutMs,
      connectionsCheckingInterval: Math.min(limits.headersTimeoutMs, TIMEOUT_CHECK_INTERVAL_MS),
      // Only clients close idle connections, so the server never closes one at the moment of its reuse.
      keepAliveTimeout: 0,
      requireHostHeader: false,
    });
    // Further connections are dropped without a response. Requests already get a 503 above `maxOpenRequests`.
    this.server.maxConnections = 2 * limits.maxOpenRequests + 100;

    const onRequest = (message: IncomingMessage, response: ServerResponse): void =>
      this.#connections.get(message.socket)?.addRequest(message, response);
    this.server
      .on('connection', (socket) => {
        this.#connections.set(socket, new DownstreamConnection(socket, handler, limits));
        socket.on('close', () => this.#connections.delete(socket));
      })
      .on('request', onRequest)
      .on('checkExpectation', onRequest)
      .on('clientError', (error, socket) => this.#handleClientError(error, socket as Socket))
      .on('connect', ({ socket, url = '' }) => {
        socket.on('error', () => socket.destroy()).resume();
        this.#connections.get(socket)?.closeWithError(createRouteNotFoundError('CONNECT', url));
      });
  }

  /** Stops accepting connections, and closes the idle ones. */
  stopListening(): void {
    // http.Server's own close() would also drop connections whose response has ended but is not flushed.
    NetServer.prototype.close.call(this.server);
    for (const [socket, { isIdle }] of this.#connections) if (isIdle) socket.destroy();
  }

  closeAllConnections(): void {
    this.server.close();
    for (const socket of this.#connections.keys()) socket.destroy();
  }

  #handleClientError({ code = '' }: NodeJS.ErrnoException, socket: Socket): void {
    // Node starts the headers timeout on connect, but a client may open a connection before it needs one.
    if (code === 'ERR_HTTP_REQUEST_TIMEOUT' && socket.bytesRead === 0) return;
    const error = mapClientError(code, this.#limits);
    const connection = this.#connections.get(socket);
    if (!error) socket.destroy();
    else if (code === 'ERR_HTTP_REQUEST_TIMEOUT') connection?.handleRequestTimeout(error);
    else connection?.closeWithError(error);
  }
}

export function createRouteNotFoundError(method: string, path: string): ApiError {
  return new ApiError('not_found', `there is no route ${method} ${quoteTruncated(path)}`);
}

/** Returns undefined for a socket error, after which nothing can be sent. */
function mapClientError(
  code: string,
  { maxHeaderBytes, headersTimeoutMs, requestTimeoutMs }: ResourceLimits,
): ApiError | undefined {
  switch (code) {
    case 'ERR_HTTP_REQUEST_TIMEOUT': {
      const timeouts = `${headersTimeoutMs / 1000} s for its headers and ${requestTimeoutMs / 1000} s in all`;
      return new ApiError('request_too_large', `the request arrived too slowly: the limits are ${timeouts}`);
    }
    case 'HPE_HEADER_OVERFLOW':
      return new ApiError('request_too_large', `the headers are larger than ${maxHeaderBytes / 1024} KiB`);
    case 'HPE_INVALID_EOF_STATE':
      return new ApiError('invalid_request', 'the connection closed before the request had arrived');
    default:
      return code.startsWith('HPE_') ? new ApiError('invalid_request', 'the request is not valid HTTP/1.1') : undefined;
  }
}
