/** The provider-neutral form of a chat request. All candidate endpoints share it, so it must not be mutated. */

import { isBlank, type Text } from '../../json/text.ts';
import type { JsonObject } from '../../json/values.ts';

export interface Conversation {
  system: SystemPart[];
  /** Roles alternate, no turn is empty, and a user turn has its tool results first. */
  turns: Turn[];
  tools: Tool[];
  /** Set only if `tools` is not empty. */
  toolChoice?: 'auto' | 'none' | 'required' | { name: string } | undefined;
  format?: OutputFormat | undefined;
  settings: Settings;
  /** Every media part in `turns`, including those in tool results. */
  media: MediaPart[];
}

export type Turn = { role: 'user'; parts: UserPart[] } | { role: 'assistant'; parts: AssistantPart[] };
export type ContentPart = TextPart | MediaPart;
export type UserPart = ContentPart | ToolResultPart;
export type AssistantPart = TextPart | ReasoningPart | ToolCallPart;
export type Part = UserPart | AssistantPart;

export type CacheTtl = '5m' | '1h';

interface Cacheable {
  /** Requests caching of the prompt up to and including this element. */
  cache?: CacheTtl | undefined;
}

export interface TextPart extends Cacheable {
  type: 'text';
  /** Never empty. */
  text: Text;
}

export interface SystemPart extends TextPart {
  /** The number of preceding turns, for providers that accept system instructions mid-conversation. */
  precedingTurnCount: number;
}

export interface MediaPart extends Cacheable {
  type: 'image' | 'document' | 'audio' | 'video';
  /** `data` is base64. */
  source: { mediaType: string; data: Text } | { url: string };
  name?: string | undefined;
  /** The image's resolution hint, such as `low`. */
  detail?: string | undefined;
}

/** A signature is sent only to providers with the same `signer`. */
export interface Signed {
  /** The opaque value that the provider codec passed to `ResponseEvents`. */
  signature?: string | undefined;
  signer?: string | undefined;
}

export interface ReasoningPart extends Signed {
  type: 'reasoning';
  text: string;
  /** The provider withheld the text, and `signature` contains it in encrypted form. */
  redacted?: boolean | undefined;
}

export interface ToolCallPart extends Signed, Cacheable {
  type: 'tool-call';
  id: string;
  name: string;
  input: JsonObject;
}

export interface ToolResultPart extends Cacheable {
  type: 'tool-result';
  callId: string;
  /** The name of the tool that was called. */
  name: string;
  content: ContentPart[];
  isError: boolean;
}

export interface Tool extends Cacheable {
  name: string;
  description?: Text | undefined;
  /** A JSON Schema. */
  schema: JsonObject;
  strict: boolean;
}

/** Requires JSON output that matches `schema`, or any JSON object if `schema` is undefined. */
export interface OutputFormat {
  schema: JsonObject | undefined;
  name?: string | undefined;
  description?: string | undefined;
  strict: boolean;
}

/** Optional parameters, which an endpoint may drop. A key is present only if the client set the parameter. */
export interface Settings {
  temperature?: number;
  topP?: number;
  topK?: number;
  seed?: number;
  frequencyPenalty?: number;
  presencePenalty?: number;
  stop?: string[];
  reasoning?: Reasoning;
  /** At most one tool call in a turn. */
  serialToolCalls?: true;
  /** The application's identifier for its end user. */
  user?: string;
  /** At least one part or tool has `cache` set. */
  cacheMarks?: true;
  /** Requests caching of the whole prompt. */
  cachePrompt?: CacheTtl;
}

export type Setting = keyof Settings;

export type Effort = 'none' | 'minimal' | 'low' | 'medium' | 'high' | 'xhigh' | 'max';

/** If both fields are unset, the model decides how much to reason. `reasoning.ts` converts between them. */
export interface Reasoning {
  effort?: Effort | undefined;
  budgetTokens?: number | undefined;
}

export function isToolForced({ toolChoice }: Conversation): boolean {
  return toolChoice === 'required' || typeof toolChoice === 'object';
}

export function isBlankTextPart(part: Part): boolean {
  return part.type === 'text' && isBlank(part.text);
}
