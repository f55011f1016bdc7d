/** Reads a Chat Completions request into a `Conversation`. */

import { getText } from '../../json/parse.ts';
import { asArray, asObject, asString, isObject, type JsonObject } from '../../json/values.ts';
import { ConversationBuilder } from '../translation/builder.ts';
import { createUnknownValueError, type DecodedRequest, UntranslatableRequest } from '../translation/codecs.ts';
import type { Conversation, OutputFormat, Tool } from '../translation/conversation.ts';
import { isEffort } from '../translation/reasoning.ts';
import { readMessage } from './read-messages.ts';

/** These fields change the content of the response, so they cannot be dropped. */
const UNTRANSLATABLE_FIELDS = new Set([
  'audio',
  'function_call',
  'functions',
  'logprobs',
  'moderation',
  'web_search_options',
]);
const DROPPED_FIELDS = new Set(
  `logit_bias metadata prediction prompt_cache_key prompt_cache_options prompt_cache_retention service_tier store
  verbosity`.split(/\s+/),
);
/** Values that are equivalent to omitting the field. Many clients send them anyway. */
const DEFAULT_VALUES = new Set<unknown>([null, false, 'auto', 'default']);
const EMPTY_PARAMETERS_SCHEMA = { type: 'object', properties: {} };

export function readRequest(body: JsonObject): DecodedRequest {
  const builder = new ConversationBuilder();
  const { conversation } = builder;
  for (const field in body) {
    if (DEFAULT_VALUES.has(body[field])) continue;
    if (UNTRANSLATABLE_FIELDS.has(field)) throw new UntranslatableRequest(field, field);
    if (DROPPED_FIELDS.has(field)) builder.dropParameter(field);
  }
  if ((body.n ?? 1) !== 1) throw new UntranslatableRequest('n', 'n greater than 1');
  if (asArray(body.modalities).some((modality) => modality !== 'text')) {
    throw new UntranslatableRequest('modalities', 'modalities other than text');
  }
  for (const message of asArray(body.messages)) readMessage(asObject(message), builder);
  conversation.tools = asArray(body.tools).map((tool) => readTool(asObject(tool), builder));
  readToolChoice(body.tool_choice, conversation);
  conversation.format = readFormat(asObject(body.response_format));
  readSettings(body, builder);
  return builder.build();
}

function readSettings(body: JsonObject, builder: ConversationBuilder): void {
  const { settings } = builder.conversation;
  builder.setNumericSetting('temperature', body, 'temperature');
  builder.setNumericSetting('seed', body, 'seed');
  if (body.top_p !== 1) builder.setNumericSetting('topP', body, 'top_p');
  if (body.frequency_penalty !== 0) builder.setNumericSetting('frequencyPenalty', body, 'frequency_penalty');
  if (body.presence_penalty !== 0) builder.setNumericSetting('presencePenalty', body, 'presence_penalty');
  builder.setStopSequences(body.stop, 'stop');
  if (isEffort(body.reasoning_effort)) settings.reasoning = { effort: body.reasoning_effort };
  else if (body.reasoning_effort != null) builder.dropParameter('reasoning_effort');
  if (body.parallel_tool_calls === false) settings.serialToolCalls = true;
  const user = asString(body.safety_identifier) || asString(body.user);
  if (user !== '') settings.user = user;
}

function readTool(tool: JsonObject, builder: ConversationBuilder): Tool {
  const definition = asObject(tool.function);
  const { name, parameters, strict } = definition;
  if ((tool.type ?? 'function') !== 'function') {
    throw createUnknownValueError('tools', 'a tool of type', tool.type);
  }
  if (typeof name !== 'string') throw new UntranslatableRequest('tools', 'a function without a name');
  return {
    name,
    description: getText(definition, 'description') || undefined,
    schema: isObject(parameters) ? parameters : EMPTY_PARAMETERS_SCHEMA,
    strict: strict === true,
    cache: builder.readCacheControl(tool),
  };
}

function readToolChoice(choice: unknown, conversation: Conversation): void {
  if (choice == null) return;
  const { function: namedFunction, allowed_tools: allowedTools } = asObject(choice);
  if (choice === 'auto' || choice === 'none' || choice === 'required') {
    conversation.toolChoice = choice;
  } else if (choice === 'any') {
    conversation.toolChoice = 'required';
  } else if (isObject(namedFunction)) {
    conversation.toolChoice = { name: asString(namedFunction.name) };
  } else if (isObject(allowedTools)) {
    const names = new Set(asArray(allowedTools.tools).map((tool) => asObject(asObject(tool).function).name));
    conversation.tools = conversation.tools.filter(({ name }) => names.has(name));
    conversation.toolChoice = allowedTools.mode === 'required' ? 'required' : 'auto';
  } else {
    throw new UntranslatableRequest('tool_choice', 'this tool_choice');
  }
}

function readFormat({ type, json_schema }: JsonObject): OutputFormat | undefined {
  if (type === undefined || type === 'text') return undefined;
  if (type === 'json_object') return { schema: undefined, strict: false };
  if (type !== 'json_schema') throw createUnknownValueError('response_format', 'a response_format of type', type);
  const { schema, name, description, strict } = asObject(json_schema);
  return {
    schema: isObject(schema) ? schema : undefined,
    name: asString(name) || undefined,
    description: asString(description) || undefined,
    strict: strict === true,
  };
}
