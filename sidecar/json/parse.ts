/**
 * Parses JSON without decoding its long strings. Each becomes a getter, so the result behaves like that of
 * `JSON.parse`. Code that only forwards a string reads it with `getText`, which does not decode it.
 */

import { type JsonIndex, scanJson } from './scanner.ts';
import { createPlaceholder, RawText, type Text } from './text.ts';
import { isObject, type JsonObject, tryParseJson } from './values.ts';

/** Throws the same errors as `JSON.parse`. */
export function parseLazily(bytes: Buffer, { longStrings }: JsonIndex): unknown {
  if (longStrings.length === 0) return JSON.parse(bytes.toString());
  // The placeholder is random, so no string in the input can start with it.
  const placeholder = createPlaceholder();
  let skeleton = '';
  for (let index = 0; index < longStrings.length; index += 2) {
    skeleton += bytes.toString('utf8', longStrings[index - 1], longStrings[index]) + placeholder + index;
  }
  skeleton += bytes.toString('utf8', longStrings.at(-1));

  const restorePlaceholders = (value: unknown): unknown => {
    if (typeof value === 'string' && value.startsWith(placeholder)) {
      const index = Number(value.slice(placeholder.length));
      return new RawText(bytes, longStrings[index] as number, longStrings[index + 1] as number);
    }
    if (Array.isArray(value))
      for (let index = 0; index < value.length; index++) value[index] = restorePlaceholders(value[index]);
    if (!isObject(value)) return value;
    let hasRawText = false;
    for (const key in value) {
      const member = restorePlaceholders(value[key]);
      if (member !== value[key]) value[key] = member;
      hasRawText ||= member instanceof RawText;
    }
    return hasRawText ? new LazyObject(value) : value;
  };
  // On a syntax error, parse the original bytes so that the error has the correct position.
  return restorePlaceholders(tryParseJson(skeleton) ?? JSON.parse(bytes.toString()));
}

/** For responses that are mostly base64. Returns undefined if the JSON is invalid or exceeds the scanner's limits. */
export function tryParseLazily(bytes: Buffer): unknown {
  try {
    return parseLazily(bytes, scanJson(bytes));
  } catch {
    return undefined;
  }
}

/** Returns `object[key]` without decoding it, or undefined if it is not a string. */
export function getText(object: JsonObject, key: string): Text | undefined {
  const value = LazyObject.getMembers(object)[key];
  return typeof value === 'string' || value instanceof RawText ? value : undefined;
}

/** Exposes `members` in order, with a decoding getter for each `RawText`. Spreading it yields plain strings. */
class LazyObject {
  [key: string]: unknown;
  readonly #members: JsonObject;

  constructor(members: JsonObject) {
    this.#members = members;
    for (const key in members) {
      const value = members[key];
      if (value instanceof RawText) Object.defineProperty(this, key, getOrCreateGetter(key));
      else if (key === '__proto__') Object.defineProperty(this, key, { value, enumerable: true });
      else this[key] = value;
    }
  }

  static getMembers(object: JsonObject): JsonObject {
    return #members in object ? object.#members : object;
  }
}

/** Objects that share getters share a V8 hidden class, which makes them smaller and faster to create. */
const getterCache = new Map<string, PropertyDescriptor>();
const CACHE_LIMITS = { count: 64, keyLength: 64 };

function getOrCreateGetter(key: string): PropertyDescriptor {
  const getter = getterCache.get(key) ?? {
    enumerable: true,
    get(this: JsonObject): string {
      return String(getText(this, key));
    },
  };
  if (getterCache.size < CACHE_LIMITS.count && key.length <= CACHE_LIMITS.keyLength) getterCache.set(key, getter);
  return getter;
}
