/** A thinking block's signature is either Anthropic's own, or a signature envelope that names another signer. */

import { getText } from '../../json/parse.ts';
import { getPrefix } from '../../json/text.ts';
import { asArray, asObject, asString, type JsonObject } from '../../json/values.ts';
import type { ReasoningPart, Signed } from '../translation/conversation.ts';
import {
  containsEnvelope,
  decodeEnvelope,
  ENVELOPE_MARKER,
  encodeEnvelope,
  stripEnvelope,
} from '../translation/signatures.ts';

export const ANTHROPIC_SIGNER = 'anthropic';

export function writeSignature(signature: string | undefined, signer: string): string {
  return signer === ANTHROPIC_SIGNER && signature
    ? signature
    : encodeEnvelope('', { signer, signature, reasoning: [] });
}

export function readSignature(text: string): Signed {
  return decodeEnvelope(text) ?? { signature: text, signer: text === '' ? '' : ANTHROPIC_SIGNER };
}

export function hasEnvelopeInBlocks(item: unknown): boolean {
  const message = asObject(item);
  if (getText(message, 'content') !== undefined) return false;
  return asArray(message.content).some((contentItem) => {
    const block = asObject(contentItem);
    return containsEnvelope(block.id) || containsEnvelope(block.tool_use_id) || hasReasoningEnvelope(block);
  });
}

export function stripMessageEnvelopes(messages: readonly unknown[]): unknown[] {
  return messages.flatMap((item) => {
    const message = asObject(item);
    if (!Array.isArray(message.content) || message.content.length === 0) return [message];
    const content = message.content.flatMap((block) => stripBlockEnvelope(asObject(block)) ?? []);
    return content.length === 0 ? [] : [{ ...message, content }];
  });
}

function stripBlockEnvelope(block: JsonObject): JsonObject | undefined {
  if (block.type === 'tool_use') return { ...block, id: stripEnvelope(asString(block.id)) };
  if (block.type === 'tool_result') return { ...block, tool_use_id: stripEnvelope(asString(block.tool_use_id)) };
  return hasReasoningEnvelope(block) ? undefined : block;
}

function hasReasoningEnvelope(block: JsonObject): boolean {
  return getPrefix(getText(block, 'signature') ?? getText(block, 'data') ?? '').startsWith(ENVELOPE_MARKER);
}

export function writeThinkingBlock({ text, redacted }: ReasoningPart, signature: string | undefined): JsonObject {
  return redacted ? { type: 'redacted_thinking', data: signature } : { type: 'thinking', thinking: text, signature };
}
