/** Lazily decoded strings, which are copied from the client's JSON to the provider's as their original bytes. */

import { randomUUID } from 'node:crypto';
import { BACKSLASH, ESCAPE_LENGTHS, QUOTE } from './scanner.ts';

export type Text = string | RawText;

const MIN_PREFIX_LENGTH = 64;
const MIN_CHUNK_BYTES = 2048;

/** Set only while `writeJson` runs: the `RawText` values serialized so far, and their unguessable placeholder. */
let serializedTexts: RawText[] | undefined;
let placeholder: string | undefined;

/** The content of a valid JSON string, without its quotes. Decoded on first conversion to a string. */
export class RawText {
  /** Contains the encoded content between the offsets `start` and `end`. */
  readonly buffer: Buffer;
  readonly start: number;
  readonly end: number;
  #decoded: string | undefined;

  constructor(buffer: Buffer, start: number, end: number) {
    this.buffer = buffer;
    this.start = start;
    this.end = end;
  }

  toString(): string {
    this.#decoded ??= decodeText(this, this.end);
    return this.#decoded;
  }

  toJSON(): string {
    if (!serializedTexts) return this.toString();
    serializedTexts.push(this);
    placeholder ??= createPlaceholder();
    return placeholder;
  }
}

/** Returns 62 random bits. A full UUID is a rope string, which V8 would traverse again for each `RawText`. */
export function createPlaceholder(): string {
  return randomUUID().slice(-17);
}

/** Serializes `value` as JSON, in chunks to be sent in order. */
export function writeJson(value: object): Buffer[] {
  const texts: RawText[] = [];
  serializedTexts = texts;
  try {
    const json = JSON.stringify(value);
    if (placeholder === undefined) return [Buffer.from(json)];
    return buildChunks(json.split(placeholder), texts);
  } finally {
    serializedTexts = undefined;
    placeholder = undefined;
  }
}

/** Copies `segments` (the JSON between `texts`) and short texts into one buffer. Long texts are zero-copy views. */
function buildChunks(segments: string[], texts: RawText[]): Buffer[] {
  const isLongText = (text: RawText): boolean => getTextSize(text) >= MIN_CHUNK_BYTES;
  const segmentBytes = segments.reduce((bytes, json) => bytes + Buffer.byteLength(json), 0);
  const copy = Buffer.allocUnsafe(
    texts.reduce((bytes, text) => bytes + (isLongText(text) ? 0 : getTextSize(text)), segmentBytes),
  );
  const chunks: Buffer[] = [];
  let start = 0;
  let end = copy.write(segments[0] as string);
  for (const [index, text] of texts.entries()) {
    if (isLongText(text)) {
      chunks.push(copy.subarray(start, end), text.buffer.subarray(text.start, text.end));
      start = end;
    } else {
      end += text.buffer.copy(copy, end, text.start, text.end);
    }
    end += copy.write(segments[index + 1] as string, end);
  }
  return [...chunks, copy.subarray(start, end)];
}

/** Like `Array.join`, without decoding. The result is only for JSON serialization. */
export function joinTexts(texts: readonly Text[], separator: string): Text | { toJSON(): string } {
  if (texts.length <= 1) return texts[0] ?? '';
  if (texts.every((text) => typeof text === 'string')) return texts.join(separator);
  return { toJSON: () => texts.map((text) => (typeof text === 'string' ? text : text.toJSON())).join(separator) };
}

/** Returns the leading whitespace of `text` and at least 64 more characters, or the whole text. */
export function getPrefix(text: Text): string {
  if (typeof text === 'string') return text;
  const prefix = decodeText(text, findByteOffset(text, 2 * MIN_PREFIX_LENGTH));
  return prefix.trimStart().length < MIN_PREFIX_LENGTH ? text.toString() : prefix;
}

export function isBlank(text: Text): boolean {
  // Fast path: most text starts with a printable ASCII character.
  const firstCode = typeof text === 'string' ? text.charCodeAt(0) : (text.buffer[text.start] as number);
  if (firstCode > 0x20 && firstCode < 0x7f && firstCode !== BACKSLASH) return false;
  return !/\S/.test(getPrefix(text));
}

/** Splits `text` at the first `separator`, which must be one ASCII character. */
export function splitOnce(text: Text, separator: string): [string, Text] | undefined {
  const prefix = getPrefix(text);
  const index = prefix.indexOf(separator);
  if (index < 0) return typeof text === 'string' ? undefined : splitOnce(text.toString(), separator);
  if (typeof text === 'string') return [text.slice(0, index), text.slice(index + 1)];
  return [prefix.slice(0, index), new RawText(text.buffer, findByteOffset(text, index + 1), text.end)];
}

/** Returns a lower bound on the bytes that `text` occupies in the body. */
export function getTextSize(text: Text): number {
  return typeof text === 'string' ? text.length : text.end - text.start;
}

function decodeText({ buffer, start }: RawText, end: number): string {
  // Reuse the surrounding quotes if present, because adding them copies the string again.
  const isQuoted = buffer[start - 1] === QUOTE && buffer[end] === QUOTE;
  const json = isQuoted ? buffer.toString('utf8', start - 1, end + 1) : `"${buffer.toString('utf8', start, end)}"`;
  return JSON.parse(json);
}

/** Returns the buffer offset after `codeUnits` UTF-16 code units, rounded up to a whole character. */
function findByteOffset({ buffer, start, end }: RawText, codeUnits: number): number {
  let offset = start;
  for (let count = 0; count < codeUnits && offset < end; count++) {
    const byte = buffer[offset] as number;
    if (byte === BACKSLASH) offset += ESCAPE_LENGTHS[buffer[offset + 1] as number] as number;
    // The length of a UTF-8 sequence is the number of leading one bits in its first byte.
    else offset += Math.clz32(~byte << 24) || 1;
    if (byte >= 0xf0) count++;
  }
  return offset;
}
