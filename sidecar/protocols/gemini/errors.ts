/** Parses and classifies the errors of Google's APIs. */

import type { IncomingHttpHeaders } from 'node:http';
import { DAY_MS } from '../../../core/periods.ts';
import { asArray, asObject, asString, type JsonObject, tryParseJson } from '../../json/values.ts';
import { classifyStatus, type FailureKind, ProviderFailure, parseRetryAfterMs } from '../failure.ts';

export function parseErrorResponse(status: number, headers: IncomingHttpHeaders, body: string): ProviderFailure {
  const parsed = tryParseJson(body);
  // The streaming method can wrap its error in an array.
  const { error } = asObject(Array.isArray(parsed) ? parsed[0] : parsed);
  return createFailure(asObject(error), status, parseRetryAfterMs(headers));
}

/** Throws a `ProviderFailure` if a 2xx body or a stream frame contains an error. */
export function throwIfFailed(body: JsonObject): void {
  if (!body.error) return;
  const error = asObject(body.error);
  const code = Number(error.code);
  throw createFailure(error, code >= 400 && code < 600 ? code : undefined, undefined);
}

function createFailure(error: JsonObject, status: number | undefined, defaultMs: number | undefined): ProviderFailure {
  const details = asArray(error.details).map(asObject);
  const delayMs = details.map(({ retryDelay }) => Number.parseFloat(asString(retryDelay)) * 1000).find((ms) => ms >= 0);
  const retryAfterMs = delayMs === undefined ? defaultMs : Math.min(delayMs, DAY_MS);
  return new ProviderFailure(classifyError(error, details, status), asString(error.message), { status, retryAfterMs });
}

function classifyError(error: JsonObject, details: JsonObject[], status: number | undefined): FailureKind {
  // An invalid key, disabled billing and an unsupported country all have status 400.
  if (details.some(({ reason }) => /^(API_KEY_|BILLING_)/.test(asString(reason)))) return 'account';
  if (error.status === 'FAILED_PRECONDITION') return 'account';
  // An exhausted daily quota has a `retryDelay` of seconds, but a retry after that delay still fails.
  const quotas = details.flatMap(({ violations }) => asArray(violations));
  if (quotas.some((quota) => asString(asObject(quota).quotaId).includes('PerDay'))) return 'account';
  // Status 499 is CANCELLED, which here means that Google's backend aborted the request.
  if (status === 499) return 'overloaded';
  return status === undefined ? 'failed' : classifyStatus(status);
}
