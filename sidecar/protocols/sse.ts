/** Parses and formats server-sent events (SSE). */

import { StringDecoder } from 'node:string_decoder';
import { createParser } from 'eventsource-parser';
import type { FrameSink, StreamReader } from './exchange.ts';

interface SseHandlers {
  onEvent(data: string, name: string | undefined): void;
  /** Receives a line that is not an SSE field. Some servers report errors in such lines. */
  onNonSseLine?(line: string): void;
  onEnd?(): void;
}

/** Passes complete events to `handlers`, regardless of chunk boundaries. SSE comments go directly to `sink`. */
export function createSseReader(sink: Pick<FrameSink, 'keepAlive'>, handlers: SseHandlers): StreamReader {
  const { onEvent, onNonSseLine, onEnd } = handlers;
  const decoder = new StringDecoder();
  const { feed } = createParser({
    onEvent: ({ data, event }) => onEvent(data, event),
    onComment: (comment) => sink.keepAlive(`: ${comment}\n\n`),
    onError: ({ line }) => onNonSseLine?.(line ?? ''),
  });
  // The parser drops a non-SSE line that spans chunks, so it is fed complete lines only.
  let partialLine = '';
  return {
    write(chunk: Buffer): void {
      const text = decoder.write(chunk);
      const endIndex = text.endsWith('\n') ? text.length : Math.max(text.lastIndexOf('\n'), text.lastIndexOf('\r')) + 1;
      if (endIndex === 0) {
        partialLine += text;
        return;
      }
      const lines = partialLine + text.slice(0, endIndex);
      partialLine = text.slice(endIndex);
      feed(lines);
    },
    end(): void {
      // Some servers omit the blank line after the last frame. A truncated frame still fails JSON parsing.
      feed(`${partialLine}${decoder.end()}\n\n`);
      onEnd?.();
    },
  };
}

export function formatSseFrame(data: string, name?: string): string {
  const lines = data.includes('\n') ? data.replaceAll('\n', '\ndata: ') : data;
  return name === undefined ? `data: ${lines}\n\n` : `event: ${name}\ndata: ${lines}\n\n`;
}
