/** Formats the SSE frames of a Messages stream. The official SDKs ignore a frame without an `event:` line. */

import type { JsonObject } from '../../json/values.ts';

/** For each delta type that appends text to a content block, the field that contains the text. */
export const DELTA_TEXT_FIELDS = { text_delta: 'text', thinking_delta: 'thinking', input_json_delta: 'partial_json' };
export type DeltaType = keyof typeof DELTA_TEXT_FIELDS;

export const DELTA_FRAME_PREFIX = 'event: content_block_delta\ndata: ';

export function formatEventFrame(type: string, fields?: JsonObject): string {
  return `event: ${type}\ndata: ${JSON.stringify({ type, ...fields })}\n\n`;
}

export function formatDeltaFrame(index: number, type: DeltaType, text: string): string {
  const delta = `{"type":"${type}","${DELTA_TEXT_FIELDS[type]}":${JSON.stringify(text)}}`;
  return `${DELTA_FRAME_PREFIX}{"type":"content_block_delta","index":${index},"delta":${delta}}\n\n`;
}
