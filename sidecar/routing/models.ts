/** The models that an organization may request, each with its endpoints and their prices. */

import type { EndpointConfig, ModelConfig, Operation } from '../../config/sidecar-config.ts';
import { matchesModel } from '../../core/selectors.ts';
import { type Catalogue, findPricing, type Pricing } from '../../pricing/pricing.ts';
import type { Provider } from './providers.ts';

export interface Endpoint {
  /** `provider/model`. */
  id: string;
  provider: Provider;
  model: string;
  /** The model's name in metrics. A name chosen by a client is never used, since its cardinality is unbounded. */
  metricLabel: string;
  /** The client chose the model name, so a 404 for it is the client's error and not the provider's. */
  isPatternMatch: boolean;
  priority: number;
  weight: number | undefined;
  pricing: Pricing | undefined;
  extraParameters: ReadonlySet<string>;
}

export interface Model extends Pick<ModelConfig, 'name' | 'operation' | 'maxOutputTokens' | 'contextWindow'> {
  endpoints: Endpoint[];
  hasWeights: boolean;
}

const MAX_CACHE_ENTRIES = 1000;

export class ModelRegistry {
  readonly #declaredModels = new Map<string, Model>();
  readonly #patternMatchCache = new Map<string, Model>();
  readonly #providers: Map<string, Provider>;
  readonly #catalogue: Catalogue | undefined;

  constructor(models: ModelConfig[], providers: Map<string, Provider>, catalogue: Catalogue | undefined) {
    this.#providers = providers;
    this.#catalogue = catalogue;
    for (const model of models) this.#declaredModels.set(model.name, this.#buildModel(model, false));
  }

  find(name: string): Model | undefined {
    const model = this.#declaredModels.get(name) ?? this.#patternMatchCache.get(name) ?? this.#buildFromPatterns(name);
    return model.endpoints.length > 0 ? model : undefined;
  }

  /** Lists every Model resource, and every model name without a wildcard in a Provider's `models`. */
  list(): Model[] {
    const literalNames = [...this.#providers.values()].flatMap(({ config }) =>
      config.models.filter((name) => !name.includes('*')),
    );
    return [...new Set([...this.#declaredModels.keys(), ...literalNames])]
      .sort()
      .flatMap((name) => this.find(name) ?? []);
  }

  listEndpoints(): Endpoint[] {
    return [...this.#declaredModels.values(), ...this.#patternMatchCache.values()].flatMap(
      ({ endpoints }) => endpoints,
    );
  }

  #buildFromPatterns(name: string): Model {
    const providers = [...this.#providers.values()].filter(({ config }) => matchesModel(config.models, name));
    const operation = providers[0]?.adapter.inferOperation?.(name) ?? 'chat';
    const endpoints = providers.map((provider) => ({ provider: provider.name, model: name, priority: 0 }));
    const model = this.#buildModel({ name, operation, extraParameters: [], endpoints }, true);
    if (this.#patternMatchCache.size >= MAX_CACHE_ENTRIES) this.#patternMatchCache.clear();
    this.#patternMatchCache.set(name, model);
    return model;
  }

  #buildModel(config: ModelConfig, isPatternMatch: boolean): Model {
    const { name, operation, maxOutputTokens, contextWindow } = config;
    const endpoints = config.endpoints.flatMap(
      (endpoint) => this.#buildEndpoint(endpoint, operation, config, isPatternMatch) ?? [],
    );
    const hasWeights = endpoints.some(({ weight }) => weight !== undefined);
    return { name, operation, maxOutputTokens, contextWindow, endpoints, hasWeights };
  }

  #buildEndpoint(
    config: EndpointConfig,
    operation: Operation,
    modelConfig: ModelConfig,
    isPatternMatch: boolean,
  ): Endpoint | undefined {
    const provider = this.#providers.get(config.provider);
    if (!provider) return undefined;
    const { model, priority, weight } = config;
    const pricing = findPricing(provider.config, config, operation, this.#catalogue);
    const findPattern = (): string => provider.config.models.find((pattern) => matchesModel([pattern], model)) ?? '*';
    const metricLabel =
      !isPatternMatch || provider.config.models.includes(model) ? model : (pricing?.catalogueId ?? findPattern());
    const extraParameters = new Set([...modelConfig.extraParameters, ...provider.config.extraParameters]);
    return {
      id: `${provider.name}/${model}`,
      provider,
      model,
      metricLabel,
      isPatternMatch,
      priority,
      weight,
      pricing,
      extraParameters,
    };
  }
}
