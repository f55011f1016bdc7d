import { ProviderFailure } from '../protocols/failure.ts';

/** Encodes a model name as exactly one path segment. Clients control the names that match a Provider's patterns. */
export function encodePathSegment(model: string): string {
  // Servers resolve `..` even when it is percent-encoded, and `encodeURIComponent` throws on a lone surrogate.
  if (/^\.*$|\p{Surrogate}/u.test(model))
    throw new ProviderFailure('model-gone', 'the model name is not a valid URL path segment');
  return encodeURIComponent(model);
}
