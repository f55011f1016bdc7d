/** Starts a sidecar whose Model `smart` falls back through simulated vendors. */

import type { ServerResponse } from 'node:http';
import { type RequestHandler, sendJson } from '../harness/provider.ts';
import { API_KEY, buildApiKey, buildManifest, buildWallet, type Manifest, PRICE } from '../harness/resources.ts';
import type { TestHarness } from '../harness/sidecar.ts';
import {
  type ErrorClass,
  type MockResponse,
  type NormalizedRequest,
  startVendorStream,
  type Vendor,
} from './vendors/vendor.ts';

export const USAGE = { input: 10, cacheRead: 5, output: 20 };
/** The cost of `USAGE` at the default `PRICE`. */
export const COST = '0.00055';
export const TEXT_RESPONSE: MockResponse = { text: 'It is sunny in 北京.', usage: USAGE };

/** The Providers for `vendors` are named `first` and `second`. */
export async function setUpVendors(harness: TestHarness, vendors: Vendor[], extraManifests: Manifest[] = []) {
  const servers = await Promise.all(
    vendors.map(async (vendor, index) => {
      const upstream = await harness.startFakeProvider();
      const requests: NormalizedRequest[] = [];
      const server = {
        name: ['first', 'second'][index],
        vendor,
        upstream,
        requests,
        setResponse(responseOrFactory: MockResponse | ((request: NormalizedRequest) => MockResponse)) {
          upstream.handler = withParsedRequest(vendor, (response, request) => {
            requests.push(request);
            sendMockResponse(
              vendor,
              response,
              typeof responseOrFactory === 'function' ? responseOrFactory(request) : responseOrFactory,
              request.stream,
            );
          });
        },
        setError(errorClass: ErrorClass, message = 'it went wrong') {
          const { status, body, headers } = vendor.errors[errorClass](message);
          upstream.handler = (response) => sendJson(response, status, body, headers);
        },
      };
      server.setResponse(TEXT_RESPONSE);
      return server;
    }),
  );
  const endpoints = servers.map(({ name, vendor }) => ({ provider: name, model: vendor.model, price: PRICE }));
  const sidecar = await harness.startSidecarWith([
    ...servers.map(({ name, vendor, upstream }) => vendor.buildProvider(name, upstream.origin)),
    buildManifest('Model', 'smart', { endpoints }),
    buildWallet(100),
    buildApiKey('app', API_KEY),
    ...extraManifests,
  ]);
  return { sidecar, first: servers[0], second: servers[1] };
}

/** Parses the request for `onRequest`. An invalid one gets a 400, whose message appears in the test failure. */
function withParsedRequest(
  vendor: Vendor,
  onRequest: (response: ServerResponse, request: NormalizedRequest) => void,
): RequestHandler {
  return (response, received) => {
    let request: NormalizedRequest;
    try {
      request = vendor.parseRequest(received);
    } catch (error) {
      const { status, body, headers } = vendor.errors['bad-request'](String(error));
      return sendJson(response, status, body, headers);
    }
    onRequest(response, request);
  };
}

function sendMockResponse(vendor: Vendor, response: ServerResponse, mockResponse: MockResponse, stream: boolean): void {
  if (stream) {
    const { opening, content, closing } = vendor.buildStreamFrames(mockResponse);
    startVendorStream(vendor, response, [...opening, ...content, ...closing]).end();
  } else {
    sendJson(response, 200, vendor.buildResponse(mockResponse));
  }
}
