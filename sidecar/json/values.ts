/** Lenient accessors for untrusted JSON. Each `asX` returns an empty value if its argument has another type. */

export type JsonObject = Record<string, unknown>;

const EMPTY_OBJECT: JsonObject = Object.freeze({});
export const EMPTY_ARRAY: readonly never[] = Object.freeze([]);

export function isObject(value: unknown): value is JsonObject {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
}

export function asObject(value: unknown): JsonObject {
  return isObject(value) ? value : EMPTY_OBJECT;
}

export function asArray(value: unknown): readonly unknown[] {
  return Array.isArray(value) ? value : EMPTY_ARRAY;
}

export function asString(value: unknown): string {
  return typeof value === 'string' ? value : '';
}

/** Returns 0 unless `value` is in (0, 1e10], so that a provider's report cannot decrease or overflow a counter. */
export function asCount(value: unknown): number {
  return typeof value === 'number' && value > 0 && value <= 1e10 ? Math.ceil(value) : 0;
}

export function tryParseJson(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}
