import { hash, randomUUID } from 'node:crypto';
import {
  getMultipartBoundary,
  MaxHeaderSizeExceededError,
  MaxPartsExceededError,
  parseMultipart,
} from '@remix-run/multipart-parser';
import { ApiError, quoteTruncated } from '../../../core/errors.ts';
import type { BodyEdits } from '../../json/json-body.ts';
import type { JsonObject } from '../../json/values.ts';
import type { RequestBody } from '../../protocols/request.ts';
import { RESOURCE_LIMITS } from '../../resource-limits.ts';

interface Part {
  /** The name as the client sent it, such as `include[]`. */
  name: string;
  bytes: Buffer;
  /** `filename` and `contentType` are set only for file parts. */
  filename?: string | undefined;
  contentType?: string | undefined;
}

/** A multipart body, re-serialized so that the provider receives exactly the parts that were validated and metered. */
export class MultipartBody implements RequestBody {
  /** Contains only the fields that `readText` has read. */
  readonly value: JsonObject = {};
  readonly fields: string[];
  readonly #parts: Part[];
  readonly #boundary = randomUUID();
  readonly contentType: string = `multipart/form-data; boundary=${this.#boundary}`;

  constructor(bytes: Buffer, contentType: string) {
    this.#parts = parseParts(bytes, contentType);
    this.fields = [...new Set(this.#parts.map(getFieldName))];
  }

  /** A canonical form of the parts, independent of the boundary and the field order. */
  get bytes(): Buffer {
    const sorted = this.#parts.toSorted((a, b) => Number(a.name > b.name) - Number(a.name < b.name));
    return Buffer.from(JSON.stringify(sorted.map((part) => ({ ...part, bytes: hash('sha256', part.bytes) }))));
  }

  getParts(field: string): Part[] {
    return this.#parts.filter((part) => getFieldName(part) === field);
  }

  /** Rejects duplicates: servers differ on which part wins, so the provider could use one that was not metered. */
  getSinglePart(field: string): Part | undefined {
    const [part, duplicate] = this.getParts(field);
    if (!part || (!duplicate && part.name === field)) return part;
    throw new ApiError('invalid_request', `the field ${quoteTruncated(field)} must appear once, as a single value`, {
      param: field,
    });
  }

  readText(field: string): string | undefined {
    const text = this.getSinglePart(field)?.bytes.toString();
    this.value[field] = text;
    return text;
  }

  serialize(edits: BodyEdits): Buffer[] {
    const parts = this.#parts.filter((part) => !edits.has(getFieldName(part)));
    for (const [name, json] of edits) {
      if (json !== null) parts.unshift({ name, bytes: Buffer.from(String(JSON.parse(json))) });
    }
    const chunks = parts.flatMap((part) => [
      Buffer.from(`--${this.#boundary}\r\n${formatPartHeaders(part)}\r\n`),
      part.bytes,
      CRLF,
    ]);
    return [...chunks, Buffer.from(`--${this.#boundary}--\r\n`)];
  }
}

const CRLF = Buffer.from('\r\n');

function parseParts(bytes: Buffer, contentType: string): Part[] {
  const boundary = /^multipart\/form-data\b/i.test(contentType) && getMultipartBoundary(contentType);
  if (!boundary) {
    const message = 'the body must be multipart/form-data, with its boundary in the Content-Type header';
    throw new ApiError('invalid_request', message, { param: 'Content-Type' });
  }
  try {
    const options = { boundary, maxParts: RESOURCE_LIMITS.maxUploadParts, maxFileSize: bytes.length };
    return Array.from(parseMultipart(bytes, options), ({ name = '', content, filename, mediaType }) => ({
      name,
      bytes: concatChunks(content),
      filename,
      contentType: filename === undefined ? undefined : mediaType,
    }));
  } catch (error) {
    if (error instanceof MaxPartsExceededError) {
      throw new ApiError('request_too_large', `the upload has more than ${RESOURCE_LIMITS.maxUploadParts} parts`);
    }
    if (error instanceof MaxHeaderSizeExceededError) throw new ApiError('request_too_large', error.message);
    throw new ApiError('invalid_request', 'the multipart body is malformed or truncated, or does not use its boundary');
  }
}

/** The body is parsed from one buffer, so a part is normally a single view of it and needs no copy. */
function concatChunks(chunks: Uint8Array[]): Buffer {
  const [chunk, nextChunk] = chunks;
  return chunk && !nextChunk ? Buffer.from(chunk.buffer, chunk.byteOffset, chunk.length) : Buffer.concat(chunks);
}

/** Strips the suffix of array and object fields, such as `include[]` and `chunking_strategy[type]`. */
function getFieldName({ name }: Part): string {
  return name.split('[', 1)[0] as string;
}

function formatPartHeaders({ name, filename, contentType = 'application/octet-stream' }: Part): string {
  const disposition = `Content-Disposition: form-data; name="${escapeValue(name)}"`;
  if (filename === undefined) return `${disposition}\r\n`;
  return `${disposition}; filename="${escapeValue(filename)}"\r\nContent-Type: ${escapeValue(contentType)}\r\n`;
}

function escapeValue(text: string): string {
  return text.replace(/["\\\r\n]/g, encodeURIComponent);
}
