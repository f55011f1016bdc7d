import type { JsonObject } from '../../json/values.ts';
import { createParamError, parseOptionalInteger } from '../validation.ts';

interface EmbeddingRequest {
  /** One input per vector. Token ids are specific to the tokenizer that produced them. */
  inputs: { texts: string[] } | { tokenLists: number[][] };
  dimensions: number | undefined;
  /** The official SDKs request base64, and decode the response without checking its encoding. */
  base64: boolean;
}

/** Throws an `ApiError` for an invalid body, so never for one that the embeddings route has already parsed. */
export function parseEmbeddingRequest(value: JsonObject): EmbeddingRequest {
  const format = value.encoding_format ?? 'float';
  if (format !== 'float' && format !== 'base64') throw createParamError('encoding_format', '"float" or "base64"');
  return {
    inputs: parseInputs(value.input),
    dimensions: parseOptionalInteger(value.dimensions, 'dimensions', 1, 2 ** 31 - 1),
    base64: format === 'base64',
  };
}

function parseInputs(input: unknown): EmbeddingRequest['inputs'] {
  if (typeof input === 'string') return { texts: [input] };
  if (isTokenList(input)) return { tokenLists: [input] };
  if (Array.isArray(input) && input.length > 0) {
    if (input.every((item) => typeof item === 'string')) return { texts: input };
    if (input.every(isTokenList)) return { tokenLists: input };
  }
  throw createParamError('input', 'a string, an array of token ids, or a non-empty array of either');
}

function isTokenList(value: unknown): value is number[] {
  return Array.isArray(value) && value.length > 0 && value.every(Number.isInteger);
}
