/** Determines the duration of an uploaded audio file, in whole seconds. */

import { type IFormat, parseFromTokenizer } from 'music-metadata';
import { AbstractRandomAccessTokenizer, EndOfStreamError, type INormalizedReadChunkOptions } from 'strtok3';

interface AudioDuration {
  seconds: number;
  /** Derived from the file size, since the metadata can declare any duration. */
  maxSeconds: number;
}

/** 128 kbit/s, assumed for a file that declares no duration, such as a browser recording. */
const TYPICAL_BYTES_PER_SECOND = 16_000;
/** 6 kbit/s, the minimum bitrate of Opus. */
const MIN_BYTES_PER_SECOND = 750;
/** 1 bit/s. A declared duration that implies a lower bitrate comes from a corrupt header. */
const IMPOSSIBLE_BYTES_PER_SECOND = 1 / 8;
/**
 * Without a read limit, parsing a file of random bytes or many small tags takes minutes. Each read counts as at least
 * `MIN_READ_BYTES`.
 */
const MAX_READ_BYTES = 2 * 1024 * 1024;
const MIN_READ_BYTES = 64;

export async function getAudioDuration(file: Buffer): Promise<AudioDuration> {
  const format = await parseFormat(file);
  const { container, codec, duration = 0, sampleRate = 0, numberOfChannels = 0, bitsPerSample = 0 } = format;
  const pcmBytesPerSecond = (sampleRate * numberOfChannels * bitsPerSample) / 8;
  if (container === 'WAVE' && codec === 'PCM' && pcmBytesPerSecond >= MIN_BYTES_PER_SECOND) {
    // A streaming recorder cannot seek back to write the length, and leaves 0 or the maximum value in the header.
    const maxSeconds = Math.ceil(file.length / pcmBytesPerSecond);
    return { seconds: Math.min(Math.ceil(duration) || maxSeconds, maxSeconds), maxSeconds };
  }
  const isDurationValid = duration > 0 && duration < file.length / IMPOSSIBLE_BYTES_PER_SECOND;
  const seconds = Math.ceil(isDurationValid ? duration : file.length / TYPICAL_BYTES_PER_SECOND);
  return { seconds, maxSeconds: Math.max(seconds, Math.ceil(file.length / MIN_BYTES_PER_SECOND)) };
}

/** Returns an empty object if `file` cannot be parsed. The provider decides whether it is valid audio. */
async function parseFormat(file: Buffer): Promise<Partial<IFormat>> {
  try {
    const tokenizer = new BoundedTokenizer(stripOggMiddlePages(file));
    return (await parseFromTokenizer(tokenizer, { duration: true, skipCovers: true })).format;
  } catch {
    return {};
  }
}

/** The parser would read every page of an Ogg file, but only the last page is needed for the duration. */
function stripOggMiddlePages(file: Buffer): Buffer {
  if (file.length <= MAX_READ_BYTES / 2 || file.toString('latin1', 0, 4) !== 'OggS') return file;
  const head = file.subarray(0, file.indexOf('OggS\0', MAX_READ_BYTES / 4));
  return Buffer.concat([head, file.subarray(file.lastIndexOf('OggS\0'))]);
}

class BoundedTokenizer extends AbstractRandomAccessTokenizer {
  readonly fileInfo: { size: number };
  readonly #file: Buffer;
  #remainingBytes = MAX_READ_BYTES;

  constructor(file: Buffer) {
    super();
    this.#file = file;
    this.fileInfo = { size: file.length };
  }

  protected async readAt(target: Uint8Array, options: INormalizedReadChunkOptions): Promise<number> {
    const { position, length, mayBeLess } = options;
    const bytes = this.#file.subarray(position, position + length);
    this.#remainingBytes -= Math.max(bytes.length, MIN_READ_BYTES);
    if (this.#remainingBytes < 0) throw new Error(`no duration found after reading ${MAX_READ_BYTES} bytes`);
    if (bytes.length < length && !mayBeLess) throw new EndOfStreamError();
    target.set(bytes);
    return bytes.length;
  }
}
