/** Merges the text deltas of a Messages stream for storage. All other frames are kept byte for byte. */

import { asObject, tryParseJson } from '../../json/values.ts';
import type { Compactor } from '../request.ts';
import { DELTA_FRAME_PREFIX, DELTA_TEXT_FIELDS, type DeltaType, formatDeltaFrame } from './frames.ts';

interface TextDelta {
  index: number;
  type: DeltaType;
  text: string;
}

export class MessagesCompactor implements Compactor {
  size = 0;
  readonly #output: (string | TextDelta)[] = [];

  add(frame: string): void {
    const delta = parseTextDelta(frame);
    const lastItem = this.#output.at(-1);
    if (delta && typeof lastItem === 'object' && lastItem.index === delta.index && lastItem.type === delta.type) {
      lastItem.text += delta.text;
      this.size += delta.text.length;
    } else {
      this.#output.push(delta ?? frame);
      this.size += frame.length;
    }
  }

  finish(): string {
    return this.#output
      .map((item) => (typeof item === 'string' ? item : formatDeltaFrame(item.index, item.type, item.text)))
      .join('');
  }
}

function parseTextDelta(frame: string): TextDelta | undefined {
  if (!frame.startsWith(DELTA_FRAME_PREFIX)) return undefined;
  const event = asObject(tryParseJson(frame.slice(DELTA_FRAME_PREFIX.length)));
  const { type: _eventType, index, delta, ...otherEventFields } = event;
  const { type, ...deltaFields } = asObject(delta);
  if (typeof index !== 'number' || typeof type !== 'string') return undefined;
  if (!Object.hasOwn(DELTA_TEXT_FIELDS, type)) return undefined;
  const text = deltaFields[DELTA_TEXT_FIELDS[type as DeltaType]];
  const nonNullValues = Object.values({ ...otherEventFields, ...deltaFields }).filter((value) => value !== null);
  return typeof text === 'string' && nonNullValues.length === 1 ? { index, type: type as DeltaType, text } : undefined;
}
