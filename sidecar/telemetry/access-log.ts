/** The access log, with one line per request. It never contains a prompt, a key or a provider's message. */

import type { IncomingHttpHeaders } from 'node:http';
import { formatUsd } from '../../core/money.ts';
import type { Charge } from '../metering/charge.ts';
import type { Route } from '../protocols/request.ts';
import type { Logger } from './log.ts';

/** The status and code of a client disconnect in records, logs and metrics. It is never sent to a client. */
export const CLIENT_CLOSED_REQUEST = { status: 499, code: 'caller_hung_up' };

const TRACEPARENT_PATTERN = /^[\da-f]{2}-[\da-f]{32}-[\da-f]{16}-[\da-f]{2}$/;

/** The stages of a request fill in these fields, and the log line and the metrics are derived from them. */
export class AccessLogEntry {
  readonly requestId: string;
  readonly headers: IncomingHttpHeaders;
  readonly startedAtMs: number = performance.now();
  route: Route | undefined;
  caller: string | undefined;
  model: string | undefined;
  replayedRequestId: string | undefined;
  holdNanoUsd = 0n;
  attemptCount = 0;
  firstContentAtMs: number | undefined;
  charge: Charge | undefined;
  status = 0;
  errorCode: string | undefined;
  isClientDisconnected = false;

  constructor(requestId: string, headers: IncomingHttpHeaders) {
    this.requestId = requestId;
    this.headers = headers;
  }
}

/** pino omits the fields that are undefined. */
export function logRequest(log: Logger, entry: AccessLogEntry, durationMs: number): void {
  const { charge } = entry;
  const { traceparent, 'x-request-id': clientRequestId } = entry.headers;
  const fields = {
    request_id: entry.requestId,
    status: entry.status,
    duration_ms: Math.round(durationMs),
    route: entry.route?.path,
    code: entry.errorCode,
    caller: entry.caller,
    model: entry.model,
    provider: charge?.candidate.endpoint.provider.name,
    cost: charge && formatUsd(charge.costNanoUsd),
    input_tokens: charge && charge.usage.input + charge.usage.cacheRead + charge.usage.cacheWrite,
    output_tokens: charge?.usage.output,
    estimated: charge?.isEstimated || undefined,
    attempts: entry.attemptCount > 1 ? entry.attemptCount : undefined,
    hung_up: entry.isClientDisconnected || undefined,
    replay_of: entry.replayedRequestId,
    caller_request_id: clientRequestId?.slice(0, 200) || undefined,
    traceparent: traceparent && TRACEPARENT_PATTERN.test(String(traceparent)) ? traceparent : undefined,
  };
  log.info(fields, 'request');
}

/** Logs only the error's name and stack frames, because its message could quote a prompt or a credential. */
export function logInternalError(log: Logger, requestId: string, thrown: unknown): void {
  const { name = 'unknown', message = '', stack = '' } = thrown instanceof Error ? thrown : {};
  const frames = stack.replace(message, '').split('\n').slice(1);
  log.error({ request_id: requestId, error: name, stack: frames.map((frame) => frame.trim()) }, 'unexpected error');
}
