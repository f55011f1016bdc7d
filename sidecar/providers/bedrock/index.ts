/** Amazon Bedrock: Converse for chat, and InvokeModel for embeddings. */

import type { ProviderConfig } from '../../../config/sidecar-config.ts';
import type { Adapter } from '../../protocols/adapter.ts';
import { parseErrorResponse } from '../../protocols/converse/errors.ts';
import { createConverseProviderCodec, type RequestBuilder } from '../../protocols/converse/provider-codec.ts';
import { createBatchedEmbeddingsExchange } from '../../protocols/embeddings/batches.ts';
import { createTranslatedExchange } from '../../protocols/translation/exchange.ts';
import { encodePathSegment } from '../path-segment.ts';
import { findEmbeddingApi } from './embeddings.ts';

export async function createAdapter(provider: ProviderConfig): Promise<Adapter> {
  const { baseUrl, region = '', apiKey, awsCredentials } = provider;
  const domain = region.startsWith('eusc-') ? 'amazonaws.eu' : 'amazonaws.com';
  const url = new URL(baseUrl ?? `https://bedrock-runtime.${region}.${domain}`);
  const basePath = url.pathname.replace(/\/+$/, '');
  const authHeader = apiKey === undefined ? [] : ['authorization', `Bearer ${apiKey}`];
  const buildHeaders = awsCredentials
    ? (await import('./signing.ts')).createSigV4HeaderBuilder(awsCredentials, region, url)
    : () => ['content-type', 'application/json', ...authHeader];

  const buildRequest: RequestBuilder = async (model, action, body) => {
    const path = `${basePath}/model/${encodePathSegment(model)}/${action}`;
    return { path, headers: await buildHeaders(path, body), body };
  };
  const codec = createConverseProviderCodec(buildRequest);
  return {
    origin: url.origin,
    createExchange: (request, target) => {
      if (request.route.operation !== 'embedding') return createTranslatedExchange(request, target, codec);
      const api = findEmbeddingApi(target.model);
      if (!api) return { reason: 'supports embeddings only for Titan and Cohere model ids', param: 'model' };
      return createBatchedEmbeddingsExchange(api, request, target, (body) =>
        buildRequest(target.model, 'invoke', body),
      );
    },
    parseFailure: parseErrorResponse,
    inferOperation: (model) => (model.includes('embed') ? 'embedding' : undefined),
  };
}
