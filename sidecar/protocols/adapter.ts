/** An adapter only converts requests and responses for one provider. It does no sending, fallback or accounting. */

import type { IncomingHttpHeaders } from 'node:http';
import type { Operation, ProviderConfig } from '../../config/sidecar-config.ts';
import type { JsonObject } from '../json/values.ts';
import type { Exchange, Unsupported, UpstreamTarget } from './exchange.ts';
import type { ProviderFailure } from './failure.ts';
import type { ParsedRequest } from './request.ts';

/** Called once per Provider, and again when its config changes. */
export type AdapterFactory = (provider: ProviderConfig) => Adapter | Promise<Adapter>;

export interface Adapter {
  /** The provider's URL origin, such as `https://api.openai.com`. */
  origin: string;
  /** Called for every candidate endpoint of every request, so expensive work is deferred to the exchange. */
  createExchange(request: ParsedRequest, target: UpstreamTarget): Exchange | Unsupported;
  /** Parses a non-2xx response. */
  parseFailure(status: number, headers: IncomingHttpHeaders, body: string): ProviderFailure;
  /** Infers the operation from the provider's model name. Undefined means chat. */
  inferOperation?(model: string): Operation | undefined;
  /** Returns the token price in percent of the model's price. `options` is `extraParameters` or a `priceContext`. */
  getPricePercent?(model: string, options: JsonObject): number;
}
