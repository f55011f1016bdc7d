/** Vertex has two methods for embeddings, and each model supports one of them. */

import { asArray, asCount, asObject } from '../../json/values.ts';
import type { EmbeddingMethod } from '../../protocols/gemini/embeddings.ts';
import { throwIfFailed } from '../../protocols/gemini/errors.ts';

const PREDICT: EmbeddingMethod = {
  method: 'predict',
  maxTexts: 250,
  // The limit is 20,000 tokens per request, and dense text has about 2 bytes per token.
  maxBytes: 40_000,
  buildBody: (texts, outputDimensionality, extras) => ({
    instances: texts.map((content) => ({ ...extras, content })),
    parameters: { outputDimensionality },
  }),
  parseResponse: (response) => {
    throwIfFailed(response);
    const embeddings = asArray(response.predictions).map((prediction) => asObject(asObject(prediction).embeddings));
    return {
      vectors: embeddings.map(({ values }) => values),
      tokens: embeddings.reduce((sum, { statistics }) => sum + asCount(asObject(statistics).token_count), 0),
    };
  },
};

const EMBED_CONTENT: EmbeddingMethod = {
  method: 'embedContent',
  maxTexts: 1,
  buildBody: ([text], outputDimensionality, extras) => ({
    content: { parts: [{ text }] },
    embedContentConfig: { ...extras, outputDimensionality },
  }),
  parseResponse: (response) => {
    throwIfFailed(response);
    const tokens = asCount(asObject(response.usageMetadata).promptTokenCount);
    return { vectors: [asObject(response.embedding).values], tokens };
  },
};

export function getEmbeddingMethod(model: string): EmbeddingMethod {
  if (model.includes('gemini-embedding-001')) return { ...PREDICT, maxTexts: 1 };
  return /gemini|maas/.test(model) ? EMBED_CONTENT : PREDICT;
}
