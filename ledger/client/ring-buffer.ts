/** The location of a written value. `start` is a logical offset that keeps increasing when the buffer wraps. */
export interface Span {
  start: number;
  length: number;
}

/** A fixed-size buffer that overwrites its oldest bytes. Unlike a queue of strings, it creates no garbage. */
export class RingBuffer {
  readonly #bytes: Buffer;
  #end = 0;

  constructor(size: number) {
    this.#bytes = Buffer.allocUnsafeSlow(size);
  }

  /** Returns undefined, and overwrites nothing, if `value` is larger than the buffer. */
  write(value: string | Buffer): Span | undefined {
    const size = this.#bytes.length;
    const length = Buffer.byteLength(value);
    if (length > size) return undefined;
    const bytesUntilWrap = size - (this.#end % size);
    const start = length > bytesUntilWrap ? this.#end + bytesUntilWrap : this.#end;
    if (typeof value === 'string') this.#bytes.write(value, start % size);
    else this.#bytes.set(value, start % size);
    this.#end = start + length;
    return { start, length };
  }

  has(span: Span | undefined): span is Span {
    return span !== undefined && this.#end - span.start <= this.#bytes.length;
  }

  /** Returns a copy of the bytes, or undefined if they have been overwritten. */
  read(span: Span | undefined): Buffer | undefined {
    if (!this.has(span)) return undefined;
    const offset = span.start % this.#bytes.length;
    return Buffer.from(this.#bytes.subarray(offset, offset + span.length));
  }
}
