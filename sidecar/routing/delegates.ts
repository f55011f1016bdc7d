/** Checks the models that a request's tools would call: the caller must be allowed to request each directly. */

import { matchesModel } from '../../core/selectors.ts';
import type { DelegatedModel } from '../protocols/request.ts';
import type { Caller } from './callers.ts';
import type { Endpoint, ModelRegistry } from './models.ts';
import { createModelNotFoundError, findModel } from './resolve.ts';

export interface ResolvedDelegate extends DelegatedModel {
  /** The endpoints at which the caller may use this model, which determine its price. */
  endpoints: Endpoint[];
}

export function resolveDelegates(
  models: ModelRegistry,
  caller: Caller,
  delegates: DelegatedModel[],
): ResolvedDelegate[] {
  const allowedModels = models.list().filter(({ name }) => matchesModel(caller.models, name));
  return delegates.map((delegate) => {
    const endpoints = [findModel(models, caller, delegate.model), ...allowedModels]
      .flatMap((model) => model?.endpoints ?? [])
      .filter(({ model }) => model === delegate.model);
    if (endpoints.length === 0) throw createModelNotFoundError(delegate.model, delegate.param);
    return { ...delegate, endpoints };
  });
}
