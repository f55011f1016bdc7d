import type { IncomingHttpHeaders } from 'node:http';
import type { UpstreamRequest } from '../exchange.ts';

/** Used unless a Messages client sends `anthropic-version`. The next version rejects the sampling parameters. */
const DEFAULT_API_VERSION = '2023-06-01';

export class AnthropicServer {
  readonly #basePath: string;
  readonly #search: string;
  readonly #apiKey: string | undefined;

  /** Accepts a base URL without `/v1`, as Anthropic's SDKs do, or with it, as Vercel's SDK does. */
  constructor({ pathname, search }: URL, apiKey: string | undefined) {
    this.#basePath = pathname.replace(/(\/v1)?\/*$/, '');
    this.#search = search;
    this.#apiKey = apiKey;
  }

  buildRequest(path: string, body: Buffer[], clientHeaders?: IncomingHttpHeaders): UpstreamRequest {
    const version = clientHeaders?.['anthropic-version'] || DEFAULT_API_VERSION;
    const betas = clientHeaders?.['anthropic-beta'];
    const headers = ['content-type', 'application/json', 'anthropic-version', String(version)];
    if (betas) headers.push('anthropic-beta', String(betas));
    if (this.#apiKey !== undefined) headers.push('x-api-key', this.#apiKey);
    return { path: this.#basePath + path + this.#search, headers, body };
  }
}
