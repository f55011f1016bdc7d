/** Request fixtures, and a comparison of the requests that Bursar builds with recorded ones. */

/** Fields with client-defined contents, which are not compared. */
const OPAQUE_FIELD = /^(args|response|input|json|\w+JsonSchema)$/;

/** Google accepts each field name in snake_case or camelCase. */
const toCamelCase = (name: string) => name.replace(/_(\w)/g, (_, letter) => letter.toUpperCase());

/** Lists the path and type of every leaf of `value`. */
function listLeaves(value: unknown, path = ''): string[] {
  if (Array.isArray(value)) return value.flatMap((item) => listLeaves(item, `${path}[]`));
  if (typeof value !== 'object' || value === null) return [`${path}: ${typeof value}`];
  return Object.entries(value).flatMap(([key, item]) => {
    const name = toCamelCase(key);
    return OPAQUE_FIELD.test(name) ? `${path}.${name}: ${typeof item}` : listLeaves(item, `${path}.${name}`);
  });
}

/** Returns the leaves of `request` that appear in no successful request of `recordings`. */
export function findUnrecordedFields(request: unknown, recordings): string[] {
  const recordedLeaves = new Set(
    recordings.flatMap((recording) => (recording.status === 200 ? listLeaves(recording.request) : [])),
  );
  return [...new Set(listLeaves(request))].filter((leaf) => !recordedLeaves.has(leaf));
}

export const SCHEMA = { type: 'object', properties: { city: { type: 'string' } }, additionalProperties: false };
export const TOOLS = [
  { type: 'function', function: { name: 'weather', description: 'Looks it up', parameters: SCHEMA } },
];
export const RESPONSE_FORMAT = { type: 'json_schema', json_schema: { name: 'place', schema: SCHEMA } };
export const PNG_PART = { type: 'image_url', image_url: { url: 'data:image/png;base64,aW1hZ2U=' } };
export const PDF_PART = {
  type: 'file',
  file: { filename: 'Q1 report.pdf', file_data: 'data:application/pdf;base64,cGRm' },
};

export const buildUserFields = (...content: object[]) => ({ messages: [{ role: 'user', content }] });

/** Builds a tool loop that another vendor started, followed by a user message with `trailingParts`, if any. */
export function buildToolLoop(id = 'call_1', ...trailingParts: object[]) {
  return [
    { role: 'user', content: 'Weather?' },
    { role: 'assistant', tool_calls: [{ id, type: 'function', function: { name: 'weather', arguments: '' } }] },
    { role: 'tool', tool_call_id: id, content: 'Sunny' },
    ...(trailingParts.length > 0 ? [{ role: 'user', content: trailingParts }] : []),
  ];
}
