/** Compiles the Providers and Models that one namespace may use. */

import { parseDurationMs } from '../core/duration.ts';
import { toDecimal } from '../core/money.ts';
import { type Labels, matchesSelector } from '../core/selectors.ts';
import type { Model } from '../crds/resources/model.ts';
import type { Price } from '../crds/resources/price.ts';
import type { Provider, SecretSource } from '../crds/resources/provider.ts';
import type { ResourceError } from './resource-error.ts';
import type { ModelConfig, PriceConfig, ProviderConfig } from './sidecar-config.ts';

export type SecretReader = (source: SecretSource) => string | undefined;

/** The maximum `setTimeout` delay, about 25 days. Node fires a timer with a longer delay immediately. */
const MAX_TIMER_DELAY_MS = 2 ** 31 - 1;

export function compileProviders(
  providers: Provider[],
  namespaceLabels: Labels,
  readSecret: SecretReader,
  errors: ResourceError[],
): ProviderConfig[] {
  return providers
    .filter(({ spec }) => matchesSelector(spec.namespaceSelector, namespaceLabels))
    .flatMap((provider) => {
      const previousErrorCount = errors.length;
      const config = compileProvider(provider, readSecret, errors);
      return errors.length === previousErrorCount ? [config] : [];
    });
}

function compileProvider(resource: Provider, readSecret: SecretReader, errors: ResourceError[]): ProviderConfig {
  const resolveSecret = (source: SecretSource, ...path: string[]): string => {
    // A Secret made with `echo` or from a file ends in a newline, which is invalid in an HTTP header.
    const value = readSecret(source)?.trim() ?? '';
    if (value === '') {
      const message = source.secretRef
        ? `Secret "${source.secretRef.name}" has no entry "${source.secretRef.key}"; create it, or correct secretRef`
        : `environment variable ${source.env} is not set; set it (in a cluster, use secretRef)`;
      errors.push({ resource, path: ['spec', ...path], reason: 'SecretNotFound', message });
    }
    return value;
  };
  const resolveHeaderSecret = (source: SecretSource, ...path: string[]): string => {
    const value = resolveSecret(source, ...path);
    if (/[^ -~]/.test(value)) {
      const message =
        'the value has a line break or a character outside ASCII, which no header can carry; copy it again';
      errors.push({ resource, path: ['spec', ...path], reason: 'SecretInvalid', message });
    }
    return value;
  };
  const { credentials, serviceAccount, awsCredentials: aws, timeout, drainTimeout, ...rest } = resource.spec;
  const { namespaceSelector: _, fallbackPrice, priceMultiplier, ...copiedFields } = rest;
  return {
    ...copiedFields,
    name: resource.metadata.name,
    apiKey: credentials && resolveHeaderSecret(credentials, 'credentials'),
    serviceAccount: serviceAccount && resolveSecret(serviceAccount, 'serviceAccount'),
    awsCredentials: aws && {
      accessKeyId: resolveHeaderSecret(aws.accessKeyId, 'awsCredentials', 'accessKeyId'),
      secretAccessKey: resolveHeaderSecret(aws.secretAccessKey, 'awsCredentials', 'secretAccessKey'),
      sessionToken: aws.sessionToken && resolveHeaderSecret(aws.sessionToken, 'awsCredentials', 'sessionToken'),
    },
    fallbackPrice: fallbackPrice && compilePrice(fallbackPrice),
    priceMultiplier: toDecimal(priceMultiplier),
    timeoutMs: Math.min(parseDurationMs(timeout), MAX_TIMER_DELAY_MS),
    drainTimeoutMs: Math.min(parseDurationMs(drainTimeout), MAX_TIMER_DELAY_MS),
  };
}

function compilePrice(price: Price): PriceConfig {
  return Object.fromEntries(Object.entries(price).map(([rate, amount]) => [rate, toDecimal(amount)]));
}

/** A Model with no usable endpoint is kept, so that its name does not fall through to a Provider's `models` pattern. */
export function compileModels(
  models: Model[],
  declaredProviders: Provider[],
  usableProviders: ProviderConfig[],
  namespaceLabels: Labels,
  errors: ResourceError[],
): ModelConfig[] {
  const declaredNames = new Set(declaredProviders.map(({ metadata }) => metadata.name));
  const usableNames = new Set(usableProviders.map(({ name }) => name));
  const modelsByName = new Map<string, ModelConfig>();

  for (const resource of models.filter(({ spec }) => matchesSelector(spec.namespaceSelector, namespaceLabels))) {
    const { name = resource.metadata.name, namespaceSelector: _, endpoints, ...copiedFields } = resource.spec;
    if (modelsByName.has(name)) {
      const message = `another Model already has the name "${name}"; rename one, or give them different namespaceSelectors`;
      errors.push({ resource, path: ['spec', 'name'], reason: 'Conflicted', message });
      continue;
    }
    for (const [index, { provider }] of endpoints.entries()) {
      if (declaredNames.has(provider)) continue;
      const message = `there is no Provider "${provider}"; create it, or correct the name`;
      errors.push({ resource, path: ['spec', 'endpoints', index, 'provider'], reason: 'ProviderNotFound', message });
    }
    modelsByName.set(name, {
      ...copiedFields,
      name,
      endpoints: endpoints
        .filter(({ provider }) => usableNames.has(provider))
        .map(({ price, ...endpoint }) => ({ ...endpoint, price: price && compilePrice(price) }))
        .sort((a, b) => a.priority - b.priority),
    });
  }
  return [...modelsByName.values()];
}
