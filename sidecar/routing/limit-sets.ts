/** The limits that select a caller. Callers that are selected by the same limits share one set and its cache. */

import type { LimitConfig, SidecarConfig } from '../../config/sidecar-config.ts';
import { type Labels, matchesModel, matchesSelector } from '../../core/selectors.ts';
import { type Limits, ResolvedLimitsCache } from '../../ledger/resolved-limits.ts';
import type { Endpoint, Model } from './models.ts';

/** Clients choose the model names that match a Provider's patterns, so their number is unbounded. */
const MAX_CACHE_ENTRIES = 64;

export class LimitSet {
  /** Every limit in the set, for any model. */
  readonly limits: Limits;
  readonly #dependsOnModel: boolean;
  readonly #cache = new Map<string, ResolvedLimitsCache>();

  constructor(limits: Limits) {
    this.limits = limits;
    this.#dependsOnModel = [...limits.budgets, ...limits.rateLimits].some(({ models }) => models !== undefined);
  }

  /** Selects the limits that match the requested model or any candidate's. A free route has only rate limits. */
  selectLimits(model: Model, candidates: { endpoint: Endpoint }[], isFree: boolean): ResolvedLimitsCache {
    let key = isFree ? 'free' : '';
    const modelNames = [model.name];
    if (this.#dependsOnModel) {
      for (const { endpoint } of candidates) modelNames.push(endpoint.model);
      key += JSON.stringify(modelNames);
    }
    let limitsCache = this.#cache.get(key);
    if (!limitsCache) {
      const isApplicable = ({ models }: LimitConfig): boolean => modelNames.some((name) => matchesModel(models, name));
      const { wallet, budgets, rateLimits } = this.limits;
      const spendLimits = isFree ? { wallet: null, budgets: [] } : { wallet, budgets: budgets.filter(isApplicable) };
      limitsCache = new ResolvedLimitsCache({
        ...this.limits,
        ...spendLimits,
        rateLimits: rateLimits.filter(isApplicable),
      });
      if (this.#cache.size >= MAX_CACHE_ENTRIES) this.#cache.clear();
      this.#cache.set(key, limitsCache);
    }
    return limitsCache;
  }
}

export class LimitSetCache {
  readonly #config: SidecarConfig;
  readonly #podName: string;
  readonly #cache = new Map<string, LimitSet>();

  constructor(config: SidecarConfig, podName: string) {
    this.#config = config;
    this.#podName = podName;
  }

  getLimitSet(callerName: string, labels: Labels): LimitSet {
    const { namespaceUid, wallet } = this.#config;
    const isApplicable = ({ selector }: LimitConfig): boolean => matchesSelector(selector, labels);
    const budgets = this.#config.budgets.filter(isApplicable);
    const rateLimits = this.#config.rateLimits.filter(isApplicable);
    // Only the counters of a Budget with Key scope depend on the caller's name.
    const caller = budgets.some(({ scope }) => scope === 'Key') ? callerName : '';
    const key = JSON.stringify([caller, budgets.map(({ name }) => name), rateLimits.map(({ name }) => name)]);
    let limitSet = this.#cache.get(key);
    if (!limitSet) {
      limitSet = new LimitSet({ namespaceUid, owner: { caller, pod: this.#podName }, wallet, budgets, rateLimits });
      this.#cache.set(key, limitSet);
    }
    return limitSet;
  }
}
