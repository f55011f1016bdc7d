/** Converts a tree's strings to the types in its schema, so that quoting never changes a value's meaning. */

import * as z from 'zod';
import type { Tree } from './yaml-tree.ts';

/** The subset of JSON Schema that coercion and error messages use. */
export interface JsonSchema {
  type?: string | string[];
  anyOf?: JsonSchema[];
  properties?: Record<string, JsonSchema>;
  additionalProperties?: JsonSchema | false;
  items?: JsonSchema;
  enum?: string[];
  const?: string;
  required?: string[];
  description?: string;
}

const jsonSchemaCache = new Map<z.ZodType, JsonSchema>();

export function getJsonSchema(zodSchema: z.ZodType): JsonSchema {
  const options = { io: 'input', unrepresentable: 'any' } as const;
  return jsonSchemaCache.getOrInsertComputed(zodSchema, () => z.toJSONSchema(zodSchema, options) as JsonSchema);
}

export function getChildSchema(schema: JsonSchema | undefined, key: PropertyKey): JsonSchema | undefined {
  if (typeof key === 'number') return schema?.items;
  if (schema?.properties && Object.hasOwn(schema.properties, key)) return schema.properties[String(key)];
  return schema?.additionalProperties || undefined;
}

/** A string that cannot be converted is returned unchanged, so that validation rejects it. */
export function coerceValue({ value }: Tree, schema: JsonSchema | undefined): unknown {
  // Skip values that have no schema: nothing reads them, and aliases can nest them deeper than the stack allows.
  if (value === null || (schema?.type ?? schema?.anyOf) === undefined) return null;
  if (Array.isArray(value)) return value.map((item) => coerceValue(item, schema?.items));
  if (value instanceof Map) {
    const fields = [...value].map(([name, field]) => [name, coerceValue(field, getChildSchema(schema, name))]);
    return Object.fromEntries(fields);
  }
  const types = [schema, ...(schema?.anyOf ?? [])].flatMap((option) => option?.type ?? []);
  if (types.includes('boolean')) return BOOLEANS.get(value.toLowerCase()) ?? value;
  if (!types.includes('number') && !types.includes('integer')) return value;
  const decimal = normalizeDecimal(value);
  if (decimal === undefined) return value;
  // Money amounts stay strings, because a double keeps only 15 significant digits.
  return types.includes('string') ? decimal : Number(decimal);
}

/** The strings that kubectl parses as booleans. */
const BOOLEANS = new Map([
  ...['true', 'yes', 'on', 'y'].map((word) => [word, true] as const),
  ...['false', 'no', 'off', 'n'].map((word) => [word, false] as const),
]);

/** Rewrites `1_000`, `+.50` or `1e-07` as the shortest plain decimal of exactly that value. */
function normalizeDecimal(text: string): string | undefined {
  const match = /^(?:\+|(-))?(?=\.?\d)([\d_]{0,40})(?:\.(\d{0,40}))?(?:e([-+]?\d{1,2}))?$/i.exec(text.trim());
  if (!match) return undefined;
  const [, sign = '', groupedDigits = '', fraction = '', exponent = '0'] = match;
  const integerPart = groupedDigits.replaceAll('_', '');
  const padding = '0'.repeat(Math.abs(Number(exponent)) + 1);
  const digits = padding + integerPart + fraction + padding;
  const pointIndex = padding.length + integerPart.length + Number(exponent);
  return sign + `${BigInt(digits.slice(0, pointIndex))}.${digits.slice(pointIndex)}`.replace(/\.?0*$/, '');
}
