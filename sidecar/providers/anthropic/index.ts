/** Anthropic, and servers that implement its Messages API. */

import type { ProviderConfig } from '../../../config/sidecar-config.ts';
import { getClaudeCapabilities } from '../../../pricing/capabilities/claude.ts';
import type { JsonObject } from '../../json/values.ts';
import type { Adapter } from '../../protocols/adapter.ts';
import { parseErrorResponse } from '../../protocols/messages/errors.ts';
import { CountTokensExchange, MessagesPassthroughExchange } from '../../protocols/messages/passthrough.ts';
import { createMessagesProviderCodec } from '../../protocols/messages/provider-codec.ts';
import { AnthropicServer } from '../../protocols/messages/server.ts';
import { createTranslatedExchange } from '../../protocols/translation/exchange.ts';

export function createAdapter({ baseUrl = 'https://api.anthropic.com', apiKey }: ProviderConfig): Adapter {
  const url = new URL(baseUrl);
  const server = new AnthropicServer(url, apiKey);
  const codec = createMessagesProviderCodec(server);
  return {
    origin: url.origin,
    createExchange(request, target) {
      const { path } = request.route;
      if (path === '/v1/messages') return new MessagesPassthroughExchange(server, request, target);
      if (path === '/v1/messages/count_tokens') return new CountTokensExchange(server, request, target);
      return createTranslatedExchange(request, target, codec);
    },
    parseFailure: parseErrorResponse,
    getPricePercent: computePricePercent,
  };
}

/** Applies the surcharges for fast mode and US-only inference, which the catalogue does not list. */
function computePricePercent(model: string, { speed, inference_geo }: JsonObject): number {
  const percent = speed === 'fast' ? getClaudeCapabilities(model).fastModePricePercent : 100;
  return inference_geo === 'us' ? percent + percent / 10 : percent;
}
