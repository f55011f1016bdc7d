/** Parses and classifies Anthropic's errors. */

import type { IncomingHttpHeaders } from 'node:http';
import { asObject, asString, type JsonObject, tryParseJson } from '../../json/values.ts';
import { classifyStatus, ProviderFailure, parseRetryAfterMs } from '../failure.ts';

/** The equivalent HTTP status of an error inside a 200 response. */
const STATUS_BY_TYPE = new Map([
  ['invalid_request_error', 400],
  ['authentication_error', 401],
  ['billing_error', 402],
  ['permission_error', 403],
  ['not_found_error', 404],
  ['conflict_error', 409],
  ['request_too_large', 413],
  ['rate_limit_error', 429],
  ['api_error', 500],
  ['timeout_error', 504],
  ['overloaded_error', 529],
]);

/** An exhausted balance or spend limit arrives as a 400 or 429 that only its message identifies. */
const BILLING_ERROR_MESSAGE =
  /^(Your credit balance is too low|You have reached your (specified )?(workspace )?API usage limits)/;
/** A 404 for stored state named in the request. Any other 404 means a misconfigured model or base URL. */
const MISSING_STATE_MESSAGE = /\b(file|container|skill)/i;

export function parseErrorResponse(status: number, headers: IncomingHttpHeaders, body: string): ProviderFailure {
  return createFailure(asObject(tryParseJson(body)), status, headers);
}

export function parseEmbeddedError(body: JsonObject): ProviderFailure {
  return createFailure(body, STATUS_BY_TYPE.get(asString(asObject(body.error).type)), {});
}

function createFailure(body: JsonObject, status: number | undefined, headers: IncomingHttpHeaders): ProviderFailure {
  const error = asObject(body.error);
  const message = asString(error.message ?? body.error);
  let kind = status === undefined ? 'failed' : classifyStatus(status);
  const errorCode = asString(asObject(error.details).error_code);
  if (errorCode.endsWith('spend_limit_reached') || BILLING_ERROR_MESSAGE.test(message)) {
    kind = 'account';
  } else if (status === 404 && !message.startsWith('model') && MISSING_STATE_MESSAGE.test(message)) {
    kind = 'rejected';
  }
  return new ProviderFailure(kind, message, { status, retryAfterMs: parseRetryAfterMs(headers) });
}
