import { createHash, randomBytes } from 'node:crypto';

/** The `bsk_` prefix lets users and secret scanners distinguish a Bursar key from a provider key. */
export function generateKey(): string {
  return `bsk_${randomBytes(24).toString('hex')}`;
}

export function hashKey(key: string): string {
  return createHash('sha256').update(key).digest('hex');
}
