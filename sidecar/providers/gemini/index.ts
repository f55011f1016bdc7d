import type { ProviderConfig } from '../../../config/sidecar-config.ts';
import type { Adapter } from '../../protocols/adapter.ts';
import { createBatchEmbedMethod } from '../../protocols/gemini/embeddings.ts';
import { encodePathSegment } from '../path-segment.ts';
import { buildApiKeyHeader, buildVersionedPath, createGoogleAdapter } from './adapter.ts';

const DEFAULT_URL = 'https://generativelanguage.googleapis.com';

export function createAdapter(provider: ProviderConfig): Adapter {
  const { baseUrl = DEFAULT_URL, apiKey, apiVersion = 'v1beta', allowStoredState } = provider;
  const url = new URL(baseUrl);
  const basePath = buildVersionedPath(url, apiVersion);
  return createGoogleAdapter({
    origin: url.origin,
    signer: 'gemini',
    supportsPenalties: false,
    allowStoredState,
    buildModelPath: (model) => `${basePath}/models/${encodePathSegment(stripModelsPrefix(model))}`,
    buildAuthHeaders: () => buildApiKeyHeader(apiKey),
    getEmbeddingMethod: (model) => createBatchEmbedMethod(`models/${stripModelsPrefix(model)}`),
  });
}

/** Google's model list prefixes every name with `models/`. */
function stripModelsPrefix(model: string): string {
  return model.replace(/^models\//, '');
}
