import { asArray, asCount, asObject } from '../../json/values.ts';
import type { EmbeddingApi } from '../embeddings/batches.ts';
import { throwIfFailed } from './errors.ts';

export interface EmbeddingMethod extends EmbeddingApi {
  method: string;
}

/** `modelResourceName` has the form `models/NAME`. The API requires it in every item of the batch. */
export function createBatchEmbedMethod(modelResourceName: string): EmbeddingMethod {
  return {
    method: 'batchEmbedContents',
    maxTexts: 100,
    buildBody: (texts, outputDimensionality, extraFields) => ({
      requests: texts.map((text) => ({
        ...extraFields,
        model: modelResourceName,
        content: { parts: [{ text }] },
        outputDimensionality,
      })),
    }),
    parseResponse: (response) => {
      throwIfFailed(response);
      return {
        vectors: asArray(response.embeddings).map((embedding) => asObject(embedding).values),
        tokens: asCount(asObject(response.usageMetadata).promptTokenCount),
      };
    },
  };
}
