/** Azure OpenAI: OpenAI's API with other paths and an `api-key` header. An endpoint's model is a deployment name. */

import type { IncomingHttpHeaders } from 'node:http';
import type { ProviderConfig } from '../../../config/sidecar-config.ts';
import { asObject, tryParseJson } from '../../json/values.ts';
import type { Adapter } from '../../protocols/adapter.ts';
import { ProviderFailure } from '../../protocols/failure.ts';
import { parseErrorResponse } from '../../protocols/openai/errors.ts';
import type { OpenAiServer } from '../../protocols/openai/server.ts';
import { createOpenAiAdapter } from '../openai/adapter.ts';
import { encodePathSegment } from '../path-segment.ts';

/** The first API version with `max_completion_tokens`, which reasoning models need. */
const MAX_COMPLETION_TOKENS_SINCE = '2024-09';

export function createAdapter({ baseUrl = '', apiKey, apiVersion }: ProviderConfig): Adapter {
  const url = new URL(baseUrl);
  const version = apiVersion ?? url.searchParams.get('api-version') ?? undefined;
  const capField =
    version !== undefined && version < MAX_COMPLETION_TOKENS_SINCE ? 'max_tokens' : 'max_completion_tokens';
  const adapter = createOpenAiAdapter(url.origin, {
    buildPath: createPathBuilder(url, version),
    buildAuthHeaders: () => (apiKey === undefined ? [] : ['api-key', apiKey]),
    getOutputCapField: () => capField,
    alwaysReportsUsage: false,
  });
  return { ...adapter, parseFailure: parseAzureErrorResponse };
}

/** Adds the filtered categories to a content filter error, whose own message does not name them. */
function parseAzureErrorResponse(status: number, headers: IncomingHttpHeaders, body: string): ProviderFailure {
  const failure = parseErrorResponse(status, headers, body);
  const error = asObject(asObject(tryParseJson(body)).error);
  const innerError = asObject(error.innererror ?? error.inner_error);
  const results = asObject(innerError.content_filter_result ?? innerError.content_filter_results);
  const categories = Object.keys(results).filter((category) => asObject(results[category]).filtered === true);
  if (categories.length === 0) return failure;
  const message = `content_filter (${categories.join(', ')}): ${failure.message}`;
  return new ProviderFailure('rejected', message, failure.details);
}

/**
 * A dated API version has the deployment in the path, and the `/openai/v1` API reads it from the body. The base URL is
 * the resource's origin, optionally followed by `/openai`, `/openai/v1` or a deployment path, as the portal shows it.
 */
function createPathBuilder({ pathname, searchParams }: URL, apiVersion?: string): OpenAiServer['buildPath'] {
  const [, prefix = '', suffix = ''] = /^(.*)\/openai(\/.*)?$/.exec(pathname) ?? [undefined, pathname];
  const basePath = `${prefix.replace(/\/+$/, '')}/openai`;
  const parameters = new URLSearchParams(searchParams);
  if (apiVersion !== undefined) parameters.set('api-version', apiVersion);
  const query = parameters.size > 0 ? `?${parameters}` : '';

  if (/^\/v1(\/|$)/.test(suffix) || !/^\d/.test(apiVersion ?? ''))
    return (operationPath) => `${basePath}/v1${operationPath}${query}`;
  const fixedDeployment = /^\/deployments\/([^/]+)/.exec(suffix)?.[1];
  return (operationPath, model) =>
    operationPath === '/responses'
      ? basePath + operationPath + query
      : `${basePath}/deployments/${fixedDeployment ?? encodePathSegment(model)}${operationPath}${query}`;
}
