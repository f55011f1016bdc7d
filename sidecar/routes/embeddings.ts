import type { JsonBody } from '../json/json-body.ts';
import { parseEmbeddingRequest } from '../protocols/embeddings/read-request.ts';
import { BYTES_PER_TOKEN, type UsageEstimate } from '../protocols/usage-estimate.ts';
import { defineJsonRoute, type ParsedBody } from './json-route.ts';

/** Some tokenizers add start and end tokens to each input, and some servers add a task prefix. */
const ADDED_TOKENS_PER_INPUT = 16;

export const embeddingsRoute = defineJsonRoute({
  path: '/v1/embeddings',
  operation: 'embedding',
  fields: 'dimensions encoding_format input model user',
  costField: 'input',
  parseBody,
});

function parseBody({ value }: JsonBody): ParsedBody {
  const { inputs } = parseEmbeddingRequest(value);
  const isText = 'texts' in inputs;
  const sizes = isText
    ? inputs.texts.map((text) => Buffer.byteLength(text))
    : inputs.tokenLists.map((ids) => ids.length);
  const totalSize = sizes.reduce((sum, size) => sum + size, 0);
  const estimate: UsageEstimate = {
    maxInputTokens: totalSize + sizes.length * ADDED_TOKENS_PER_INPUT,
    hasUnboundedInput: false,
    estimatedInputTokens: Math.max(sizes.length, isText ? Math.ceil(totalSize / BYTES_PER_TOKEN) : totalSize),
    outputCap: 0,
    choiceCount: 1,
  };
  return { estimate };
}
