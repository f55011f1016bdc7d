/** Parses and classifies Bedrock's errors. The body has only a message, and the error type is in a header. */

import type { IncomingHttpHeaders } from 'node:http';
import { asObject, asString, tryParseJson } from '../../json/values.ts';
import { classifyStatus, type FailureKind, ProviderFailure, parseRetryAfterMs } from '../failure.ts';

/** The equivalent HTTP status of an exception inside a stream. */
const STATUS_BY_TYPE: [RegExp, number][] = [
  [/^validation/i, 400],
  [/^accessDenied/i, 403],
  [/^modelTimeout/i, 408],
  [/^model(Stream)?Error/i, 424],
  [/^(throttling|modelNotReady|serviceQuotaExceeded)/i, 429],
  [/^internalServer/i, 500],
  [/^serviceUnavailable/i, 503],
];

/** Bedrock reports these as ValidationException, like an invalid request, so only the message identifies them. */
const KIND_BY_MESSAGE: [RegExp, FailureKind][] = [
  [/model identifier is invalid|on-demand throughput isn.t supported|reached the end of its life/i, 'model-gone'],
  [/^Operation not allowed|not allowed (for this account|from unsupported countries)/i, 'account'],
];

export function parseErrorResponse(status: number, headers: IncomingHttpHeaders, body: string): ProviderFailure {
  const message = parseErrorMessage(body);
  const kind = classifyError(status, asString(headers['x-amzn-errortype']), message);
  return new ProviderFailure(kind, message, { status, retryAfterMs: parseRetryAfterMs(headers) });
}

export function createStreamFailure(type: string, message: string): ProviderFailure {
  const status = STATUS_BY_TYPE.find(([pattern]) => pattern.test(type))?.[1];
  const kind = status === undefined ? 'failed' : classifyError(status, type, message);
  return new ProviderFailure(kind, message, { status });
}

export function parseErrorMessage(body: string): string {
  const { message, Message } = asObject(tryParseJson(body));
  return asString(message ?? Message);
}

function classifyError(status: number, type: string, message: string): FailureKind {
  // This error has status 400, but the same request can succeed later or on another endpoint.
  if (type.startsWith('ServiceQuotaExceeded')) return 'rate-limited';
  const kindByMessage = status === 400 ? KIND_BY_MESSAGE.find(([pattern]) => pattern.test(message))?.[1] : undefined;
  return kindByMessage ?? classifyStatus(status);
}
