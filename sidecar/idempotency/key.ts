import { hash } from 'node:crypto';
import type { IdempotencyLock } from '../../ledger/client/entries.ts';
import type { ParsedRequest } from '../protocols/request.ts';
import { createParamError } from '../protocols/validation.ts';

/** The key is hashed, so that a client's text never becomes part of a Redis key. */
export function parseIdempotencyKey({ route, headers, body }: ParsedRequest): IdempotencyLock | undefined {
  const key = headers['idempotency-key'];
  if (key === undefined) return undefined;
  if (typeof key !== 'string' || key.length < 1 || key.length > 255) {
    throw createParamError('Idempotency-Key', '1 to 255 characters');
  }
  return { key: hash('sha256', key, 'base64url'), fingerprint: hash('sha256', body.bytes, 'base64url') + route.path };
}
