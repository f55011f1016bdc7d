/**
 * Anthropic enforces a subset of JSON Schema and rejects other keywords. Like its SDKs, this module sets
 * `additionalProperties: false` on objects and moves unsupported constraints into `description` for the model to read.
 */

import type { ClaudeCapabilities } from '../../../pricing/capabilities/claude.ts';
import { asObject, asString, type JsonObject } from '../../json/values.ts';
import type { UnsupportedFeature } from '../translation/codecs.ts';
import { type Conversation, isToolForced, type Tool } from '../translation/conversation.ts';
import { mapSchemas } from '../translation/json-schema.ts';
import { OUTPUT_TOOL_NAME } from '../translation/response.ts';

const UNSUPPORTED_KEYWORDS = new Set(
  `minimum maximum exclusiveMinimum exclusiveMaximum multipleOf minLength maxLength maxItems uniqueItems minProperties
  maxProperties`.split(/\s+/),
);
const SUPPORTED_FORMATS = new Set<unknown>('date-time time date duration email hostname uri ipv4 ipv6 uuid'.split(' '));

/** False if the schema has a map-like object, which `additionalProperties: false` would force to be empty. */
function isSchemaEnforceable(schema: JsonObject | undefined): boolean {
  let isEnforceable = schema !== undefined;
  mapSchemas(schema ?? {}, (node) => {
    const { type, properties, additionalProperties } = node;
    const isMapLike =
      Object.keys(asObject(properties)).length === 0 &&
      (properties ? Boolean(additionalProperties) : additionalProperties !== false);
    if (isMapLike && [type].flat().includes('object')) isEnforceable = false;
    return node;
  });
  return isEnforceable;
}

type ToolCapabilities = Pick<ClaudeCapabilities, 'supportsStructuredOutput' | 'supportsForcedToolChoice'>;

/** Emulates an output format that the model cannot enforce, by forcing a tool call whose input is the JSON output. */
export function adaptOutputFormat(
  conversation: Conversation,
  { supportsStructuredOutput, supportsForcedToolChoice }: ToolCapabilities,
): Conversation | UnsupportedFeature {
  const { tools, toolChoice, format } = conversation;
  if (isToolForced(conversation) && !supportsForcedToolChoice) {
    return { reason: 'cannot force this model to call a tool', feature: 'toolChoice' };
  }
  if (!format || (supportsStructuredOutput && isSchemaEnforceable(format.schema))) return conversation;
  // A forced tool call produces no text, so the output format does not apply.
  if (isToolForced(conversation)) return { ...conversation, format: undefined };
  const { schema = { type: 'object', additionalProperties: true }, description = 'Gives the final answer.' } = format;
  if (!supportsForcedToolChoice || schema.type !== 'object') {
    return { reason: 'cannot enforce the requested output format on this model', feature: 'format' };
  }
  return {
    ...conversation,
    tools: [...tools, { name: OUTPUT_TOOL_NAME, description, schema, strict: false }],
    toolChoice: tools.length > 0 && toolChoice !== 'none' ? 'required' : { name: OUTPUT_TOOL_NAME },
    format: undefined,
  };
}

export function isStrictModeEnforced({ strict, schema }: Tool, capabilities: ToolCapabilities): boolean {
  return strict && capabilities.supportsStructuredOutput && isSchemaEnforceable(schema);
}

/** Whether a strict tool or format of `original` goes unenforced. `adapted` is the result of `adaptOutputFormat`. */
export function isStrictModeDropped(
  original: Conversation,
  adapted: Conversation,
  capabilities: ToolCapabilities,
): boolean {
  if (original.format?.strict && !adapted.format) return true;
  return original.tools.some((tool) => tool.strict && !isStrictModeEnforced(tool, capabilities));
}

export function toEnforceableSchema(schema: JsonObject): JsonObject {
  return mapSchemas(schema, (node) => {
    const entries = Object.entries(node);
    const enforced: JsonObject = Object.fromEntries(entries.filter(isSupportedKeyword));
    const constraints = entries
      .filter((entry) => !isSupportedKeyword(entry))
      .map(([name, value]) => `${name}: ${JSON.stringify(value)}`);
    if (constraints.length > 0)
      enforced.description = `${asString(node.description)} (${constraints.join(', ')})`.trimStart();
    if (node.properties) enforced.additionalProperties = false;
    if (!node.oneOf || node.anyOf) return enforced;
    const { oneOf: anyOf, ...rest } = enforced;
    return { ...rest, anyOf };
  });
}

function isSupportedKeyword([name, value]: [string, unknown]): boolean {
  if (name === 'format') return SUPPORTED_FORMATS.has(value);
  return name === 'minItems' ? value === 0 || value === 1 : !UNSUPPORTED_KEYWORDS.has(name);
}
