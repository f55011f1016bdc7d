import { ApiError } from '../../../core/errors.ts';
import type { JsonBody } from '../../json/json-body.ts';
import { messagesClientCodec } from '../../protocols/messages/client-codec.ts';
import { MessagesCompactor } from '../../protocols/messages/compactor.ts';
import { createParamError, parseOptionalBoolean, parseOptionalInteger } from '../../protocols/validation.ts';
import { defineJsonRoute, type ParsedBody } from '../json-route.ts';
import { MessagesRequestScanner } from './request-scanner.ts';

/**
 * Deliberately excluded: `speed` multiplies the price that the admin chose; `inference_geo`, `fallbacks` and
 * `fallback_credit_token` select the region or model; and `billing_policy` selects the account.
 */
const PROMPT_FIELDS = `cache_control compaction context_management mcp_servers messages model output_config
  output_format resumption system thinking tool_choice tools`;
const GENERATION_FIELDS = `container diagnostics max_tokens metadata server_timeout_minutes service_tier stop_sequences
  stream temperature top_k top_p`;

/**
 * A thread stores the history at the provider, where it cannot be measured for the hold or sent to a fallback. The
 * official SDK's tool runner requests a thread by default, and sends full histories after receiving these `details`.
 */
const THREAD_ERROR = new ApiError(
  'unsupported_parameter',
  'thread is not supported; send the whole history in messages',
  {
    param: 'thread',
    extra: { details: { error_code: 'thread_unsupported_request', unsupported: ['thread'] } },
  },
);

export const messagesRoute = defineJsonRoute({
  path: '/v1/messages',
  aliases: ['/messages'],
  operation: 'chat',
  fields: `${PROMPT_FIELDS} ${GENERATION_FIELDS}`,
  costField: 'max_tokens',
  parseBody: (body) => parseBody(body, false),
  errorEnvelope: { type: 'error' },
  createCompactor: () => new MessagesCompactor(),
  codec: messagesClientCodec,
});

export const countTokensRoute = defineJsonRoute({
  path: '/v1/messages/count_tokens',
  aliases: ['/messages/count_tokens'],
  operation: 'chat',
  isFree: true,
  fields: PROMPT_FIELDS,
  costField: 'messages',
  parseBody: (body) => parseBody(body, true),
  errorEnvelope: { type: 'error' },
  buildEstimateResponse: ({ estimate }) => ({ input_tokens: estimate.estimatedInputTokens }),
});

function parseBody(body: JsonBody, isTokenCount: boolean): ParsedBody {
  const { value } = body;
  if (value.thread) throw THREAD_ERROR;
  // A cap of 0 fills the prompt cache and generates nothing.
  const outputCap = isTokenCount ? 0 : parseOptionalInteger(value.max_tokens, 'max_tokens', 0, 2 ** 31 - 1);
  const scanner = new MessagesRequestScanner(body);
  if (outputCap === undefined) throw createParamError('max_tokens', 'set to an integer');
  scanner.scanDiagnostics(body);
  const { storedState, delegatedModels } = scanner;
  const stream = !isTokenCount && parseOptionalBoolean(value.stream, 'stream');
  return { estimate: scanner.buildEstimate(outputCap), stream, storedState, delegatedModels };
}
