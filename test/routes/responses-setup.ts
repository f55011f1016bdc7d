import type { TestHarness } from '../harness/sidecar.ts';
import { createResponsesHandler } from './fixtures.ts';

export const RESPONSES_REQUEST = { model: 'smart', input: 'Hi', max_output_tokens: 100 };

export async function startResponsesSidecar(harness: TestHarness, ...args: Parameters<typeof harness.startSidecar>) {
  const sidecar = await harness.startSidecar(...args);
  sidecar.upstream.handler = createResponsesHandler();
  return {
    ...sidecar,
    postResponses: (fields = {}, headers = {}) =>
      sidecar.post('/v1/responses', { ...RESPONSES_REQUEST, ...fields }, headers),
  };
}
