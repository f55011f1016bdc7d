import assert from 'node:assert/strict';
import { formatFrame } from '../../harness/provider.ts';
import { buildProvider, PROVIDER_KEY } from '../../harness/resources.ts';
import { openai, parseChatRequest } from './openai.ts';
import type { Vendor } from './vendor.ts';

const createErrorBuilder =
  (status: number, code: string, headers = {}) =>
  (message: string) => ({ status, headers, body: { error: { code, message } } });

/** Azure streams start with the content filter results for the prompt, in a chunk that has no choices. */
const FILTER_RESULTS = formatFrame({
  id: '',
  object: '',
  created: 0,
  model: '',
  choices: [],
  prompt_filter_results: [{ prompt_index: 0, content_filter_results: { hate: { filtered: false, severity: 'safe' } } }],
});

export const azure: Vendor = {
  ...openai,
  name: 'azure',
  buildProvider: (name, origin) =>
    buildProvider(name, origin, { type: 'azure', baseUrl: origin, apiVersion: '2024-10-21' }),
  model: 'production',
  parseRequest(request) {
    assert.equal(request.url, '/openai/deployments/production/chat/completions?api-version=2024-10-21');
    assert.equal(request.headers['api-key'], PROVIDER_KEY);
    assert.equal(request.headers.authorization, undefined);
    return parseChatRequest(request);
  },
  buildStreamFrames(mockResponse) {
    const { opening, ...rest } = openai.buildStreamFrames(mockResponse);
    return { opening: [FILTER_RESULTS, ...opening], ...rest };
  },
  errors: {
    ...openai.errors,
    'bad-request': createErrorBuilder(400, 'content_filter'),
    'bad-key': createErrorBuilder(401, '401'),
    'no-model': createErrorBuilder(404, 'DeploymentNotFound'),
    'rate-limit': createErrorBuilder(429, '429'),
    internal: createErrorBuilder(500, 'InternalServerError'),
    overload: createErrorBuilder(503, 'ServiceUnavailable'),
  },
};
