/** Serves a Chat Completions client from a provider with another API format. */

import { asArray, asObject, asString, type JsonObject } from '../../json/values.ts';
import type { ClientCodec, FeatureOrParameter } from '../translation/codecs.ts';
import { containsEnvelope, stripEnvelope } from '../translation/signatures.ts';
import { SAMPLING_FIELDS } from './parameters.ts';
import { readRequest } from './read-request.ts';
import { isUsageRequested } from './usage.ts';
import { ChatStreamWriter, writeResponseBody } from './write-response.ts';

const FIELD_NAMES: Partial<Record<FeatureOrParameter, string>> = {
  turns: 'messages',
  toolChoice: 'tool_choice',
  format: 'response_format',
  ...SAMPLING_FIELDS,
  reasoning: 'reasoning_effort',
  serialToolCalls: 'parallel_tool_calls',
  cacheMarks: 'cache_control',
};

export const chatClientCodec: ClientCodec = {
  decodeRequest: readRequest,
  getFieldName: (name, body) =>
    name === 'user' && body.safety_identifier ? 'safety_identifier' : (FIELD_NAMES[name] ?? name),
  encodeResponse: writeResponseBody,
  createStreamEncoder: (sink, body) => new ChatStreamWriter(sink, isUsageRequested(body)),
  hasEnvelope: (message) => containsEnvelope(asObject(message).tool_call_id) || hasReasoningEnvelope(asObject(message)),
  stripEnvelopes: (messages) => messages.map((message) => stripMessageEnvelopes(asObject(message))),
};

function hasReasoningEnvelope({ tool_calls, reasoning_details }: JsonObject): boolean {
  if (reasoning_details && containsEnvelope(asObject(asArray(reasoning_details)[0]).data)) return true;
  return Array.isArray(tool_calls) && tool_calls.some((call) => containsEnvelope(asObject(call).id));
}

function stripMessageEnvelopes(message: JsonObject): JsonObject {
  const copy = { ...message };
  if (typeof message.tool_call_id === 'string') copy.tool_call_id = stripEnvelope(message.tool_call_id);
  if (!hasReasoningEnvelope(message)) return copy;
  const calls = asArray(message.tool_calls).map(asObject);
  if (calls.length > 0) copy.tool_calls = calls.map((call) => ({ ...call, id: stripEnvelope(asString(call.id)) }));
  return { ...copy, reasoning_content: undefined, reasoning_details: undefined };
}
