/** Converts tool arguments, which are JSON text in some APIs and an object in others. */

import { scanJson } from '../../json/scanner.ts';
import { isObject, type JsonObject, tryParseJson } from '../../json/values.ts';

const LONG_INTEGER = /[:,[]\s*-?\d{16}/;

/** Like `tryParseJson`, but unsafe integers, such as database ids, keep all their digits when serialized again. */
export function tryParseLossless(text: string): unknown {
  if (!LONG_INTEGER.test(text)) return tryParseJson(text);
  try {
    return JSON.parse(text, (_name, value, { source }) =>
      isUnsafeInteger(value) ? JSON.rawJSON(source as string) : value,
    );
  } catch {
    return undefined;
  }
}

/** Whether `value` contains an integer that `JSON.parse` may have rounded. */
export function hasRoundedInteger(value: unknown): boolean {
  return typeof value === 'object' && value !== null
    ? Object.values(value).some(hasRoundedInteger)
    : isUnsafeInteger(value);
}

function isUnsafeInteger(value: unknown): boolean {
  return Number.isInteger(value) && !Number.isSafeInteger(value);
}

/** JSON inside a string bypassed the body's nesting limit, so it is checked here: deeper values might not serialize. */
export function parseEmbeddedObject(text: string): JsonObject | undefined {
  try {
    scanJson(Buffer.from(text), Number.POSITIVE_INFINITY);
  } catch {
    return undefined;
  }
  const value = tryParseLossless(text);
  return isObject(value) ? value : undefined;
}

/** For APIs that require an object. Other arguments, such as truncated JSON, are wrapped in one as text. */
export function parseToolInput(json: string): JsonObject {
  return json.trim() === '' ? {} : (parseEmbeddedObject(json) ?? { INVALID_JSON: json });
}
