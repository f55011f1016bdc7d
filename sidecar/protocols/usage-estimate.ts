/** Upper bounds and estimates of a request's usage, computed without a tokenizer. */

import type { NonTokenUsage, UsageBound } from '../../pricing/usage.ts';
import { getTextSize, type Text } from '../json/text.ts';

/** The highest known count is 48,169, for gpt-4o-mini at high detail. */
const MAX_IMAGE_TOKENS = 50_000;
const TYPICAL_MEDIA_TOKENS = 1000;
/** Providers add a hidden prompt that describes tools and output formats. The largest observed is about 600 tokens. */
const HIDDEN_PROMPT_TOKENS = 1024;
export const BYTES_PER_TOKEN = 4;

/** A request's possible usage, independent of the model that serves it. */
export interface UsageEstimate extends Omit<UsageBound, 'inputTokens' | 'outputTokens' | 'codeRuns' | 'tools'> {
  /** An upper bound on the tokens of the input that the request body contains. */
  maxInputTokens: number;
  /** The request also has input of unknown size, such as a file or a URL. */
  hasUnboundedInput: boolean;
  estimatedInputTokens: number;
  /** The request's output token cap per choice; 0 if the operation has no output tokens. */
  outputCap: number | undefined;
  choiceCount: number;
  /** Output tokens that are billed in addition to `outputCap`. */
  extraOutputTokens?: number;
  /** Units that count toward the hold but, unlike the other fields, not toward an estimated charge. */
  upperBounds?: Omit<NonTokenUsage, 'images' | 'characters'>;
}

/** Counts the whole body as text, at most one token per byte, minus the parts that are added as non-text input. */
export class UsageEstimator {
  #textBytes: number;
  #imageCount = 0;
  #unboundedCount = 0;
  #hasHiddenPrompt = false;

  constructor(bodyBytes: number) {
    this.#textBytes = bodyBytes;
  }

  /** `source` is the image's URL or base64 data. */
  addImage(source: Text = ''): void {
    this.#imageCount++;
    this.#textBytes -= getTextSize(source);
  }

  /** Adds input whose byte size does not bound its token count, such as a file, audio or stored history. */
  addUnboundedInput(source: Text = ''): void {
    this.#unboundedCount++;
    this.#textBytes -= getTextSize(source);
  }

  addHiddenPrompt(): void {
    this.#hasHiddenPrompt = true;
  }

  /** Leaves the optional fields, other than `media`, for the route to set. */
  buildEstimate(outputCap: number | undefined, choiceCount = 1): UsageEstimate {
    const hiddenTokens = this.#hasHiddenPrompt ? HIDDEN_PROMPT_TOKENS : 0;
    const mediaCount = this.#imageCount + this.#unboundedCount;
    return {
      maxInputTokens: this.#textBytes + this.#imageCount * MAX_IMAGE_TOKENS + hiddenTokens,
      hasUnboundedInput: this.#unboundedCount > 0,
      estimatedInputTokens: Math.ceil(this.#textBytes / BYTES_PER_TOKEN) + mediaCount * TYPICAL_MEDIA_TOKENS,
      outputCap,
      choiceCount,
      media: mediaCount > 0,
    };
  }
}
