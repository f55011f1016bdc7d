import { ApiError } from '../../core/errors.ts';
import type { RequestContext, Services } from '../context.ts';

/** Throws a 503 if the sidecar is at its open request limit, is stopping, or has a stale config. */
export function checkAvailability({ response }: RequestContext, services: Services): void {
  const { runtimeConfig, resourceLimits, openRequests } = services;
  const maxRequests = runtimeConfig.usesTls ? resourceLimits.maxOpenTlsRequests : resourceLimits.maxOpenRequests;
  if (openRequests.size > maxRequests) {
    throw new ApiError('overloaded', `the sidecar is full: it has ${maxRequests} requests open`, {
      retryAfterMs: 1000,
    });
  }
  if (services.isStopping) {
    response.shouldCloseConnection = true;
    throw new ApiError('overloaded', 'the sidecar is stopping');
  }
  if (runtimeConfig.isStale) {
    throw new ApiError('overloaded', 'this sidecar cannot reach the operator, and its config has been replaced');
  }
}
