/** Rewrites tool call ids that the target model would reject, such as another vendor's ids after a fallback. */

import { hash } from 'node:crypto';
import { getOpenAiCapabilities } from '../../../pricing/capabilities/openai.ts';
import type { BodyEdits } from '../../json/json-body.ts';
import { asArray, asObject } from '../../json/values.ts';

const MAX_ID_LENGTH = 40;

/** Hashing is deterministic, so a tool call and its result still share an id. */
export function normalizeToolCallId(id: string, model: string): string {
  if (getOpenAiCapabilities(model).toolCallIdFormat === 'nine-alphanumerics') {
    return /^[a-z\d]{9}$/i.test(id) ? id : hash('sha1', id).slice(0, 9);
  }
  return id.length > MAX_ID_LENGTH ? hash('sha1', id) : id;
}

/** Adds an edit of `messages` to a passthrough request, if an id violates a known format of `model`. */
export function addToolCallIdEdits(messages: readonly unknown[], model: string, edits: BodyEdits): void {
  if (getOpenAiCapabilities(model).toolCallIdFormat === 'unknown') return;
  const normalizeId = (id: unknown): unknown => (typeof id === 'string' ? normalizeToolCallId(id, model) : id);
  const hasInvalidId = (message: unknown): boolean =>
    asArray(asObject(message).tool_calls).some((call) => normalizeId(asObject(call).id) !== asObject(call).id);
  if (!messages.some(hasInvalidId)) return;

  const editedJson = edits.get('messages');
  const rewritten = asArray(editedJson ? JSON.parse(editedJson) : messages)
    .map(asObject)
    .map((message) => ({
      ...message,
      tool_call_id: normalizeId(message.tool_call_id),
      tool_calls: Array.isArray(message.tool_calls)
        ? message.tool_calls.map(asObject).map((call) => ({ ...call, id: normalizeId(call.id) }))
        : message.tool_calls,
    }));
  edits.set('messages', JSON.stringify(rewritten));
}
