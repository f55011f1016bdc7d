/** Maps a conversation's settings and output cap to the Chat Completions fields that a model accepts. */

import { getOpenAiCapabilities } from '../../../pricing/capabilities/openai.ts';
import { asArray, asObject, type JsonObject } from '../../json/values.ts';
import type { MappedParameters, RequestOptions } from '../translation/codecs.ts';
import type { Conversation, OutputFormat, Setting, Tool } from '../translation/conversation.ts';
import { mapSchemas } from '../translation/json-schema.ts';
import { getEffort, toReasoningLevel } from '../translation/reasoning.ts';

export const SAMPLING_FIELDS: Partial<Record<Setting, string>> = {
  temperature: 'temperature',
  topP: 'top_p',
  frequencyPenalty: 'frequency_penalty',
  presencePenalty: 'presence_penalty',
  seed: 'seed',
  stop: 'stop',
};
const MAX_STOP_SEQUENCES = 4;
const MAX_USER_LENGTH = 64;

export function mapParameters(conversation: Conversation, { model, outputCap }: RequestOptions): MappedParameters {
  const { settings, tools, format } = conversation;
  const capabilities = getOpenAiCapabilities(model);
  const fields: JsonObject = {};
  // Some of the models that reject reasoning with tools reason by default, so reasoning is disabled explicitly.
  const mustDisableReasoning = tools.length > 0 && !capabilities.supportsReasoningWithTools;
  if (mustDisableReasoning) fields.reasoning_effort = 'none';

  const tryApplySetting = (setting: Setting): boolean => {
    const field = SAMPLING_FIELDS[setting];
    if (field) {
      if (!capabilities.supportsSampling) return false;
      if (setting === 'stop' && (settings.stop?.length ?? 0) > MAX_STOP_SEQUENCES) return false;
      fields[field] = settings[setting];
    } else if (setting === 'serialToolCalls') {
      fields.parallel_tool_calls = false;
    } else if (setting === 'user') {
      if (!capabilities.supportsUserField || (settings.user?.length ?? 0) > MAX_USER_LENGTH) return false;
      fields.user = settings.user;
    } else if (setting === 'reasoning') {
      const effort = getEffort(settings.reasoning ?? {});
      if (mustDisableReasoning || !capabilities.supportsReasoningEffort) return effort === 'none';
      if (effort === 'none' && !capabilities.supportsNoneEffort) return false;
      const isXhigh = capabilities.supportsXhighEffort && (effort === 'xhigh' || effort === 'max');
      fields.reasoning_effort = isXhigh ? 'xhigh' : toReasoningLevel(effort);
    } else {
      return setting === 'cacheMarks' && capabilities.supportsCacheControl;
    }
    return true;
  };
  const dropped: MappedParameters['dropped'] = [];
  for (const setting of Object.keys(settings) as Setting[]) if (!tryApplySetting(setting)) dropped.push(setting);
  if ([format, ...tools].some((item) => item?.strict && !isStrictCompatible(item))) dropped.push('strict');

  // The API rejects a cap above the model's maximum, although both would allow the same output.
  return { dropped, outputCap: outputCap && Math.min(outputCap, capabilities.maxOutputTokens), fields };
}

/** OpenAI's strict mode rejects a schema that allows optional or undeclared properties. */
export function isStrictCompatible({ schema }: Tool | OutputFormat): boolean {
  let isCompatible = schema?.type === 'object';
  mapSchemas(schema ?? {}, (node) => {
    if (node.type !== 'object' && !node.properties) return node;
    const required = new Set(asArray(node.required));
    const hasOptional = Object.keys(asObject(node.properties)).some((name) => !required.has(name));
    if (hasOptional || node.additionalProperties !== false) isCompatible = false;
    return node;
  });
  return isCompatible;
}
