/** OpenAI, and servers that implement its API. */

import type { ProviderConfig } from '../../../config/sidecar-config.ts';
import { getOpenAiCapabilities } from '../../../pricing/capabilities/openai.ts';
import type { Adapter } from '../../protocols/adapter.ts';
import type { OpenAiServer } from '../../protocols/openai/server.ts';
import { createOpenAiAdapter } from './adapter.ts';

export function createAdapter({ baseUrl = 'https://api.openai.com/v1', apiKey }: ProviderConfig): Adapter {
  const { origin, hostname, pathname, search } = new URL(baseUrl);
  const basePath = pathname.replace(/\/+$/, '');
  const isOpenAi = /(^|\.)(api\.openai|openai\.azure)\.com$/.test(hostname);
  const server: OpenAiServer = {
    buildPath: (operationPath) => basePath + operationPath + search,
    buildAuthHeaders: () => (apiKey === undefined ? [] : ['authorization', `Bearer ${apiKey}`]),
    // Many compatible servers ignore or reject `max_completion_tokens`, and an ignored cap does not bound the cost.
    getOutputCapField: (model) =>
      isOpenAi || getOpenAiCapabilities(model).requiresMaxCompletionTokens ? 'max_completion_tokens' : 'max_tokens',
    requiresMaxTokens: /\.(deepseek\.com|mistral\.ai)$|ollama|:11434$/.test(origin),
    // Mistral rejects unknown fields, including `stream_options`.
    alwaysReportsUsage: hostname.endsWith('.mistral.ai'),
  };
  return createOpenAiAdapter(origin, server);
}
