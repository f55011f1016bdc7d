/** Reads streams whose frames are JSON events with a `type`: Responses, image and audio streams. */

import { asString, type JsonObject, tryParseJson } from '../../json/values.ts';
import type { FrameSink, StreamReader } from '../exchange.ts';
import { createSseReader, formatSseFrame } from '../sse.ts';
import { hasError, parseEmbeddedError, parseFrameData, validateResponseBody } from './errors.ts';

export const PING_COMMENT = ': ping\n\n';

/**
 * Throws a `ProviderFailure` for an error event, nested or flat, and passes every other event to `onEvent`. Calls
 * `onEnd` with the `[DONE]` frame if there is one, and with an empty string when the stream closes.
 */
export function readTypedEvents(
  sink: FrameSink,
  onEvent: (event: JsonObject, type: string, frame: string) => void,
  onEnd?: (doneFrame: string) => void,
): StreamReader {
  return createSseReader(sink, {
    onEvent: (data, name) => {
      if (data.startsWith('[DONE]')) return onEnd?.(formatSseFrame(data, name));
      if (data === '' || name === 'ping') return sink.keepAlive(PING_COMMENT);
      const event = parseFrameData(data, name);
      if (name === 'error' || event.type === 'error' || hasError(event)) throw parseEmbeddedError(event);
      onEvent(event, asString(event.type) || (name ?? ''), formatSseFrame(data, name));
    },
    onNonSseLine: (line) => validateResponseBody(tryParseJson(line)),
    onEnd: () => onEnd?.(''),
  });
}

/**
 * Passes an image or audio stream through. `meterEvent` returns whether the event can be the last one. Such an event is
 * buffered until the next frame shows whether it is: another image, `[DONE]` or the end of the stream may follow.
 */
export function readMediaEvents(
  sink: FrameSink,
  meterEvent: (event: JsonObject, type: string) => boolean,
): StreamReader {
  let bufferedFrame = '';
  const onEvent = (event: JsonObject, type: string, frame: string): void => {
    if (type === 'keepalive') {
      sink.keepAlive(frame);
      return;
    }
    const canBeLast = meterEvent(event, type);
    const readyFrames = canBeLast ? bufferedFrame : bufferedFrame + frame;
    bufferedFrame = canBeLast ? frame : '';
    if (readyFrames !== '') sink.writeContent(readyFrames);
  };
  return readTypedEvents(sink, onEvent, (doneFrame) => {
    if (bufferedFrame !== '') sink.writeFinal(bufferedFrame + doneFrame);
  });
}
