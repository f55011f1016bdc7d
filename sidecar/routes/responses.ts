import type { JsonBody } from '../json/json-body.ts';
import { DeltaCompactor } from '../protocols/delta-compactor.ts';
import { ResponsesRequestScanner } from '../protocols/responses/request-scanner.ts';
import {
  createParamError,
  createUnmeterableError,
  parseOptionalArray,
  parseOptionalBoolean,
  parseOptionalInteger,
  parseOptionalObject,
  parseOptionalOutputCap,
} from '../protocols/validation.ts';
import { defineJsonRoute, type ParsedBody } from './json-route.ts';

const FIELDS = `background client_metadata context_management conversation image include input instructions
  max_output_tokens max_tool_calls metadata model moderation parallel_tool_calls previous_response_id prompt
  prompt_cache_key prompt_cache_options prompt_cache_retention reasoning safety_identifier service_tier store stream
  stream_options temperature text tool_choice tools top_logprobs top_p truncation user`;

/** Observed chat templates use up to about 80 tokens. On other routes, the messages' JSON syntax covers them. */
const CHAT_TEMPLATE_TOKENS = 128;

export const responsesRoute = defineJsonRoute({
  path: '/v1/responses',
  operation: 'chat',
  fields: FIELDS,
  costField: 'max_output_tokens',
  parseBody,
  createCompactor: () => new DeltaCompactor(),
});

function parseBody(body: JsonBody): ParsedBody {
  const { value } = body;
  if (parseOptionalBoolean(value.background, 'background'))
    throw createUnmeterableError('background', 'a background response');
  // `input` is optional if the request references stored state.
  const input = value.input ?? ((value.previous_response_id ?? value.conversation ?? value.prompt) ? [] : undefined);
  if (typeof input !== 'string' && !Array.isArray(input))
    throw createParamError('input', 'a string or an array of items');
  parseOptionalArray(value.tools, 'tools');
  parseOptionalObject(value.text, 'text');

  const scanner = new ResponsesRequestScanner(body);
  const outputCap = parseOptionalOutputCap(value.max_output_tokens, 'max_output_tokens');
  const estimate = scanner.estimator.buildEstimate(outputCap);
  const maxToolCalls = parseOptionalInteger(value.max_tool_calls, 'max_tool_calls', 0, 1_000_000);
  estimate.maxInputTokens += CHAT_TEMPLATE_TOKENS;
  if (scanner.hostedTools.hasTools) estimate.upperBounds = scanner.hostedTools.getUpperBounds(maxToolCalls);
  if (scanner.hasLongCacheTtl) estimate.cacheWrite1h = true;
  if (typeof value.service_tier === 'string' && value.service_tier !== 'auto') {
    estimate.priceContext = { service_tier: value.service_tier };
  }
  return { estimate, storedState: scanner.storedState, stream: parseOptionalBoolean(value.stream, 'stream') };
}
