/** One version of the config, prepared for the request path. A request keeps the version that it started with. */

import { isDeepStrictEqual } from 'node:util';
import type { Logger } from 'pino';
import type { PodIdentity, SidecarConfig } from '../../config/sidecar-config.ts';
import { CallerRegistry } from './callers.ts';
import { ModelRegistry } from './models.ts';
import { createProvider, type Provider } from './providers.ts';

export interface VersionedConfig {
  config: SidecarConfig;
  version?: string | undefined;
  pod?: PodIdentity | undefined;
}

export interface RuntimeConfig {
  config: SidecarConfig;
  version: string;
  appliedAtMs: number;
  /** The operator published a newer version over `staleConfigTimeoutMs` ago, and this sidecar has not received it. */
  isStale: boolean;
  callers: CallerRegistry;
  providers: Map<string, Provider>;
  /** Whether any provider, or its proxy, is reached over TLS. */
  usesTls: boolean;
  models: ModelRegistry;
}

/** An unchanged Provider keeps its connections and circuit state. One that cannot be set up is logged and omitted. */
export async function buildRuntimeConfig(
  { config, version = '', pod }: VersionedConfig,
  previous: RuntimeConfig | undefined,
  log: Logger,
  now: () => number,
): Promise<RuntimeConfig> {
  const providers = new Map<string, Provider>();
  for (const providerConfig of config.providers) {
    const { name } = providerConfig;
    const existing = previous?.providers.get(name);
    try {
      const isUnchanged = existing && isDeepStrictEqual(existing.config, providerConfig);
      providers.set(name, isUnchanged ? existing : await createProvider(providerConfig, now));
    } catch (error) {
      log.error({ provider: name, cause: (error as Error).message }, 'a Provider cannot be used');
    }
  }
  // The price catalogue takes several megabytes, so it is not loaded if the config prices every endpoint.
  const needsCatalogue =
    config.providers.some(({ models }) => models.length > 0) ||
    config.models.some(({ endpoints }) => endpoints.some(({ price }) => !price));
  const catalogue = needsCatalogue ? await import('../../pricing/catalogue.ts') : undefined;
  return {
    config,
    version,
    appliedAtMs: performance.now(),
    isStale: false,
    callers: new CallerRegistry(config, pod),
    providers,
    usesTls: providers.values().some(({ connectionPool }) => connectionPool.usesTls),
    models: new ModelRegistry(config.models, providers, catalogue),
  };
}
