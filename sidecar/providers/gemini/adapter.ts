/** The adapter shared by the Gemini API and Vertex AI, which differ in URLs, credentials and embedding methods. */

import type { Adapter } from '../../protocols/adapter.ts';
import { createBatchedEmbeddingsExchange } from '../../protocols/embeddings/batches.ts';
import type { UpstreamRequest } from '../../protocols/exchange.ts';
import type { EmbeddingMethod } from '../../protocols/gemini/embeddings.ts';
import { parseErrorResponse } from '../../protocols/gemini/errors.ts';
import { createGeminiProviderCodec, type GeminiCodecOptions } from '../../protocols/gemini/provider-codec.ts';
import { createTranslatedExchange } from '../../protocols/translation/exchange.ts';

interface GoogleService extends GeminiCodecOptions {
  origin: string;
  /** Returns the model's URL path without the `:method` suffix. */
  buildModelPath(model: string): string;
  /** Returns alternating header names and values. */
  buildAuthHeaders(): string[] | Promise<string[]>;
  getEmbeddingMethod(model: string): EmbeddingMethod;
}

export function createGoogleAdapter(service: GoogleService): Adapter {
  const buildRequest = async (model: string, method: string, body: Buffer[]): Promise<UpstreamRequest> => {
    const path = `${service.buildModelPath(model)}:${method}`;
    return { path, headers: ['content-type', 'application/json', ...(await service.buildAuthHeaders())], body };
  };
  const codec = createGeminiProviderCodec(service, buildRequest);
  return {
    origin: service.origin,
    createExchange: (request, target) => {
      if (request.route.operation !== 'embedding') return createTranslatedExchange(request, target, codec);
      const api = service.getEmbeddingMethod(target.model);
      return createBatchedEmbeddingsExchange(api, request, target, (body) =>
        buildRequest(target.model, api.method, body),
      );
    },
    parseFailure: parseErrorResponse,
    inferOperation: (model) => (model.includes('embedding') ? 'embedding' : undefined),
  };
}

/** Appends `apiVersion` as Google's SDK does, unless the base URL ends in a version, as in Google's docs. */
export function buildVersionedPath({ pathname }: URL, apiVersion: string): string {
  const path = pathname.replace(/\/+$/, '');
  return /\/v\d\w*$/.test(path) ? path : `${path}/${apiVersion}`;
}

export function buildApiKeyHeader(apiKey: string | undefined): string[] {
  return apiKey === undefined ? [] : ['x-goog-api-key', apiKey];
}
