/** Forwards one attempt's SSE frames to the client. Frames are buffered until there is content, to allow a fallback. */

import type { ErrorFields } from '../../core/errors.ts';
import type { RequestContext, Services } from '../context.ts';
import type { Pausable } from '../http/memory-limiter.ts';
import type { StreamRecorder } from '../idempotency/stream-recorder.ts';
import type { FrameSink, StreamReader } from '../protocols/exchange.ts';
import { createTooLargeFailure } from '../protocols/failure.ts';
import { formatSseFrame } from '../protocols/sse.ts';

/** Above this length, buffered frames are sent even if no content has arrived. */
const MAX_BUFFERED_CHARACTERS = 1024 * 1024;

const forwardersToFlush: StreamForwarder[] = [];

export class StreamForwarder implements FrameSink {
  /** Whether the response headers are written, after which no fallback is possible. */
  isCommitted = false;
  /** The pipeline sends this frame after settlement. */
  finalFrame: string | undefined;
  formatErrorFrames: FrameSink['formatErrorFrames'];
  readonly recorder: StreamRecorder | undefined;
  readonly #context: RequestContext;
  readonly #services: Services;
  readonly #headers: string[];
  #reader: StreamReader | undefined;
  #upstream: Pausable | undefined;
  #partialFrameBytes = 0;
  #bufferedFrames = '';
  #isFlushScheduled = false;
  #isBackpressured = false;
  #firstContentTimer: NodeJS.Timeout | undefined;

  constructor(context: RequestContext, services: Services, headers: string[], recorder: StreamRecorder | undefined) {
    this.#context = context;
    this.#services = services;
    this.#headers = headers;
    this.recorder = recorder;
  }

  get isOpen(): boolean {
    return this.#reader !== undefined;
  }

  /** Starts the timeout for the first content. */
  open(reader: StreamReader, upstream: Pausable): void {
    this.#reader = reader;
    this.#upstream = upstream;
    this.#firstContentTimer = setTimeout(() => {
      this.#commit();
      if (this.#bufferedFrames === '') this.#context.response.flushHeaders();
      this.#flush();
    }, this.#services.resourceLimits.firstContentTimeoutMs);
  }

  /** Throws a `ProviderFailure` for an error in the stream or an oversized frame. */
  readChunk(chunk: Buffer): void {
    const { resourceLimits, memoryLimiter } = this.#services;
    const { response, memory } = this.#context;
    this.#partialFrameBytes += chunk.length;
    this.#reader?.write(chunk);
    if (this.finalFrame !== undefined) return;
    if (this.#partialFrameBytes > resourceLimits.maxFrameBytes)
      throw createTooLargeFailure('a frame', resourceLimits.maxFrameBytes);
    // Flushing all streams together, at the end of the event loop's iteration, wakes their client only once.
    if (!this.#isFlushScheduled && forwardersToFlush.push(this) === 1) setImmediate(StreamForwarder.#flushAll);
    this.#isFlushScheduled = true;
    const retainedBytes = (this.recorder?.size ?? 0) + (this.#isBackpressured ? response.unflushedBytes : 0);
    memoryLimiter.reserveResponseBytes(memory, this.#partialFrameBytes + this.#bufferedFrames.length + retainedBytes);
  }

  readEnd(): void {
    this.#reader?.end();
  }

  close(): void {
    this.#reader = undefined;
    this.#upstream = undefined;
    this.#flush();
    clearTimeout(this.#firstContentTimer);
  }

  writeFrame(text: string): void {
    if (this.finalFrame !== undefined) return;
    this.#partialFrameBytes = 0;
    this.#bufferedFrames += text;
    this.recorder?.addFrame(text);
  }

  writeContent(text: string): void {
    this.writeFrame(text);
    this.#context.accessLog.firstContentAtMs ??= performance.now();
    if (!this.isCommitted) this.#commit();
  }

  keepAlive(text: string): void {
    this.#partialFrameBytes = 0;
    if (this.isCommitted && this.finalFrame === undefined) this.#bufferedFrames += text;
  }

  writeFinal(text: string): void {
    if (this.finalFrame !== undefined) return;
    this.recorder?.addFrame(text);
    this.finalFrame = text;
    if (!this.isCommitted) this.#commit();
  }

  static #flushAll(): void {
    for (const forwarder of forwardersToFlush.splice(0)) {
      forwarder.#isFlushScheduled = false;
      forwarder.#flush();
    }
  }

  /** Sends the buffered frames in one write, and pauses the upstream response under backpressure. */
  #flush(): void {
    if (!this.isCommitted && this.#bufferedFrames.length > MAX_BUFFERED_CHARACTERS) this.#commit();
    if (!this.isCommitted || this.#bufferedFrames === '') return;
    const { response } = this.#context;
    const canWriteMore = response.writeFrames(this.#bufferedFrames);
    this.#bufferedFrames = '';
    if (canWriteMore || !this.#upstream || this.#isBackpressured) return;
    this.#isBackpressured = true;
    this.#upstream.pause();
    response.onDrain(() => {
      this.#isBackpressured = false;
      this.#upstream?.resume();
    });
  }

  #commit(): void {
    this.isCommitted = true;
    clearTimeout(this.#firstContentTimer);
    this.#firstContentTimer = undefined;
    this.#context.response.startStream(this.#headers, this.formatErrorFrames ?? formatErrorFrame);
  }
}

function formatErrorFrame(error: ErrorFields): string {
  return formatSseFrame(JSON.stringify({ type: 'error', error }), 'error');
}
