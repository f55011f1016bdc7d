/** Reads a Messages request into a `Conversation`. */

import { getText } from '../../json/parse.ts';
import { asArray, asObject, asString, isObject, type JsonObject } from '../../json/values.ts';
import { ConversationBuilder, parseCacheTtl } from '../translation/builder.ts';
import { createUnknownValueError, type DecodedRequest, UntranslatableRequest } from '../translation/codecs.ts';
import type { Conversation, Reasoning, Tool } from '../translation/conversation.ts';
import { isEffort } from '../translation/reasoning.ts';
import { MessageReader } from './read-messages.ts';

const UNTRANSLATABLE_FIELDS = ['compaction', 'container'];
const DROPPED_FIELDS = ['context_management', 'diagnostics', 'resumption', 'server_timeout_minutes', 'service_tier'];

export function readRequest(body: JsonObject): DecodedRequest {
  for (const field of UNTRANSLATABLE_FIELDS) if (body[field] != null) throw new UntranslatableRequest(field, field);
  if (asArray(body.mcp_servers).length > 0) throw new UntranslatableRequest('mcp_servers', 'mcp_servers');
  if (asObject(body.resumption).token) throw new UntranslatableRequest('resumption', 'resuming a turn');
  if (body.max_tokens === 0)
    throw new UntranslatableRequest('max_tokens', 'max_tokens: 0, which only fills the prompt cache');

  const builder = new ConversationBuilder();
  const { conversation } = builder;
  const reader = new MessageReader(builder);
  reader.readSystem(body, 'system');
  const messages = asArray(body.messages).map(asObject);
  const lastUserIndex = messages.findLastIndex(({ role }) => role === 'user');
  for (const [index, message] of messages.entries()) {
    if (message.clear_at !== 'next_user_message' || index > lastUserIndex) reader.readMessage(message);
  }

  // A tool with `defer_loading` is hidden from the model until the conversation adds it.
  for (const tool of [...asArray(body.tools).map(asObject), ...reader.definedTools]) {
    const parsedTool = readTool(tool, builder);
    if (reader.toolVisibility.get(parsedTool.name) ?? !tool.defer_loading) conversation.tools.push(parsedTool);
  }
  readToolChoice(body.tool_choice, conversation);
  const format = asObject(body.output_config).format ?? body.output_format;
  if (format != null) {
    const { schema } = asObject(format);
    if (!isObject(schema)) throw new UntranslatableRequest('output_config.format', 'a format without a schema');
    conversation.format = { schema, strict: true };
  }
  readSettings(body, builder);
  return builder.build();
}

function readSettings(body: JsonObject, builder: ConversationBuilder): void {
  const { settings } = builder.conversation;
  const outputConfig = asObject(body.output_config);
  for (const field of DROPPED_FIELDS) if (body[field] != null && body[field] !== 'auto') builder.dropParameter(field);
  if (outputConfig.task_budget) builder.dropParameter('output_config.task_budget');
  builder.setNumericSetting('temperature', body, 'temperature');
  builder.setNumericSetting('topP', body, 'top_p');
  builder.setNumericSetting('topK', body, 'top_k');
  builder.setStopSequences(body.stop_sequences, 'stop_sequences');
  const reasoning = readReasoning(asObject(body.thinking), outputConfig.effort);
  if (reasoning) settings.reasoning = reasoning;
  const user = asString(asObject(body.metadata).user_id);
  if (user !== '') settings.user = user;
  const cachePrompt = parseCacheTtl(body);
  if (cachePrompt) settings.cachePrompt = cachePrompt;
}

function readReasoning({ type, budget_tokens }: JsonObject, effort: unknown): Reasoning | undefined {
  if (type === 'disabled') return { effort: 'none' };
  if (type === undefined && !isEffort(effort)) return undefined;
  return {
    effort: isEffort(effort) ? effort : undefined,
    budgetTokens: typeof budget_tokens === 'number' ? budget_tokens : undefined,
  };
}

function readTool(tool: JsonObject, builder: ConversationBuilder): Tool {
  const { type, name, input_schema: schema, input_examples: examples } = tool;
  if ((type ?? 'custom') !== 'custom') throw createUnknownValueError('tools', 'a tool of type', type);
  if (typeof name !== 'string' || !isObject(schema)) {
    throw new UntranslatableRequest('tools', 'a tool without a name or an input_schema');
  }
  let description = getText(tool, 'description') ?? '';
  if (asArray(examples).length > 0) description += `\n\nExamples of input: ${JSON.stringify(examples)}`;
  return {
    name,
    description: description || undefined,
    schema,
    strict: tool.strict === true,
    cache: builder.readCacheControl(tool),
  };
}

function readToolChoice(choice: unknown, conversation: Conversation): void {
  if (choice == null) return;
  const { type, name, disable_parallel_tool_use } = asObject(choice);
  if (type === 'auto' || type === 'none') conversation.toolChoice = type;
  else if (type === 'any') conversation.toolChoice = 'required';
  else if (type === 'tool') conversation.toolChoice = { name: asString(name) };
  else throw new UntranslatableRequest('tool_choice', 'this tool_choice');
  if (disable_parallel_tool_use === true) conversation.settings.serialToolCalls = true;
}
