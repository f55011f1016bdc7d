/** Starts a sidecar with Models for the embedding, image, speech and transcription routes. */

import type { RequestHandler } from '../harness/provider.ts';
import type { TestHarness } from '../harness/sidecar.ts';
import { buildOperationModel, encodeUpload } from './fixtures.ts';

const MODELS = [
  buildOperationModel('embed', 'embedding', { input: 10 }),
  buildOperationModel('paint', 'image', { perImage: '0.04' }),
  buildOperationModel('paint-tokens', 'image', undefined, 'gpt-image-1.5'),
  buildOperationModel('speak', 'speech', { perMillionCharacters: 15 }),
  buildOperationModel('speak-tokens', 'speech', undefined, 'gpt-4o-mini-tts'),
  buildOperationModel('listen', 'transcription', undefined, 'whisper-1'),
  buildOperationModel('listen-tokens', 'transcription', undefined, 'gpt-4o-transcribe'),
];
export const EMBEDDINGS_RESPONSE = {
  object: 'list',
  data: [{ index: 0, embedding: [0.5, -1e-7] }],
  usage: { prompt_tokens: 3 },
};
export const AUDIO = Buffer.from(Array.from({ length: 2000 }, (_, index) => (index * 7 + 123) % 256));

export async function startMediaSidecar(harness: TestHarness, handler: RequestHandler) {
  const sidecar = await harness.startSidecar(MODELS);
  sidecar.upstream.handler = handler;
  const postTranscription = async (fields = {}, file?: Buffer<ArrayBuffer>) => {
    const { body, headers } = await encodeUpload({ model: 'listen', ...fields }, file);
    return sidecar.post('/v1/audio/transcriptions', body, headers);
  };
  return { ...sidecar, postTranscription };
}
