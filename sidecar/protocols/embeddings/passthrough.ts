/** Passes embeddings requests and responses through to and from an OpenAI-compatible server. */

import { NO_USAGE } from '../../../pricing/usage.ts';
import { asArray, asCount, asObject, tryParseJson } from '../../json/values.ts';
import { ProviderFailure } from '../failure.ts';
import { validateResponseBody } from '../openai/errors.ts';
import type { PassthroughApi } from '../openai/passthrough.ts';

const VECTOR_KEY = Buffer.from('"embedding"');
/** Matches a complete vector, as numbers or base64, but not one that is truncated or has other content. */
const VECTOR = /^"embedding"\s*:\s*(?:\[\s*-?\d[-+.\deE,\s]*\]|"[\w+/=\\]+")/;

export const EMBEDDINGS_API: PassthroughApi = {
  parseResponse: (_request, body, meter) => {
    const { data, usage } = validateResponseBody(tryParseJson(stripVectors(body)));
    // Voyage reports only a total.
    const input = asCount(asObject(usage).prompt_tokens) || asCount(asObject(usage).total_tokens);
    if (input > 0) meter.reportUsage({ ...NO_USAGE, input }, true);
    const items = asArray(data);
    if (items.length === 0 || items.some((item) => asObject(item).embedding !== '[vector]')) {
      throw new ProviderFailure('unreadable', 'the response body is not a list of embeddings');
    }
    return { contentType: 'application/json', body };
  },
  createStreamReader: () => {
    throw new Error('embeddings are never streamed');
  },
};

/**
 * Replaces each vector with a placeholder. Vectors are most of the body, and decoding them one at a time lets V8
 * collect them in the young generation, unlike one large string.
 */
function stripVectors(body: Buffer): string {
  let json = '';
  for (let start = 0, end = 0; start < body.length; start = end) {
    end = body.indexOf(VECTOR_KEY, start + 1);
    if (end < 0) end = body.length;
    const text = body.toString('utf8', start, end);
    const vector = VECTOR.exec(text)?.[0];
    // Decode the remainder again, because a slice of `text` would retain the whole string.
    json += vector ? `"embedding":"[vector]"${body.toString('utf8', start + Buffer.byteLength(vector), end)}` : text;
  }
  return json;
}
