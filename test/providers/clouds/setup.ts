/** Builders for a sidecar with one Provider and its models. */

import { generateKeyPairSync } from 'node:crypto';
import { expect } from 'vitest';
import { CHAT_REQUEST, expectError } from '../../harness/client.ts';
import { sendJson } from '../../harness/provider.ts';
import { API_KEY, buildApiKey, buildManifest, buildWallet, type Manifest, PRICE } from '../../harness/resources.ts';
import type { TestHarness } from '../../harness/sidecar.ts';
import type { Vendor } from '../vendors/vendor.ts';

/** Builds manifests in which `provider` serves any model, at the catalogue price or else the default `PRICE`. */
export function buildWildcardManifests(provider: Manifest, spec = {}): Manifest[] {
  const wildcardProvider = buildManifest('Provider', provider.metadata.name, {
    ...provider.spec,
    models: ['*'],
    fallbackPrice: PRICE,
    ...spec,
  });
  return [wildcardProvider, buildWallet(100_000), buildApiKey('app', API_KEY)];
}

/** Builds a Model with an explicit price, so that a charge is marked estimated only if its usage is estimated. */
export function buildPricedModel(name: string, model: string, spec = {}): Manifest {
  return buildManifest('Model', name, { endpoints: [{ provider: 'main', model, price: PRICE }], ...spec });
}

export const SERVICE_ACCOUNT_SPEC = { credentials: undefined, project: undefined, serviceAccount: { env: 'KEY_FILE' } };

export function generateServiceAccountKey() {
  const { publicKey, privateKey } = generateKeyPairSync('rsa', { modulusLength: 2048 });
  const formatKeyFile = (tokenOrigin: string) =>
    JSON.stringify({
      type: 'service_account',
      project_id: 'shop-keys',
      private_key_id: 'key-1',
      private_key: privateKey.export({ type: 'pkcs8', format: 'pem' }),
      client_email: 'sidecar@shop-keys.example',
      token_uri: `${tokenOrigin}/token`,
    });
  return { publicKey, formatKeyFile };
}

/** Starts a sidecar with one simulated vendor, which responds with a fixed text. */
export async function setUpVendor(harness: TestHarness, vendor: Vendor, spec = {}) {
  const mockResponse = { text: 'Hello', usage: { input: 10, cacheRead: 0, output: 20 } };
  const upstream = await harness.startFakeProvider((response) =>
    sendJson(response, 200, vendor.buildResponse(mockResponse)),
  );
  const sidecar = await harness.startSidecarWith(
    buildWildcardManifests(vendor.buildProvider('main', upstream.origin), spec),
  );
  const postChat = (fields = {}) => sidecar.postChat({ model: vendor.model, ...fields });
  return {
    sidecar,
    upstream,
    postChat,
    /** Sends a request with `fields`. Returns the validated upstream body, with the dropped parameters as `dropped`. */
    async captureUpstreamBody(fields = {}, path = '/v1/chat/completions') {
      const response = await sidecar.post(path, { ...CHAT_REQUEST, model: vendor.model, ...fields });
      expect(response.status, await response.text()).toBe(200);
      const request = upstream.received.at(-1);
      vendor.parseRequest(request);
      return { ...request.json, dropped: response.headers.get('x-bursar-dropped-parameters')?.split(', ').sort() };
    },
    /** Asserts that a request with `fields` is rejected as unsupported, and returns the error's `param`. */
    expectUnsupported: async (fields: object) =>
      (await expectError(postChat(fields), 422, 'capability_unsupported')).param,
  };
}
