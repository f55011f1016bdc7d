/** Writes a conversation's turns as Gemini's `contents`. */

import { joinTexts } from '../../json/text.ts';
import type { JsonObject } from '../../json/values.ts';
import type { AssistantPart, MediaPart, ToolResultPart, Turn, UserPart } from '../translation/conversation.ts';

/** Google's documented signature for a tool call that Gemini did not generate, such as one before a fallback. */
const PLACEHOLDER_SIGNATURE = 'skip_thought_signature_validator';

/** Media types by file extension, since Gemini requires one with a URL. The first of each group is the default. */
const MEDIA_TYPES: Record<MediaPart['type'], Record<string, string>> = {
  image: { jpg: 'image/jpeg', png: 'image/png', webp: 'image/webp', gif: 'image/gif', heic: 'image/heic' },
  document: { pdf: 'application/pdf', txt: 'text/plain', md: 'text/plain', csv: 'text/csv', html: 'text/html' },
  audio: { mp3: 'audio/mpeg', wav: 'audio/wav', ogg: 'audio/ogg', flac: 'audio/flac' },
  video: { mp4: 'video/mp4', webm: 'video/webm', mov: 'video/quicktime' },
};

export function writeContents(turns: Turn[], validatesSignatures: boolean): JsonObject[] {
  return turns
    .map((turn) =>
      turn.role === 'user'
        ? { role: 'user', parts: writeUserParts(turn.parts) }
        : { role: 'model', parts: writeModelParts(turn.parts, validatesSignatures) },
    )
    .filter(({ parts }) => parts.length > 0);
}

/** Media from tool results is written after all the results, where every model accepts every media type. */
function writeUserParts(parts: UserPart[]): JsonObject[] {
  const results: JsonObject[] = [];
  const otherParts: JsonObject[] = [];
  for (const part of parts) {
    if (part.type !== 'tool-result') {
      otherParts.push(part.type === 'text' ? { text: part.text } : writeMediaPart(part));
      continue;
    }
    results.push(writeFunctionResponse(part));
    for (const item of part.content) {
      if (item.type !== 'text') otherParts.push({ text: `From the result of ${part.name}:` }, writeMediaPart(item));
    }
  }
  return results.concat(otherParts);
}

function writeFunctionResponse({ callId, name, content, isError }: ToolResultPart): JsonObject {
  const texts = content.flatMap((part) => (part.type === 'text' ? part.text : []));
  const text = joinTexts(texts, '\n');
  return { functionResponse: { id: callId, name, response: isError ? { error: text } : { output: text } } };
}

function writeMediaPart({ type, source }: MediaPart): JsonObject {
  if ('data' in source) return { inlineData: { mimeType: source.mediaType, data: source.data } };
  const extension = /\.(\w{2,4})(?:[?#]|$)/.exec(source.url)?.[1]?.toLowerCase() ?? '';
  const mimeType = MEDIA_TYPES[type][extension] ?? Object.values(MEDIA_TYPES[type])[0];
  return { fileData: { mimeType, fileUri: source.url } };
}

/** Omits reasoning text, which is only a summary, and attaches its signature to the next part. */
function writeModelParts(parts: AssistantPart[], validatesSignatures: boolean): JsonObject[] {
  const wireParts: JsonObject[] = [];
  let signature: string | undefined;
  // Gemini signs only the first of several parallel tool calls.
  let placeholder = validatesSignatures ? PLACEHOLDER_SIGNATURE : undefined;
  for (const part of parts) {
    if (part.type === 'reasoning') {
      signature = part.signature || signature;
      continue;
    }
    if (part.type === 'text') {
      wireParts.push({ text: part.text, thoughtSignature: signature });
    } else {
      const functionCall = { id: part.id, name: part.name, args: part.input };
      wireParts.push({ functionCall, thoughtSignature: part.signature ?? signature ?? placeholder });
      placeholder = undefined;
    }
    signature = undefined;
  }
  return wireParts;
}
