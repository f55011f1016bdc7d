/** Writes media as Converse content blocks, which have a `format` instead of a media type. */

import type { BedrockCapabilities } from '../../../pricing/capabilities/bedrock.ts';
import type { JsonObject } from '../../json/values.ts';
import type { MediaPart } from '../translation/conversation.ts';

const FORMATS: Record<MediaPart['type'], Record<string, string>> = {
  image: { 'image/jpeg': 'jpeg', 'image/jpg': 'jpeg', 'image/png': 'png', 'image/gif': 'gif', 'image/webp': 'webp' },
  document: {
    'application/pdf': 'pdf',
    'application/json': 'txt',
    'application/msword': 'doc',
    'application/vnd.ms-excel': 'xls',
    'application/vnd.openxmlformats-officedocument.spreadsheetml.sheet': 'xlsx',
    'application/vnd.openxmlformats-officedocument.wordprocessingml.document': 'docx',
    'text/csv': 'csv',
    'text/html': 'html',
    'text/markdown': 'md',
    'text/plain': 'txt',
  },
  audio: { 'audio/mp3': 'mp3', 'audio/mpeg': 'mp3', 'audio/wav': 'wav', 'audio/flac': 'flac', 'audio/ogg': 'ogg' },
  video: { 'video/mp4': 'mp4', 'video/webm': 'webm', 'video/quicktime': 'mov', 'video/x-matroska': 'mkv' },
};

/** Returns why the part cannot be sent, as a phrase that follows "Provider NAME", or undefined if it can. */
export function getUnsupportedMediaReason(
  { type, source }: MediaPart,
  capabilities: BedrockCapabilities,
): string | undefined {
  if (!capabilities.media.includes(type)) return `does not accept ${type} input with this model`;
  if ('url' in source) return `cannot fetch a URL; send the ${type} as base64 data`;
  if (Object.hasOwn(FORMATS[type], source.mediaType)) return undefined;
  return `accepts only these media types for ${type} input: ${Object.keys(FORMATS[type]).join(', ')}`;
}

/** `sequenceNumber` is appended to a document's name, because Converse requires unique names. */
export function writeMediaBlock({ type, source, name }: MediaPart, sequenceNumber: number): JsonObject {
  if ('url' in source) throw new Error('Converse has no content block for a media URL');
  const block = { format: FORMATS[type][source.mediaType], source: { bytes: source.data } };
  if (type !== 'document') return { [type]: block };
  const nameWords = name?.slice(0, 100).match(/[A-Za-z\d-]+/g) ?? ['Document'];
  return { document: { ...block, name: `${nameWords.join(' ')} (${sequenceNumber})` } };
}
