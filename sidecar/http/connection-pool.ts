/** The HTTP client for one origin of a provider. It never retries, since a request that was sent may be billed. */

import { subscribe } from 'node:diagnostics_channel';
import type { IncomingHttpHeaders } from 'node:http';
import { createSecureContext, rootCertificates } from 'node:tls';
import { buildConnector, type DiagnosticsChannel, type Dispatcher, errors, Pool, ProxyAgent } from 'undici';
import type { ProviderConfig } from '../../config/sidecar-config.ts';
import { recordAllocation } from '../gc-trigger.ts';

export type ConnectionSettings = Pick<ProviderConfig, 'timeoutMs' | 'caBundle' | 'proxyUrl'>;

export interface OutgoingRequest {
  path: string;
  /** A flat list of names and values, which `post` may append to. */
  headers: string[];
  body: Buffer[];
}

const MAX_CONNECT_TIMEOUT_MS = 10_000;
const MAX_HEADER_BYTES = 64 * 1024;
/** A body up to this size is joined for a single write. A larger one is streamed, which avoids the copy. */
const MAX_JOINED_BODY_BYTES = 1024 * 1024;

/** Idle connections time out without being closed, so a pool that a config update replaces needs no cleanup. */
export class ConnectionPool {
  /** Whether the origin or the proxy is reached over TLS. */
  readonly usesTls: boolean;
  readonly #origin: string;
  readonly #settings: ConnectionSettings;
  #dispatcher: Dispatcher | undefined;

  constructor(origin: string, settings: ConnectionSettings) {
    this.#origin = origin;
    this.#settings = settings;
    this.usesTls = [origin, settings.proxyUrl].some((url) => url && new URL(url).protocol === 'https:');
  }

  post({ path, headers, body: chunks }: OutgoingRequest, handler: Dispatcher.DispatchHandler): void {
    const bodyBytes = chunks.reduce((bytes, chunk) => bytes + chunk.length, 0);
    recordAllocation(bodyBytes);
    let body: Buffer | Buffer[] | undefined = chunks;
    if (bodyBytes > MAX_JOINED_BODY_BYTES) headers.push('content-length', String(bodyBytes));
    else body = chunks.length === 1 ? chunks[0] : Buffer.concat(chunks, bodyBytes);
    this.#dispatcher ??= this.#createDispatcher();
    // undici documents iterable bodies, although its types omit them.
    this.#dispatcher.dispatch({ origin: this.#origin, method: 'POST', path, headers, body: body as Buffer }, handler);
  }

  #createDispatcher(): Dispatcher {
    const { timeoutMs, caBundle, proxyUrl } = this.#settings;
    const connectTimeout = Math.ceil(Math.min(MAX_CONNECT_TIMEOUT_MS, timeoutMs));
    // The context is shared, since parsing the CA certificates takes longer than a handshake.
    const ca = caBundle ? [...rootCertificates, caBundle] : undefined;
    const tls = { secureContext: this.usesTls ? createSecureContext({ ca }) : undefined, allowH2: false };
    // Callers enforce the response timeout, which they suspend under backpressure.
    const options = { connectTimeout, headersTimeout: 0, bodyTimeout: 0, maxHeaderSize: MAX_HEADER_BYTES };
    if (!proxyUrl) return new Pool(this.#origin, { ...options, allowH2: false, connect: tls });
    const connectToProxy = buildConnector({ ...tls, timeout: connectTimeout });
    return new ProxyAgent({
      ...options,
      allowH2: false,
      uri: proxyUrl,
      proxyTunnel: true,
      requestTls: tls,
      clientFactory: (proxyOrigin) =>
        new Pool(proxyOrigin, {
          headersTimeout: connectTimeout,
          // ProxyAgent sets the proxy's host as the TLS server name, which Node rejects if it is an IP address.
          connect: (address, callback) => connectToProxy({ ...address, servername: undefined }, callback),
        }),
    });
  }
}

/** Set while undici's own listener handles the `error` event of a socket. */
let currentSocketError: Error | undefined;
subscribe('undici:client:connected', (message) => {
  (message as DiagnosticsChannel.ClientConnectedMessage).socket
    .prependListener('error', (error) => {
      currentSocketError = error;
    })
    .on('error', () => {
      currentSocketError = undefined;
    });
});

/** Call this from `onResponseEnd`. undici reports a body of unknown length as complete even if a TCP reset ended it. */
export function findTruncationError(headers: IncomingHttpHeaders): Error | undefined {
  return headers['content-length'] || headers['transfer-encoding'] ? undefined : currentSocketError;
}

/** Whether connecting to the origin, or opening the proxy's tunnel, timed out. */
export function isConnectTimeout(error: Error): boolean {
  return error instanceof errors.ConnectTimeoutError || error instanceof errors.HeadersTimeoutError;
}

/** Describes a transport error for clients. A system error's message is omitted: it can name in-cluster addresses. */
export function describeTransportError(error: NodeJS.ErrnoException): string {
  if (error instanceof errors.HTTPParserError) return 'not valid HTTP/1.1';
  if (error instanceof errors.HeadersOverflowError) return `headers over ${MAX_HEADER_BYTES / 1024} KiB`;
  if (error instanceof errors.SocketError || error instanceof errors.ResponseContentLengthMismatchError) {
    return 'closed by the other side';
  }
  // ProxyAgent reports a rejected CONNECT this way, with only the proxy's status in the message.
  if (error instanceof errors.RequestAbortedError) return error.message;
  return error.code ?? error.name;
}
