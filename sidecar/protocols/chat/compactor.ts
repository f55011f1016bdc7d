/** Merges the text deltas of a Chat Completions stream for storage. All other frames are kept byte for byte. */

import { asArray, asObject, type JsonObject, tryParseJson } from '../../json/values.ts';
import type { Compactor } from '../request.ts';

/** Consecutive frames of one choice that differ only in their text. */
interface DeltaGroup {
  /** The frame's JSON without its text and `VOLATILE_FIELDS`. */
  key: string;
  firstFrame: string;
  texts: string[];
  lastFrame: string;
}

/** A parsed frame whose only content is the string `parent[field]`. */
interface TextDelta {
  chunk: JsonObject;
  choiceIndex: unknown;
  parent: JsonObject;
  field: string;
}

const TEXT_FIELDS = new Set(['content', 'refusal', 'reasoning', 'reasoning_content']);
/** Padding and timestamps, which differ between frames. */
const VOLATILE_FIELDS = { obfuscation: undefined, p: undefined, created: undefined };

export class ChatCompactor implements Compactor {
  size = 0;
  readonly #output: (string | DeltaGroup)[] = [];
  readonly #openGroups = new Map<unknown, DeltaGroup>();

  add(frame: string): void {
    const textDelta = parseTextDelta(frame);
    if (!textDelta) {
      this.#openGroups.clear();
      this.#output.push(frame);
      this.size += frame.length;
      return;
    }
    const { chunk, choiceIndex, parent, field } = textDelta;
    const text = parent[field] as string;
    parent[field] = 0;
    const key = JSON.stringify({ ...chunk, ...VOLATILE_FIELDS });
    const openGroup = this.#openGroups.get(choiceIndex);
    if (openGroup?.key === key) {
      openGroup.texts.push(text);
      openGroup.lastFrame = frame;
      this.size += text.length;
      return;
    }
    const group = { key, firstFrame: frame, texts: [text], lastFrame: frame };
    this.#openGroups.set(choiceIndex, group);
    this.#output.push(group);
    this.size += frame.length;
  }

  finish(): string {
    return this.#output.map((item) => (typeof item === 'string' ? item : formatGroup(item))).join('');
  }
}

function formatGroup({ firstFrame, texts, lastFrame }: DeltaGroup): string {
  if (texts.length === 1) return firstFrame;
  const { chunk, parent, field } = parseTextDelta(firstFrame) as TextDelta;
  // The last frame stays separate, because the official SDK overwrites unknown fields where other clients append.
  const keepsLastFrame = field.startsWith('reasoning');
  parent[field] = (keepsLastFrame ? texts.slice(0, -1) : texts).join('');
  return `data: ${JSON.stringify(chunk)}\n\n${keepsLastFrame ? lastFrame : ''}`;
}

function parseTextDelta(frame: string): TextDelta | undefined {
  if (!frame.startsWith('data: ')) return undefined;
  const chunk = asObject(tryParseJson(frame.slice('data: '.length)));
  const choices = asArray(chunk.choices);
  const choice = asObject(choices[0]);
  if (choices.length !== 1 || chunk.usage || findSoleField(choice, 'index') !== 'delta') return undefined;

  const delta = asObject(choice.delta);
  const field = findSoleField(delta, 'role');
  if (field === undefined) return undefined;
  if (TEXT_FIELDS.has(field)) {
    return typeof delta[field] === 'string' ? { chunk, choiceIndex: choice.index, parent: delta, field } : undefined;
  }
  const calls = asArray(delta.tool_calls);
  const call = asObject(calls[0]);
  if (calls.length !== 1 || findSoleField(call, 'index', 'type') !== 'function') return undefined;
  const parent = asObject(call.function);
  const isArgumentsDelta = findSoleField(parent) === 'arguments' && typeof parent.arguments === 'string';
  return isArgumentsDelta ? { chunk, choiceIndex: choice.index, parent, field: 'arguments' } : undefined;
}

/** Returns the name of the only non-empty field outside `ignoredFields`, or undefined if there is not exactly one. */
function findSoleField(object: JsonObject, ...ignoredFields: string[]): string | undefined {
  const names = Object.keys(object).filter(
    (name) => object[name] !== null && object[name] !== '' && !ignoredFields.includes(name),
  );
  return names.length === 1 ? names[0] : undefined;
}
