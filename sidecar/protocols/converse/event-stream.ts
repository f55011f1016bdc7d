/** Decodes `application/vnd.amazon.eventstream` frames from arbitrarily split chunks. */

import { crc32 } from 'node:zlib';
import { EventStreamCodec, type Message } from '@smithy/core/event-streams';
import { asString, isObject, type JsonObject, tryParseJson } from '../../json/values.ts';
import type { StreamReader } from '../exchange.ts';
import { ProviderFailure } from '../failure.ts';
import { createStreamFailure, parseErrorMessage } from './errors.ts';

/** A frame's prelude contains the total length, the headers' length, and a CRC32 of both. */
const PRELUDE_BYTES = 12;

const decoder = new TextDecoder();
const codec = new EventStreamCodec(
  (data) => decoder.decode(data as Uint8Array),
  (text) => Buffer.from(text),
);

export function readEventStream(onEvent: (type: string, payload: JsonObject) => void): StreamReader {
  let chunks: Buffer[] = [];
  let bufferedBytes = 0;
  let requiredBytes = PRELUDE_BYTES;
  return {
    write: (chunk) => {
      chunks.push(Buffer.from(chunk));
      bufferedBytes += chunk.length;
      if (bufferedBytes < requiredBytes) return;
      let unparsedBytes = chunks.length === 1 ? (chunks[0] as Buffer) : Buffer.concat(chunks);
      requiredBytes = readFrameLength(unparsedBytes);
      while (unparsedBytes.length >= requiredBytes) {
        dispatchMessage(decodeFrame(unparsedBytes.subarray(0, requiredBytes)), onEvent);
        unparsedBytes = unparsedBytes.subarray(requiredBytes);
        requiredBytes = readFrameLength(unparsedBytes);
      }
      chunks = unparsedBytes.length === 0 ? [] : [unparsedBytes];
      bufferedBytes = unparsedBytes.length;
    },
    end: () => {
      if (bufferedBytes > 0) throw new ProviderFailure('unreadable', 'the stream ended inside a frame');
    },
  };
}

/** Verifies the prelude's checksum first, so that an HTML page is not buffered as the start of a very large frame. */
function readFrameLength(buffer: Buffer): number {
  if (buffer.length < PRELUDE_BYTES) return PRELUDE_BYTES;
  if (crc32(buffer.subarray(0, 8)) !== buffer.readUInt32BE(8)) throw createChecksumFailure();
  return buffer.readUInt32BE(0);
}

function decodeFrame(frame: Buffer): Message {
  try {
    return codec.decode(frame);
  } catch {
    throw createChecksumFailure();
  }
}

function dispatchMessage({ headers, body }: Message, onEvent: (type: string, payload: JsonObject) => void): void {
  const getHeader = (name: string): string => asString(headers[name]?.value);
  const text = decoder.decode(body);
  const messageType = getHeader(':message-type');
  if (messageType === 'exception') throw createStreamFailure(getHeader(':exception-type'), parseErrorMessage(text));
  if (messageType === 'error') throw createStreamFailure(getHeader(':error-code'), getHeader(':error-message'));
  const payload = tryParseJson(text);
  if (!isObject(payload)) throw new ProviderFailure('unreadable', 'a frame is not a JSON object');
  onEvent(getHeader(':event-type'), payload);
}

function createChecksumFailure(): ProviderFailure {
  return new ProviderFailure('unreadable', 'a frame has an invalid checksum');
}
