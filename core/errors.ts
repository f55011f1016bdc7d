/** The error codes and response format shared by the sidecar and the management API. */

const ERRORS = {
  invalid_request: [400, 'invalid_request', false],
  unsupported_parameter: [400, 'invalid_request', false],
  provider_http_4xx: [400, 'invalid_request', false],
  approval_required: [400, 'invalid_request', false],
  invalid_api_key: [401, 'authentication', false],
  insufficient_funds: [402, 'insufficient_funds', false],
  budget_exceeded: [402, 'insufficient_funds', false],
  permission: [403, 'permission', false],
  insufficient_scope: [403, 'permission', false],
  not_found: [404, 'not_found', false],
  idempotency_key_reused: [409, 'invalid_request', false],
  idempotency_in_progress: [409, 'invalid_request', true],
  request_too_large: [413, 'invalid_request', false],
  capability_unsupported: [422, 'capability_unsupported', false],
  no_eligible_route: [422, 'capability_unsupported', false],
  operation_unsupported: [422, 'capability_unsupported', false],
  rate_limit: [429, 'rate_limit', true],
  provider_rate_limit: [429, 'rate_limit', true],
  internal: [500, 'internal', false],
  provider_error: [502, 'provider_error', true],
  overloaded: [503, 'overloaded', true],
  funds_contended: [503, 'overloaded', true],
  ledger_unavailable: [503, 'overloaded', true],
} as const satisfies Record<string, [status: number, type: string, retriable: boolean]>;

export type ErrorCode = keyof typeof ERRORS;
export const ERROR_CODES = Object.keys(ERRORS) as ErrorCode[];

export interface ErrorDetails {
  param?: string | undefined;
  retryAfterMs?: number | undefined;
  /** Additional response headers, as a flat list of names and values. */
  headers?: string[];
  /** Additional fields of the response body's `error` object. */
  extra?: Record<string, string | object>;
  /** `status` and `retriable` override the code's defaults in `ERRORS`. */
  status?: number;
  retriable?: boolean;
}

export interface ErrorFields {
  type: string;
  message: string;
  code: ErrorCode;
  param: string | null;
  request_id: string;
  retriable: boolean;
}

/** An error that is sent to the client. Its `stack` has no frames. */
export class ApiError extends Error {
  static {
    ApiError.prototype.name = 'ApiError';
  }

  readonly code: ErrorCode;
  readonly status: number;
  readonly retriable: boolean;
  readonly details: ErrorDetails;

  constructor(code: ErrorCode, message: string, details: ErrorDetails = {}) {
    // Rejections are frequent, and capturing a stack trace costs more than the rest of a request.
    const { stackTraceLimit } = Error;
    Error.stackTraceLimit = 0;
    super(message);
    Error.stackTraceLimit = stackTraceLimit;
    this.code = code;
    this.status = details.status ?? ERRORS[code][0];
    this.retriable = details.retriable ?? ERRORS[code][2];
    this.details = details;
  }

  /** Maps any other thrown value to a generic `internal` error, because its message may contain a secret. */
  static from(thrown: unknown): ApiError {
    if (thrown instanceof ApiError) return thrown;
    return new ApiError('internal', 'an unexpected error occurred; quote the request id', { retriable: true });
  }

  toFields(requestId: string): ErrorFields {
    const { code, message, retriable, details } = this;
    const param = details.param ?? null;
    return { type: ERRORS[code][1], message, code, param, request_id: requestId, retriable, ...details.extra };
  }

  /** Returns a flat list of header names and values. The official SDKs retry by these headers and ignore the body. */
  getHeaders(): string[] {
    const headers = ['X-Should-Retry', String(this.retriable), ...(this.details.headers ?? [])];
    const retryAfterMs = this.details.retryAfterMs ?? (this.status === 429 ? 1000 : undefined);
    if (this.retriable && retryAfterMs !== undefined) {
      const roundedMs = Math.max(1, Math.ceil(retryAfterMs));
      headers.push('Retry-After', String(Math.ceil(roundedMs / 1000)), 'Retry-After-Ms', String(roundedMs));
    }
    return headers;
  }
}

/** Quotes client-supplied `text` for an error message, truncated to 100 characters. */
export function quoteTruncated(text: string): string {
  return JSON.stringify(text.length > 100 ? `${text.slice(0, 100)}…` : text);
}
