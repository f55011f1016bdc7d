/** Finds the model that a request names, and checks the body's fields against those that the model allows. */

import { ApiError, quoteTruncated } from '../../core/errors.ts';
import { matchesModel } from '../../core/selectors.ts';
import type { ParsedRequest } from '../protocols/request.ts';
import type { Caller } from './callers.ts';
import type { Model, ModelRegistry } from './models.ts';

/** A model that the caller may not use is indistinguishable from one that does not exist. */
export function findModel(models: ModelRegistry, caller: Caller, name: string): Model | undefined {
  return matchesModel(caller.models, name) ? models.find(name) : undefined;
}

export function createModelNotFoundError(name: string, param = 'model'): ApiError {
  return new ApiError('not_found', `the model ${quoteTruncated(name)} does not exist or is not available to you`, {
    param,
  });
}

export function resolveModel(models: ModelRegistry, caller: Caller, request: ParsedRequest): Model {
  const model = findModel(models, caller, request.model);
  for (const field of request.body.fields) {
    if (request.route.fields.has(field) || model?.endpoints.some(({ extraParameters }) => extraParameters.has(field)))
      continue;
    const message = `${request.route.path} does not take ${quoteTruncated(field)}; extraParameters on the Model or Provider can admit it`;
    throw new ApiError('unsupported_parameter', message, { param: field.slice(0, 100) });
  }
  if (!model) throw createModelNotFoundError(request.model);
  return model;
}
