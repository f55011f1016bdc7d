/** Vertex AI, which serves Gemini's API format within a Google Cloud project. */

import type { ProviderConfig } from '../../../config/sidecar-config.ts';
import type { Adapter } from '../../protocols/adapter.ts';
import { buildApiKeyHeader, buildVersionedPath, createGoogleAdapter } from '../gemini/adapter.ts';
import { encodePathSegment } from '../path-segment.ts';
import { getEmbeddingMethod } from './embeddings.ts';

/** The model name forms of Google's SDK, except those with a project or location: only the Provider sets these. */
const PUBLISHER_PREFIX = /^(publishers\/google\/models|google)\//;
const TUNED_MODEL = /^endpoints\/\d+$/;

export async function createAdapter(provider: ProviderConfig): Promise<Adapter> {
  const { baseUrl, apiKey, serviceAccount, apiVersion = 'v1beta1', region = 'global' } = provider;
  const account = serviceAccount
    ? new (await import('./service-account.ts')).ServiceAccount(serviceAccount, provider)
    : undefined;
  const project = provider.project ?? account?.project;
  if (account && !project) throw new Error('the key in serviceAccount has no project_id; set project');

  const url = new URL(baseUrl ?? `https://${getRegionHost(region)}`);
  // An API key without a project selects Vertex's express mode.
  const projectPath = project ? `/projects/${encodeURIComponent(project)}/locations/${region}` : '';
  const basePath = buildVersionedPath(url, apiVersion) + projectPath;
  const adapter = createGoogleAdapter({
    origin: url.origin,
    signer: 'vertex',
    supportsPenalties: true,
    allowStoredState: provider.allowStoredState,
    buildModelPath: (model) =>
      TUNED_MODEL.test(model)
        ? `${basePath}/${model}`
        : `${basePath}/publishers/google/models/${encodePathSegment(model.replace(PUBLISHER_PREFIX, ''))}`,
    buildAuthHeaders: account
      ? async () => ['authorization', `Bearer ${await account.getToken()}`]
      : () => buildApiKeyHeader(apiKey),
    getEmbeddingMethod,
  });
  return {
    ...adapter,
    parseFailure: (status, headers, body) => {
      if (status === 401) account?.invalidateToken();
      return adapter.parseFailure(status, headers, body);
    },
  };
}

function getRegionHost(region: string): string {
  if (region === 'global') return 'aiplatform.googleapis.com';
  const isMultiRegion = region === 'us' || region === 'eu';
  return isMultiRegion ? `aiplatform.${region}.rep.googleapis.com` : `${region}-aiplatform.googleapis.com`;
}
