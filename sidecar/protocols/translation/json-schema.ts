import { isObject, type JsonObject } from '../../json/values.ts';

/** Keywords whose value is a schema or an array of schemas, and keywords whose value maps names to schemas. */
const SUBSCHEMA_KEYWORDS = ['items', 'prefixItems', 'additionalProperties', 'anyOf', 'oneOf', 'allOf', 'not'];
const SCHEMA_MAP_KEYWORDS = ['properties', '$defs', 'definitions'];

/** Copies a JSON Schema, applying `transform` to each subschema in post-order. */
export function mapSchemas(schema: JsonObject, transform: (node: JsonObject) => JsonObject): JsonObject {
  const mapValue = (value: unknown): unknown => {
    if (Array.isArray(value)) return value.map(mapValue);
    return isObject(value) ? mapSchemas(value, transform) : value;
  };
  const node = { ...schema };
  for (const keyword of SUBSCHEMA_KEYWORDS) if (keyword in node) node[keyword] = mapValue(node[keyword]);
  for (const keyword of SCHEMA_MAP_KEYWORDS) {
    const schemaMap = node[keyword];
    if (isObject(schemaMap))
      node[keyword] = Object.fromEntries(Object.entries(schemaMap).map(([name, value]) => [name, mapValue(value)]));
  }
  return transform(node);
}
