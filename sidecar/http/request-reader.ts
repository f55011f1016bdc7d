import type { IncomingMessage } from 'node:http';
import { ApiError } from '../../core/errors.ts';
import { recordAllocation } from '../gc-trigger.ts';
import { ByteBuffer } from './byte-buffer.ts';
import type { MemoryAccount, MemoryLimiter } from './memory-limiter.ts';

/** Reads the body of one client request. */
export class RequestReader {
  readonly message: IncomingMessage;
  /** Set when the rest of the body will never arrive: it is malformed, it timed out, or the client disconnected. */
  abortError: ApiError | undefined;
  #onAbort: ((error: ApiError) => void) | undefined;

  constructor(message: IncomingMessage) {
    this.message = message;
  }

  abort(error: ApiError): void {
    this.abortError ??= error;
    this.#onAbort?.(this.abortError);
    this.#onAbort = undefined;
  }

  /** Rejects with a 413 if the body exceeds `maxBodyBytes`, and with a 503 if `memoryLimiter` has no capacity. */
  readBody(maxBodyBytes: number, memoryLimiter: MemoryLimiter, account: MemoryAccount): Promise<Buffer> {
    const { message } = this;
    const reserveBytes = (bytes: number): void => {
      if (bytes > maxBodyBytes) {
        throw new ApiError('request_too_large', `the body is larger than ${maxBodyBytes / 2 ** 20} MiB`);
      }
      memoryLimiter.reserveRequestBytes(account, bytes);
    };
    return new Promise((resolve, reject) => {
      if (this.abortError) throw this.abortError;
      const contentLength = Number(message.headers['content-length'] ?? 0);
      reserveBytes(contentLength);
      const body = new ByteBuffer(contentLength);
      const rejectBody = (error: unknown): void => {
        message.off('data', onData).off('end', onEnd);
        reject(error);
      };
      const onData = (chunk: Buffer): void => {
        try {
          if (contentLength === 0) reserveBytes(body.length + chunk.length);
          recordAllocation(chunk.length);
          body.append(chunk);
        } catch (error) {
          rejectBody(error);
        }
      };
      const onEnd = (): void => {
        this.#onAbort = undefined;
        recordAllocation(body.length);
        resolve(body.toBuffer());
      };
      this.#onAbort = rejectBody;
      message.on('data', onData).on('end', onEnd);
    });
  }

  /** Reads the rest of the body without keeping it, and calls `onDone` when it has ended or is aborted. */
  discardBody(onDone: () => void): void {
    this.#onAbort = onDone;
    this.message.on('data', ({ length }: Buffer) => recordAllocation(length)).on('end', onDone);
  }
}
