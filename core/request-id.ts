/** Request ids: `req_` and a ULID. */

import { randomFillSync } from 'node:crypto';

const ALPHABET = '0123456789ABCDEFGHJKMNPQRSTVWXYZ';
const PREFIX = 'req_';
const TIME_LENGTH = 10;
const RANDOM_LENGTH = 16;

export const REQUEST_ID_PATTERN: RegExp = /^req_[0-9A-HJKMNP-TV-Z]{26}$/;
export const REQUEST_ID_HELP = '"req_" and 26 uppercase letters and digits, as in the X-Request-Id header';

// Generated in bulk. ULID packages fetch random bytes per character, which costs more than the rest of a request.
const randomBytes = Buffer.alloc(RANDOM_LENGTH * 256);
let randomText = '';
let randomOffset = 0;
let cachedTimePrefix = '';
let cachedTimeMs = 0;

export function generateRequestId(nowMs: number = Date.now()): string {
  if (randomOffset === randomText.length) {
    randomFillSync(randomBytes);
    for (let index = 0; index < randomBytes.length; index++)
      randomBytes[index] = ALPHABET.charCodeAt((randomBytes[index] ?? 0) % 32);
    randomText = randomBytes.toString('latin1');
    randomOffset = 0;
  }
  if (nowMs !== cachedTimeMs) {
    cachedTimeMs = nowMs;
    const digits = nowMs.toString(32).padStart(TIME_LENGTH, '0');
    cachedTimePrefix = PREFIX + Array.from(digits, (digit) => ALPHABET[Number.parseInt(digit, 32)]).join('');
  }
  randomOffset += RANDOM_LENGTH;
  return cachedTimePrefix + randomText.slice(randomOffset - RANDOM_LENGTH, randomOffset);
}

export function parseRequestIdTimeMs(id: string): number {
  const digits = id.slice(PREFIX.length, PREFIX.length + TIME_LENGTH);
  return [...digits].reduce((ms, digit) => ms * 32 + ALPHABET.indexOf(digit), 0);
}
