/** Translates embeddings for a vendor-specific API. Inputs that exceed one request are sent in sequential batches. */

import type { IncomingHttpHeaders } from 'node:http';
import { NO_USAGE } from '../../../pricing/usage.ts';
import { writeJson } from '../../json/text.ts';
import { asObject, type JsonObject, tryParseJson } from '../../json/values.ts';
import type { BufferedResponse, Exchange, Unsupported, UpstreamRequest, UpstreamTarget } from '../exchange.ts';
import { getExtraParameters } from '../extra-parameters.ts';
import { ProviderFailure } from '../failure.ts';
import type { ParsedRequest } from '../request.ts';
import { BYTES_PER_TOKEN } from '../usage-estimate.ts';
import { parseEmbeddingRequest } from './read-request.ts';

export interface EmbeddingApi {
  /** Limits per upstream request. A batch of one text may exceed `maxBytes`. */
  maxTexts: number;
  maxBytes?: number;
  /** The vector size, if the model does not let the client choose it. */
  fixedDimensions?: number | undefined;
  buildBody(texts: string[], dimensions: number | undefined, extras: JsonObject): JsonObject;
  /** `tokens` is 0 if the vendor reports none. */
  parseResponse(response: JsonObject, headers: IncomingHttpHeaders): { vectors: readonly unknown[]; tokens: number };
}

export function createBatchedEmbeddingsExchange(
  api: EmbeddingApi,
  request: ParsedRequest,
  target: UpstreamTarget,
  buildUpstreamRequest: (body: Buffer[]) => UpstreamRequest | Promise<UpstreamRequest>,
): Exchange | Unsupported {
  const { value } = request.body;
  const { inputs, dimensions, base64 } = parseEmbeddingRequest(value);
  if (!('texts' in inputs)) return { reason: 'takes text, not token ids', param: 'input' };
  if (api.fixedDimensions && dimensions && dimensions !== api.fixedDimensions) {
    return { reason: `supports only ${api.fixedDimensions} dimensions for this model`, param: 'dimensions' };
  }
  const extras = getExtraParameters(request, target) ?? {};
  const vectors: number[][] = [];
  let batch: string[] = [];
  let inputTokens = 0;
  let isUsageReported = true;

  return {
    droppedParameters: value.user == null ? [] : ['user'],
    buildRequest: () => {
      batch = selectNextBatch(api, inputs.texts, vectors.length);
      const requestedDimensions = api.fixedDimensions ? undefined : dimensions;
      return buildUpstreamRequest(writeJson(api.buildBody(batch, requestedDimensions, extras)));
    },
    parseResponse: (bytes, headers, meter) => {
      const result = api.parseResponse(asObject(tryParseJson(bytes.toString())), headers);
      isUsageReported &&= result.tokens > 0;
      inputTokens += result.tokens || estimateTokens(batch);
      const isLastBatch = vectors.length + batch.length === inputs.texts.length;
      // Each batch is billed, so report the running total in case a later batch fails.
      meter.reportUsage({ ...NO_USAGE, input: inputTokens }, isUsageReported && isLastBatch);
      if (result.vectors.length !== batch.length || !result.vectors.every(isVector)) {
        throw new ProviderFailure('unreadable', `expected ${batch.length} embeddings, one per input`);
      }
      vectors.push(...result.vectors);
      return isLastBatch ? encodeResponse(target.model, vectors, inputTokens, base64) : undefined;
    },
    createStreamReader: () => {
      throw new Error('embeddings are never streamed');
    },
  };
}

function selectNextBatch({ maxTexts, maxBytes = Infinity }: EmbeddingApi, texts: string[], start: number): string[] {
  let bytes = 0;
  return texts.slice(start, start + maxTexts).filter((text, index) => {
    bytes += Buffer.byteLength(text);
    return index === 0 || bytes <= maxBytes;
  });
}

function estimateTokens(texts: string[]): number {
  return texts.reduce((sum, text) => sum + Math.max(1, Math.ceil(Buffer.byteLength(text) / BYTES_PER_TOKEN)), 0);
}

function isVector(value: unknown): value is number[] {
  return Array.isArray(value) && value.length > 0 && value.every(Number.isFinite);
}

/** Encodes `vectors`, which are in input order, as an OpenAI embeddings response. */
function encodeResponse(model: string, vectors: number[][], inputTokens: number, base64: boolean): BufferedResponse {
  const data = vectors.map((vector, index) => ({
    object: 'embedding',
    index,
    embedding: base64 ? Buffer.from(Float32Array.from(vector).buffer).toString('base64') : vector,
  }));
  const usage = { prompt_tokens: inputTokens, total_tokens: inputTokens };
  return { contentType: 'application/json', body: Buffer.from(JSON.stringify({ object: 'list', data, model, usage })) };
}
