import { DeltaCompactor } from '../../protocols/delta-compactor.ts';
import type { Route } from '../../protocols/request.ts';

const FIELDS = `chunking_strategy file include keywords known_speaker_names known_speaker_references language languages
  model prompt response_format stream temperature timestamp_granularities`;

export const transcriptionsRoute: Route = {
  path: '/v1/audio/transcriptions',
  operation: 'transcription',
  fields: new Set(FIELDS.split(/\s+/)),
  costField: 'file',
  // Imported lazily, so that the multipart and audio libraries use memory only in a sidecar that receives uploads.
  parseRequest: async (bytes, headers) =>
    (await import('./parse-request.ts')).parseRequest(transcriptionsRoute, bytes, headers),
  createCompactor: () => new DeltaCompactor(),
};
