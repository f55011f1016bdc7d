import type { IncomingMessage } from 'node:http';
import { Agent, type RequestOptions, request } from 'node:https';
import { json, text } from 'node:stream/consumers';
import type { KubeConfig, V1Status } from '@kubernetes/client-node';

/** Below the 10 s webhook timeout, so that the operator can report a slow API server before a webhook times out. */
const DEFAULT_TIMEOUT_MS = 8000;

export class KubeError extends Error {
  readonly status: number;
  /** The first invalid field, if the API server names one. */
  readonly field: string | undefined;

  constructor(status: number, message: string, field?: string) {
    super(message);
    this.field = field;
    this.status = status;
  }
}

export function hasStatus(error: unknown, ...statuses: number[]): boolean {
  return error instanceof KubeError && statuses.includes(error.status);
}

/** Resolves with undefined if `request` fails with one of `statuses`. */
export function ignoreStatus<T>(request: Promise<T>, ...statuses: number[]): Promise<T | undefined> {
  return request.catch((error) => (hasStatus(error, ...statuses) ? undefined : Promise.reject(error)));
}

/**
 * JSON client for the API server. It uses only the credentials of @kubernetes/client-node, whose generated clients open
 * a TLS connection per request and, unlike its watches, convert timestamps to Dates.
 */
export class KubeClient {
  readonly config: KubeConfig;
  readonly #agent: Agent;
  readonly #timeoutMs: number;

  constructor(config: KubeConfig, timeoutMs: number = DEFAULT_TIMEOUT_MS) {
    this.config = config;
    this.#timeoutMs = timeoutMs;
    const { proxyUrl } = config.getCurrentCluster() ?? {};
    const proxyEnv = proxyUrl?.startsWith('http') ? { HTTPS_PROXY: proxyUrl } : undefined;
    this.#agent = new Agent({ keepAlive: true, maxSockets: 16, proxyEnv });
  }

  get<T>(path: string): Promise<T> {
    return this.request('GET', path);
  }

  /** Like `get`, but returns undefined on 404. */
  find<T>(path: string): Promise<T | undefined> {
    return ignoreStatus(this.get<T>(path), 404);
  }

  create<T>(collectionPath: string, object: object): Promise<T> {
    return this.request('POST', collectionPath, object);
  }

  /** Fails with 409 unless the object's resourceVersion is the current one. */
  replace<T>(path: string, object: object): Promise<T> {
    return this.request('PUT', path, object);
  }

  async request<T>(method: string, path: string, body?: object, contentType = 'application/json'): Promise<T> {
    const payload = body ? JSON.stringify(body) : '';
    // Node omits Content-Length on DELETE, so the server would parse the body as the next request.
    const headers = {
      accept: 'application/json',
      'content-type': contentType,
      'content-length': Buffer.byteLength(payload),
    };
    const options: RequestOptions = { method, headers };
    await this.config.applyToHTTPSOptions(options);
    const { server, proxyUrl } = this.config.getCurrentCluster() ?? {};
    // Node's agent does not support SOCKS proxies.
    const agent = proxyUrl?.startsWith('socks') ? options.agent : this.#agent;
    const response = await new Promise<IncomingMessage>((resolve, reject) => {
      request(`${server}${path}`, { ...options, agent, signal: AbortSignal.timeout(this.#timeoutMs) }, resolve)
        .on('error', reject)
        .end(payload);
    });
    const responseBody = await (response.headers['content-type'] === 'application/json' ? json : text)(response);
    const status = response.statusCode ?? 0;
    if (status < 300) return responseBody as T;
    const { message = `${method} ${path}: ${responseBody}`, details } = responseBody as V1Status;
    throw new KubeError(status, message, details?.causes?.[0]?.field);
  }
}
