/** The output tokens of one image from a GPT Image model, by the settings of a request, a tool or a result. */

import { countOr, type JsonObject, textOr } from '../../json/values.ts';
import { unmeterable } from '../validation.ts';

/**
 * A square image takes `cells² × (2,000,000 + pixels) / 4,000,000` tokens, and other shapes fewer. The bounds also
 * cover the first models, whose low quality takes more. No count is published for the two highest qualities.
 */
const CELLS_BY_QUALITY = new Map<unknown, { usually: number; atMost: number }>([
  ['low', { usually: 16, atMost: 24 }],
  ['medium', { usually: 48, atMost: 48 }],
  ['xhigh', { usually: 96, atMost: 192 }],
  ['max', { usually: 96, atMost: 192 }],
]);
const HIGH = { usually: 96, atMost: 96 };
const USUAL_PIXELS = 1024 * 1024;
const MAX_PIXELS = 3840 * 2160;
const DEFAULT_GIF_FRAMES = 9;
/** For up to three partial images at 100 tokens each, and the text that some models write as they plan. */
const EXTRA_TOKENS_AT_MOST = 1300;

export function imageTokensUsually(settings: JsonObject): number {
  return tokensOf(settings, (CELLS_BY_QUALITY.get(settings.quality) ?? HIGH).usually, USUAL_PIXELS);
}

export function imageTokensAtMost(settings: JsonObject): number {
  return tokensOf(settings, (CELLS_BY_QUALITY.get(settings.quality) ?? HIGH).atMost, MAX_PIXELS) + EXTRA_TOKENS_AT_MOST;
}

/** A second model writes the SVG, with no cap and at a price of its own. */
export function refuseVectorImages(settings: JsonObject, param: string): void {
  if (settings.output_format === 'svg') throw unmeterable(param, 'SVG output');
}

function tokensOf({ size, output_format, frame_count }: JsonObject, cells: number, autoPixels: number): number {
  const [, width, height] = /^(\d{1,5})x(\d{1,5})$/.exec(textOr(size)) ?? [];
  const pixels = Number(width) * Number(height) || autoPixels;
  const frames = output_format === 'gif' ? countOr(frame_count) || DEFAULT_GIF_FRAMES : 1;
  return frames * Math.ceil((cells ** 2 * (2_000_000 + pixels)) / 4_000_000);
}
