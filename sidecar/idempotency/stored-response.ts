/** The stored format of a successful response: one line of JSON with its headers, followed by its body. */

import { ApiError } from '../../core/errors.ts';
import type { Replay } from '../../ledger/scripts/outcomes.ts';
import { RESOURCE_LIMITS } from '../resource-limits.ts';

/** Stored in place of a response that is too large, so that its idempotency key still counts as used. */
const TOO_LARGE_MARKER = '';

/** `body` is undefined for a stream that exceeded the recorder's size limit. */
export function encodeStoredResponse(headers: string[], body: Buffer | string | undefined): Buffer | string {
  if (body === undefined || Buffer.byteLength(body) > RESOURCE_LIMITS.maxStoredResponseBytes) return TOO_LARGE_MARKER;
  const headerLine = `${JSON.stringify(headers)}\n`;
  return typeof body === 'string' ? headerLine + body : Buffer.concat([Buffer.from(headerLine), body]);
}

/** Throws a 413 if the original response was too large to store. */
export function decodeStoredResponse({ response, requestId }: Replay): { headers: string[]; body: Buffer } {
  if (!response) {
    const limit = `the limit is ${RESOURCE_LIMITS.maxStoredResponseBytes / 2 ** 20} MiB, within the organization's total`;
    const message = `${requestId} already succeeded with this key, but its response was too big to store (${limit}); it was not run again`;
    throw new ApiError('request_too_large', message, { param: 'Idempotency-Key' });
  }
  const newlineIndex = response.indexOf('\n');
  return { headers: JSON.parse(response.toString('utf8', 0, newlineIndex)), body: response.subarray(newlineIndex + 1) };
}
