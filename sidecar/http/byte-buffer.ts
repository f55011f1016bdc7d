const EMPTY_BUFFER: Buffer = Buffer.alloc(0);
/** Caps the first allocation, so that a body paused by the memory limiter does not allocate its full length. */
const INITIAL_CAPACITY_BYTES = 128 * 1024;

/** A growable buffer for one HTTP body. Chunks are copied, which avoids per-chunk memory overhead. */
export class ByteBuffer {
  length = 0;
  readonly #expectedLength: number;
  #bytes = EMPTY_BUFFER;

  /** `expectedLength` is the Content-Length, or 0 if it is unknown. */
  constructor(expectedLength: number) {
    this.#expectedLength = expectedLength;
  }

  append(chunk: Buffer): void {
    const newLength = this.length + chunk.length;
    if (this.length === 0 && newLength >= this.#expectedLength) {
      // Fast path: a body that arrives in one chunk needs no copy.
      this.#bytes = chunk;
    } else {
      if (newLength > this.#bytes.length) this.#grow(newLength);
      this.#bytes.set(chunk, this.length);
    }
    this.length = newLength;
  }

  toBuffer(): Buffer {
    return this.#bytes.length > this.length ? this.#bytes.subarray(0, this.length) : this.#bytes;
  }

  #grow(minCapacity: number): void {
    let capacity = minCapacity > this.#expectedLength ? 2 * minCapacity : this.#expectedLength;
    if (minCapacity <= INITIAL_CAPACITY_BYTES) capacity = Math.min(capacity, INITIAL_CAPACITY_BYTES);
    const bytes = Buffer.allocUnsafe(capacity);
    this.#bytes.copy(bytes, 0, 0, this.length);
    this.#bytes = bytes;
  }
}
