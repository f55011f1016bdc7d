/**
 * Providers sign their reasoning and require it in the next request, but the client's API format may have no field for
 * it. So the reasoning, signature and signer are encoded in an envelope, which is appended to a string that every
 * client echoes, such as a tool call id.
 */

import { asArray, asString, tryParseJson } from '../../json/values.ts';
import type { DecodedRequest } from './codecs.ts';
import type { AssistantPart, Conversation, ReasoningPart, Turn } from './conversation.ts';

/** The marker and the base64url after it use only characters that the strictest provider allows in an id. */
export const ENVELOPE_MARKER = '__bursar_';

export interface SignatureEnvelope {
  signer: string;
  /** The signature of the part that carries the envelope. */
  signature: string | undefined;
  /** The reasoning blocks that preceded that part. */
  reasoning: ReasoningPart[];
}

export function encodeEnvelope(prefix: string, { signer, signature, reasoning }: SignatureEnvelope): string {
  const blocks = reasoning.map((part) => [part.text, part.signature, part.redacted ? 1 : 0]);
  const json = JSON.stringify([signer, signature ?? '', blocks]);
  return prefix + ENVELOPE_MARKER + Buffer.from(json).toString('base64url');
}

export function sanitizeId(id: string): string {
  return id.replace(/[^\w-]/g, '_');
}

export function containsEnvelope(text: unknown): boolean {
  return typeof text === 'string' && text.includes(ENVELOPE_MARKER);
}

export function stripEnvelope(text: string): string {
  const index = text.indexOf(ENVELOPE_MARKER);
  return index < 0 ? text : text.slice(0, index);
}

/** An envelope that a client has truncated decodes as an empty one with no signer. */
export function decodeEnvelope(text: string): SignatureEnvelope | undefined {
  const index = text.indexOf(ENVELOPE_MARKER);
  if (index < 0) return undefined;
  const json = Buffer.from(text.slice(index + ENVELOPE_MARKER.length), 'base64url').toString();
  const [name, signature, blocks] = asArray(tryParseJson(json));
  const signer = asString(name);
  const reasoning = asArray(blocks).map((block): ReasoningPart => {
    const [text, signature, redacted] = asArray(block);
    const part = { text: asString(text), signature: asString(signature), redacted: redacted === 1 };
    return { type: 'reasoning', ...part, signer };
  });
  return { signer, signature: asString(signature) || undefined, reasoning };
}

/** After a fallback, the history contains another vendor's signatures, which `signer` would reject. */
export function removeForeignSignatures(signer: string, { conversation, signers }: DecodedRequest): Conversation {
  if (signers.size === (signers.has(signer) ? 1 : 0)) return conversation;
  const turns: Turn[] = [];
  for (const turn of conversation.turns) {
    const lastTurn = turns.at(-1);
    if (turn.role === 'assistant') {
      const parts = turn.parts.flatMap((part) => filterPartBySigner(signer, part) ?? []);
      if (parts.length > 0) turns.push({ role: 'assistant', parts });
    } else if (lastTurn?.role === 'user') {
      for (const part of turn.parts) lastTurn.parts.push(part);
    } else {
      turns.push({ role: 'user', parts: [...turn.parts] });
    }
  }
  return { ...conversation, turns };
}

function filterPartBySigner(signer: string, part: AssistantPart): AssistantPart | undefined {
  if (part.type === 'text' || part.signer === undefined || part.signer === signer) return part;
  return part.type === 'reasoning' ? undefined : { ...part, signature: undefined, signer: undefined };
}
