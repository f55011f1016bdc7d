import { isAscii, isUtf8 } from 'node:buffer';
import { ApiError, quoteTruncated } from '../../core/errors.ts';
import { RESOURCE_LIMITS } from '../resource-limits.ts';
import { parseLazily } from './parse.ts';
import { findStringEnd, type JsonIndex, scanJson } from './scanner.ts';
import { EMPTY_ARRAY, isObject, type JsonObject } from './values.ts';

/** Maps a top-level field name to its replacement JSON text, or to null to remove the field. */
export type BodyEdits = Map<string, string | null>;

/** A JSON request body that is parsed once and can be forwarded with some top-level fields changed. */
export class JsonBody {
  readonly bytes: Buffer;
  readonly value: JsonObject;
  /** The top-level field names, in source order. */
  readonly fields: string[];
  /** Byte offsets of the delimiters: field `n` lies between entries `n` and `n + 1`. */
  readonly #boundaries: number[];
  #overrides: Map<string, () => string> | undefined;

  constructor(bytes: Buffer) {
    if (!isUtf8(bytes)) throw new ApiError('invalid_request', 'the body is not UTF-8 text; send uncompressed JSON');
    if (bytes.length > RESOURCE_LIMITS.maxNonAsciiBodyBytes && !isAscii(bytes)) {
      const limit = `${RESOURCE_LIMITS.maxNonAsciiBodyBytes / 2 ** 20} MiB, the maximum for this sidecar's memory limit`;
      throw new ApiError('request_too_large', `the body is not all ASCII and is larger than ${limit}`);
    }
    const jsonIndex = scanJson(bytes);
    this.bytes = bytes;
    this.value = parseObject(bytes, jsonIndex);
    this.#boundaries = jsonIndex.boundaries;
    const keys = Object.keys(this.value);
    // Object.keys preserves source order unless a key is duplicated, or is an integer, which sorts first.
    const isSourceOrder = keys.length === jsonIndex.boundaries.length - 1 && !/^\d/.test(keys[0] as string);
    this.fields = isSourceOrder || keys.length === 0 ? keys : this.#readFieldNames();
  }

  /** Returns the original JSON bytes of the value of `field`, which must exist. */
  getRawField(field: string): Buffer {
    return this.#readMember(this.fields.indexOf(field))[1];
  }

  /** Makes every later `serialize` call replace the value of `field` with the result of `buildJson`. */
  overrideField(field: string, buildJson: () => string): void {
    this.#overrides ??= new Map();
    this.#overrides.set(field, buildJson);
  }

  serialize(edits: BodyEdits): Buffer[] {
    for (const [field, buildJson] of this.#overrides ?? EMPTY_ARRAY) edits = new Map(edits).set(field, buildJson());
    if (edits.size === 0) return [this.bytes];
    const chunks: Buffer[] = [];
    const appendMember = (member: Buffer): void => void chunks.push(chunks.length === 0 ? OPEN_BRACE : COMMA, member);
    // Each range of adjacent unedited fields is emitted as one slice.
    let rangeStartIndex = 0;
    const appendUneditedRange = (index: number): void => {
      const start = (this.#boundaries[rangeStartIndex] as number) + 1;
      if (index > rangeStartIndex) appendMember(this.bytes.subarray(start, this.#boundaries[index]));
      rangeStartIndex = index + 1;
    };
    const appendField = (field: string, json: string | null | undefined): void => {
      if (typeof json === 'string') appendMember(Buffer.from(`${JSON.stringify(field)}:${json}`));
    };

    for (const [index, field] of this.fields.entries()) {
      if (!edits.has(field)) continue;
      appendUneditedRange(index);
      appendField(field, edits.get(field));
    }
    appendUneditedRange(this.fields.length);
    for (const [field, json] of edits) if (!this.fields.includes(field)) appendField(field, json);
    if (chunks.length === 0) chunks.push(OPEN_BRACE);
    chunks.push(CLOSE_BRACE);
    return chunks;
  }

  // Rejects duplicates: parsers differ on which value wins, so the provider could use one that was not metered.
  #readFieldNames(): string[] {
    const fields = this.#boundaries.slice(1).map((_end, index) => this.#readMember(index)[0]);
    const duplicate = fields.find((field, index) => fields.indexOf(field) < index);
    if (duplicate === undefined) return fields;
    throw new ApiError('invalid_request', `the field ${quoteTruncated(duplicate)} appears more than once`, {
      param: duplicate.slice(0, 100),
    });
  }

  #readMember(index: number): [name: string, json: Buffer] {
    const member = this.bytes.subarray((this.#boundaries[index] as number) + 1, this.#boundaries[index + 1]);
    const colonIndex = member.indexOf(':', findStringEnd(member, member.indexOf('"') + 1));
    return [JSON.parse(member.toString('utf8', 0, colonIndex)), member.subarray(colonIndex + 1)];
  }
}

const OPEN_BRACE = Buffer.from('{');
const COMMA = Buffer.from(',');
const CLOSE_BRACE = Buffer.from('}');

function parseObject(bytes: Buffer, jsonIndex: JsonIndex): JsonObject {
  let value: unknown;
  try {
    value = parseLazily(bytes, jsonIndex);
  } catch (error) {
    // Report only the position, because the rest of the parser's message can quote the prompt.
    const position = / at position \d+/.exec((error as Error).message)?.[0] ?? '';
    throw new ApiError('invalid_request', `the body is not valid JSON${position}`);
  }
  if (!isObject(value)) throw new ApiError('invalid_request', 'the body must be a JSON object');
  return value;
}
