import { expect } from 'vitest';
import type { TestHarness } from '../harness/sidecar.ts';
import { type ClientApi, chatApi } from './client-apis.ts';
import { setUpVendors } from './vendor-setup.ts';
import { anthropic } from './vendors/anthropic.ts';
import { openai } from './vendors/openai.ts';

/** Sends a request to `model` in the other API format. Returns the upstream body and the dropped parameters. */
export async function translateRequest(
  harness: TestHarness,
  api: ClientApi,
  model: string,
  fields: object,
  history?: unknown[],
) {
  const { sidecar, first } = await setUpVendors(harness, [{ ...(api === chatApi ? anthropic : openai), model }]);
  const response = await sidecar.post(api.path, api.buildBody(fields, history));
  expect(response.status, await response.text()).toBe(200);
  const dropped = response.headers.get('x-bursar-dropped-parameters')?.split(', ').sort() ?? [];
  return { upstreamBody: first.upstream.received[0].json, dropped };
}
