import type { IncomingHttpHeaders } from 'node:http';
import { DAY_MS } from '../../core/periods.ts';

export type FailureKind =
  /** The request is invalid, so another endpoint would also reject it. */
  | 'rejected'
  /** The provider account has an invalid credential or no credit. */
  | 'account'
  | 'model-gone'
  | 'rate-limited'
  | 'overloaded'
  | 'failed'
  /** A 2xx response that is truncated or malformed. The provider has probably billed it. */
  | 'unreadable'
  /** The sidecar aborted the request, because the client disconnected or the sidecar is shutting down. */
  | 'cancelled';

export interface FailureDetails {
  /** The HTTP status, or the equivalent status of an error embedded in a 200 response. */
  status?: number | undefined;
  retryAfterMs?: number | undefined;
  param?: string | undefined;
}

/** One attempt's failure. `message` may come from the provider, so it is redacted for clients and never logged. */
export class ProviderFailure {
  readonly kind: FailureKind;
  readonly message: string;
  readonly details: FailureDetails;

  constructor(kind: FailureKind, message: string, details: FailureDetails = {}) {
    this.kind = kind;
    this.message = message;
    this.details = details;
  }
}

/** The default classification, used when the response body has no more specific error. */
export function classifyStatus(status: number): FailureKind {
  if (status === 429) return 'rate-limited';
  if ([408, 502, 503, 504, 529].includes(status)) return 'overloaded';
  if ([401, 402, 403, 407].includes(status)) return 'account';
  if (status === 404 || status === 410) return 'model-gone';
  return status >= 400 && status < 500 && status !== 424 ? 'rejected' : 'failed';
}

export function parseRetryAfterMs(headers: IncomingHttpHeaders): number | undefined {
  const retryAfter = String(headers['retry-after']);
  const candidatesMs = [
    Number.parseFloat(String(headers['retry-after-ms'])),
    /^[\d.]+$/.test(retryAfter) ? Number(retryAfter) * 1000 : Date.parse(retryAfter) - Date.now(),
  ];
  const delayMs = candidatesMs.find((ms) => ms >= 0);
  return delayMs === undefined ? undefined : Math.min(delayMs, DAY_MS);
}

export function createTooLargeFailure(subject: string, limitBytes: number): ProviderFailure {
  return new ProviderFailure('unreadable', `${subject} is larger than ${limitBytes / 2 ** 20} MiB`);
}
