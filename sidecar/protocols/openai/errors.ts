/** Parses and classifies the errors of OpenAI and compatible servers. */

import type { IncomingHttpHeaders } from 'node:http';
import { asObject, asString, isObject, type JsonObject, tryParseJson } from '../../json/values.ts';
import { classifyStatus, type FailureKind, ProviderFailure, parseRetryAfterMs } from '../failure.ts';

/** Matched against an error's `code` and `type`. A match takes precedence over the HTTP status. */
const KIND_BY_CODE: [RegExp, FailureKind][] = [
  [/insufficient_quota|credit_balance_exhausted|(usage|spend)_limit_exceeded|billing_|invalid_api_key/, 'account'],
  [/model_not_found|model_decommissioned|invalid_model|DeploymentNotFound/, 'model-gone'],
  [/exceed_context_size_error|context_length_exceeded|previous_response_not_found/, 'rejected'],
];

/** The equivalent HTTP status of an error inside a 200 response, which often states none. */
const STATUS_BY_CODE: [RegExp, number][] = [
  [/rate_limit|slow_down|insufficient_quota/, 429],
  [/overloaded|unavailable|timeout/, 503],
  [/invalid_|content_?filter|_policy|moderation_blocked|(^|_)image(_| )/i, 400],
];

/** A 404 for expired or unknown stored state, which does not mean that the model is missing. */
const MISSING_STATE_MESSAGE =
  /^(no such )?(item|(previous )?response|conversation|files?|container|vector store|prompt)\b/i;

/** Groq returns this status when its flex tier has no capacity. */
const NO_FLEX_CAPACITY_STATUS = 498;

export function parseErrorResponse(status: number, headers: IncomingHttpHeaders, text: string): ProviderFailure {
  const parsed = tryParseJson(text);
  // Gemini's compatible endpoint wraps its error in an array.
  const body = asObject(Array.isArray(parsed) ? parsed[0] : parsed);
  return createFailure(body, status, parseRetryAfterMs(headers));
}

export function hasError(body: JsonObject): boolean {
  return Boolean(body.error) || body.object === 'error';
}

/** Throws the error in a parsed 2xx body, if any. Returns the body, or an empty object if it is not an object. */
export function validateResponseBody(parsed: unknown): JsonObject {
  const body = asObject(parsed);
  if (hasError(body)) throw parseEmbeddedError(body);
  return body;
}

/** Returns the JSON object in an SSE frame's `data`. Throws a `ProviderFailure` if `data` is anything else. */
export function parseFrameData(data: string, eventName: string | undefined): JsonObject {
  const parsed = tryParseJson(data);
  if (isObject(parsed)) return parsed;
  if (eventName === 'error') throw parseEmbeddedError({ error: data });
  throw new ProviderFailure('unreadable', 'a frame is not a JSON object');
}

/** Parses an error that arrived with a 2xx status, as the response body or as a stream frame. */
export function parseEmbeddedError(body: JsonObject): ProviderFailure {
  const error = unwrapError(body);
  const explicitStatus = [error.status_code, error.code, error.status]
    .map(Number)
    .find((code) => code >= 400 && code < 600);
  const inferredStatus = STATUS_BY_CODE.find(([pattern]) => pattern.test(formatCodeAndType(error)))?.[1];
  return createFailure(body, explicitStatus ?? inferredStatus);
}

function createFailure(body: JsonObject, status: number | undefined, retryAfterMs?: number): ProviderFailure {
  const error = unwrapError(body);
  const text = typeof body.error === 'string' ? body.error : (error.message ?? error.detail ?? '');
  const message = typeof text === 'string' ? text : JSON.stringify(text);
  const param = asString(error.param) || undefined;
  return new ProviderFailure(classifyError(error, status), message, { status, retryAfterMs, param });
}

function classifyError(error: JsonObject, status: number | undefined): FailureKind {
  const kind = KIND_BY_CODE.find(([pattern]) => pattern.test(formatCodeAndType(error)))?.[1];
  if (kind) return kind;
  if (status === 404 && MISSING_STATE_MESSAGE.test(asString(error.message))) return 'rejected';
  if (status === NO_FLEX_CAPACITY_STATUS) return 'overloaded';
  // OpenRouter returns 403 when its moderation flags the prompt.
  if (status === 403 && asObject(error.metadata).reasons) return 'rejected';
  if (status === 400 && JSON.stringify(error.details ?? '').includes('API_KEY_INVALID')) return 'account';
  return status === undefined ? 'failed' : classifyStatus(status);
}

/** Mistral and older vLLM put the error's fields at the top level instead of under `error`. */
function unwrapError(body: JsonObject): JsonObject {
  return isObject(body.error) ? body.error : body;
}

function formatCodeAndType(error: JsonObject): string {
  return `${asString(error.code)} ${asString(error.type)}`;
}
