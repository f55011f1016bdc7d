/** Embeddings use InvokeModel, whose body schema depends on the model family. */

import type { IncomingHttpHeaders } from 'node:http';
import { asArray, asCount, asObject } from '../../json/values.ts';
import type { EmbeddingApi } from '../../protocols/embeddings/batches.ts';

const TITAN: EmbeddingApi = {
  maxTexts: 1,
  buildBody: ([inputText], dimensions, extras) => ({ ...extras, inputText, dimensions }),
  parseResponse: ({ embedding, inputTextTokenCount }, headers) => ({
    vectors: [embedding],
    tokens: asCount(inputTextTokenCount) || readTokenCountHeader(headers),
  }),
};

const TITAN_MULTIMODAL: EmbeddingApi = {
  ...TITAN,
  buildBody: ([inputText], outputEmbeddingLength, extras) => ({
    ...extras,
    inputText,
    embeddingConfig: outputEmbeddingLength && { outputEmbeddingLength },
  }),
};

const COHERE: EmbeddingApi = {
  maxTexts: 96,
  // Cohere requires an input type, for which OpenAI's request has no field.
  buildBody: (texts, output_dimension, extras) => ({
    input_type: 'search_document',
    ...extras,
    texts,
    output_dimension,
  }),
  parseResponse: ({ embeddings }, headers) => ({
    vectors: asArray(asObject(embeddings).float ?? embeddings),
    tokens: readTokenCountHeader(headers),
  }),
};

const API_BY_MODEL: [RegExp, EmbeddingApi][] = [
  [/titan-embed-(text-v1|g1-text)/, { ...TITAN, fixedDimensions: 1536 }],
  [/titan-embed-image/, TITAN_MULTIMODAL],
  [/titan-embed/, TITAN],
  [/cohere\.embed-\w+-v3/, { ...COHERE, fixedDimensions: 1024 }],
  [/cohere\.embed/, COHERE],
];

export function findEmbeddingApi(model: string): EmbeddingApi | undefined {
  return API_BY_MODEL.find(([pattern]) => pattern.test(model))?.[1];
}

function readTokenCountHeader(headers: IncomingHttpHeaders): number {
  return asCount(Number(headers['x-amzn-bedrock-input-token-count']));
}
