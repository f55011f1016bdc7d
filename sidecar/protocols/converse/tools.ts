/** Writes tools and the output format. A model without structured output is forced to return JSON through a tool. */

import type { BedrockCapabilities } from '../../../pricing/capabilities/bedrock.ts';
import type { JsonObject } from '../../json/values.ts';
import { adaptOutputFormat, isStrictModeEnforced, toEnforceableSchema } from '../messages/schema.ts';
import type { UnsupportedFeature } from '../translation/codecs.ts';
import type { Conversation } from '../translation/conversation.ts';
import { writeCachePoint } from './write-messages.ts';

/** Returns `original` with the tools, tool choice and output format that Converse accepts for the model. */
export function adaptTools(
  original: Conversation,
  capabilities: BedrockCapabilities,
): Conversation | UnsupportedFeature {
  const adapted = adaptOutputFormat(declareCalledTools(original), capabilities);
  if ('reason' in adapted || capabilities.family === 'claude') return adapted;
  if (original.toolChoice !== 'none' || adapted.toolChoice !== 'none') return adapted;
  const reason = 'cannot disable tool calls for this model when the conversation contains one';
  return { reason, feature: 'toolChoice' };
}

/** Converse has no tool choice `none`, and it rejects a history with tool calls unless tools are declared. */
function declareCalledTools(conversation: Conversation): Conversation {
  const { tools, toolChoice, turns } = conversation;
  if (tools.length > 0 && toolChoice !== 'none') return conversation;
  const calledNames = turns.flatMap(({ parts }) => parts.flatMap((part) => ('input' in part ? part.name : [])));
  if (calledNames.length === 0) return { ...conversation, tools: [], toolChoice: undefined };
  const placeholders = [...new Set(calledNames)].map((name) => ({ name, schema: { type: 'object' }, strict: false }));
  return { ...conversation, tools: tools.length > 0 ? tools : placeholders, toolChoice: 'none' };
}

export function writeToolConfig(conversation: Conversation, capabilities: BedrockCapabilities): JsonObject | undefined {
  const { tools, toolChoice } = conversation;
  if (tools.length === 0) return undefined;
  const specs = tools.flatMap((tool) => {
    const { name, description, schema, cache } = tool;
    const isEnforced = isStrictModeEnforced(tool, capabilities);
    const toolSpec = {
      name,
      description: description || undefined,
      inputSchema: { json: { type: 'object', ...(isEnforced ? toEnforceableSchema(schema) : schema) } },
      strict: isEnforced || undefined,
    };
    return [{ toolSpec }, ...(capabilities.family === 'claude' ? writeCachePoint(cache, capabilities) : [])];
  });
  if (typeof toolChoice === 'object') return { tools: specs, toolChoice: { tool: { name: toolChoice.name } } };
  return { tools: specs, toolChoice: toolChoice === 'required' ? { any: {} } : undefined };
}

/** For every model, Bedrock enforces the same subset of JSON Schema as Anthropic. */
export function writeOutputConfig({ format }: Conversation): JsonObject | undefined {
  if (!format?.schema) return undefined;
  const { name, description, schema } = format;
  const jsonSchema = { name, description, schema: JSON.stringify(toEnforceableSchema(schema)) };
  return { textFormat: { type: 'json_schema', structure: { jsonSchema } } };
}
