/** Scans JSON bytes before parsing, to enforce size limits and to index top-level members and long strings. */

import { ApiError } from '../../core/errors.ts';
import { RESOURCE_LIMITS } from '../resource-limits.ts';

const SPACE = 0x20;
export const QUOTE = 0x22;
const COMMA = 0x2c;
const COLON = 0x3a;
export const BACKSLASH = 0x5c;
const OPEN_BRACKET = 0x5b;
const CLOSE_BRACKET = 0x5d;
const OPEN_BRACE = 0x7b;
const CLOSE_BRACE = 0x7d;

/** Minimum size for lazy decoding. A shorter string is cheaper to parse than to track. */
export const LONG_STRING_BYTES = 512;
/** The minimum is lower in a large body, whose parsed strings survive V8's young generation. */
export const LARGE_BODY = { bytes: 64 * 1024, longStringBytes: 160 };

/** Length of an escape sequence, indexed by the byte after the backslash; 0 for an invalid escape. */
export const ESCAPE_LENGTHS: Uint8Array = createByteTable('"\\/bfnrt', 2).fill(6, 0x75, 0x76);
const HEX_DIGITS = createByteTable('0123456789abcdefABCDEF', 1);

export interface JsonIndex {
  /** Byte offsets of the outermost opening bracket, each comma directly inside it, and the closing bracket. */
  boundaries: number[];
  /** Start and end offsets, excluding quotes, of each long string that is a member's value. Each is validated. */
  longStrings: number[];
}

/**
 * Throws if the nesting depth, value count or `maxMembers` limit is exceeded. Does not validate the syntax: for
 * malformed JSON, `boundaries` is meaningless.
 */
export function scanJson(bytes: Buffer, maxMembers = RESOURCE_LIMITS.maxTopLevelFields): JsonIndex {
  const { length } = bytes;
  const longStringBytes = length < LARGE_BODY.bytes ? LONG_STRING_BYTES : LARGE_BODY.longStringBytes;
  const words = createDataView(bytes);
  const boundaries: number[] = [];
  const longStrings: number[] = [];
  let depth = 0;
  let valueCount = 0;
  for (let position = 0; position < length; position++) {
    const byte = bytes[position];
    if (byte === QUOTE) {
      const end = findStringEnd(bytes, position + 1, words);
      // JSON.parse also fails at this string.
      if (end < 0) break;
      if (end - position > longStringBytes && isAfterColon(bytes, position)) longStrings.push(position + 1, end);
      position = end;
    } else if (byte === OPEN_BRACE || byte === OPEN_BRACKET) {
      valueCount++;
      if (++depth === 1) boundaries.push(position);
      else if (depth > RESOURCE_LIMITS.maxJsonDepth)
        throw createTooLargeError(`is nested more than ${RESOURCE_LIMITS.maxJsonDepth} levels deep`);
    } else if (byte === CLOSE_BRACE || byte === CLOSE_BRACKET) {
      if (--depth > 0) continue;
      boundaries.push(position);
      break;
    } else if (byte === COMMA) {
      valueCount++;
      if (depth === 1 && boundaries.push(position) > maxMembers) {
        throw createTooLargeError(`has more than ${maxMembers} top-level fields`);
      }
    }
  }
  if (valueCount > RESOURCE_LIMITS.maxJsonValues)
    throw createTooLargeError(`has more than ${RESOURCE_LIMITS.maxJsonValues} values`);
  return { boundaries, longStrings };
}

/** Returns the offset of the closing quote of the string whose content begins at `start`, or -1 if it is invalid. */
export function findStringEnd(bytes: Buffer, start: number, words = createDataView(bytes)): number {
  const { length } = bytes;
  let position = start;
  while (position < length) {
    for (; position + 4 <= length; position += 4) {
      const specialMask = findSpecialBytes(words.getInt32(position, true));
      if (specialMask === 0) continue;
      position += (31 - Math.clz32(specialMask & -specialMask)) >> 3;
      break;
    }
    const byte = bytes[position] ?? 0;
    if (byte === QUOTE) return position;
    const size = byte === BACKSLASH ? getEscapeLength(bytes, position) : Number(byte >= SPACE);
    if (size === 0) break;
    position += size;
  }
  return -1;
}

/**
 * Tests four bytes at once. The lowest set bit of the result is the high bit of the first byte that is a quote,
 * backslash or control character. Subtraction sets that bit in a byte below the subtrahend, and `^ 2` maps the quote
 * below 0x21.
 */
function findSpecialBytes(word: number): number {
  return (((word ^ 0x02020202) - 0x21212121) | ((word ^ 0x5c5c5c5c) - 0x01010101)) & ~word & 0x80808080;
}

function getEscapeLength(bytes: Buffer, backslashOffset: number): number {
  const size = ESCAPE_LENGTHS[bytes[backslashOffset + 1] ?? 0] as number;
  for (let digit = 2; digit < size; digit++) if (HEX_DIGITS[bytes[backslashOffset + digit] ?? 0] === 0) return 0;
  return size;
}

function isAfterColon(bytes: Buffer, position: number): boolean {
  let previousOffset = position - 1;
  while ((bytes[previousOffset] as number) <= SPACE) previousOffset--;
  return bytes[previousOffset] === COLON;
}

function createDataView(bytes: Buffer): DataView {
  return new DataView(bytes.buffer, bytes.byteOffset, bytes.length);
}

function createByteTable(characters: string, value: number): Uint8Array {
  const table = new Uint8Array(256);
  for (const byte of Buffer.from(characters)) table[byte] = value;
  return table;
}

function createTooLargeError(detail: string): ApiError {
  return new ApiError('request_too_large', `the body ${detail}`);
}
