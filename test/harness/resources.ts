/** Builders for resource manifests, which go through the real schemas and config compiler. */

import { hash } from 'node:crypto';
import { compileConfig } from '../../config/compile.ts';
import type { SidecarConfig } from '../../config/sidecar-config.ts';
import { CONFIG_SCHEMAS, type ConfigKind } from '../../crds/kinds.ts';
import { API_VERSION } from '../../crds/resources/fields.ts';

export interface Manifest {
  apiVersion: string;
  kind: ConfigKind;
  metadata: { name: string; labels?: Record<string, string> };
  spec: object;
}

export const API_KEY = 'bursar-test-key';
export const PROVIDER_KEY = 'made-up-provider-key';
/** $0.00001 per input token and $0.00002 per output token. */
export const PRICE = { input: 10, output: 20 };

export function buildManifest(kind: ConfigKind, name: string, spec: object, labels?: Record<string, string>): Manifest {
  return { apiVersion: API_VERSION, kind, metadata: { name, labels }, spec };
}

export const buildProvider = (name: string, origin: string, spec = {}) =>
  buildManifest('Provider', name, {
    type: 'openai',
    baseUrl: `${origin}/v1`,
    credentials: { env: 'PROVIDER_KEY' },
    ...spec,
  });

export const buildModel = (name: string, providers: string[], spec = {}) =>
  buildManifest('Model', name, {
    endpoints: providers.map((provider) => ({ provider, model: 'upstream-model', price: PRICE })),
    ...spec,
  });

export const buildWallet = (amount?: number | string) =>
  buildManifest(
    'Wallet',
    'wallet',
    amount === undefined ? { unlimited: true } : { credits: [{ id: 'first', amount }] },
  );

export const buildBudget = (name: string, amount: number | string, spec = {}) =>
  buildManifest('Budget', name, { amount, period: 'total', ...spec });

export const buildRateLimit = (name: string, spec: object) => buildManifest('RateLimit', name, spec);

export const buildApiKey = (name: string, key: string, spec = {}, labels?: Record<string, string>) =>
  buildManifest('ApiKey', name, { sha256: hash('sha256', key), ...spec }, labels);

/** A later manifest replaces an earlier one of the same kind and name. */
export function mergeManifests(manifests: Manifest[]): Manifest[] {
  return [...new Map(manifests.map((item) => [`${item.kind}/${item.metadata.name}`, item])).values()];
}

/** Compiles `manifests`. A credential's `env` is looked up in `secrets`, never in `process.env`. */
export function compileManifests(
  manifests: Manifest[],
  namespace: string,
  secrets: Record<string, string> = {},
): SidecarConfig {
  const resources = mergeManifests(manifests).map((item) => CONFIG_SCHEMAS[item.kind].parse(item));
  const environment: Record<string, string> = { PROVIDER_KEY, ...secrets };
  const { config, errors } = compileConfig(resources, { name: namespace }, ({ env = '' }) => environment[env]);
  if (errors[0]) throw new Error(errors[0].message);
  return config;
}
