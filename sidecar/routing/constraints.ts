/** Hard constraints on a request's providers. Header constraints apply in addition to the API key's constraints. */

import type { IncomingHttpHeaders } from 'node:http';
import type { Constraints, ProviderConfig } from '../../config/sidecar-config.ts';
import { createParamError } from '../protocols/validation.ts';

export interface RoutingOptions {
  constraints: Constraints | undefined;
  isStrict: boolean;
}

const DEFAULT_OPTIONS: RoutingOptions = { constraints: undefined, isStrict: false };

export function parseRoutingHeaders(headers: IncomingHttpHeaders): RoutingOptions {
  const providers = parseListHeader(headers['x-bursar-providers'], 'X-Bursar-Providers');
  const regions = parseListHeader(headers['x-bursar-regions'], 'X-Bursar-Regions');
  const require = parseListHeader(headers['x-bursar-require'], 'X-Bursar-Require');
  const strict = headers['x-bursar-strict'];
  if (!providers && !regions && !require && strict === undefined) return DEFAULT_OPTIONS;
  if (strict !== undefined && !/^(true|false)$/i.test(String(strict)))
    throw createParamError('X-Bursar-Strict', 'true or false');
  return { constraints: { providers, regions, require }, isStrict: String(strict).toLowerCase() === 'true' };
}

/** An empty header is most likely an unset variable. Ignoring it could send data to a disallowed provider. */
function parseListHeader(header: string | string[] | undefined, param: string): string[] | undefined {
  if (header === undefined) return undefined;
  const items = String(header)
    .split(',')
    .map((item) => item.trim())
    .filter(Boolean);
  if (items.length === 0) throw createParamError(param, 'a comma-separated list that is not empty');
  return items;
}

/** Describes the first constraint that `provider` violates. */
export function findViolatedConstraint(
  constraints: Constraints | undefined,
  provider: ProviderConfig,
): string | undefined {
  if (!constraints) return undefined;
  const { providers, regions, require } = constraints;
  if (providers && !providers.includes(provider.name)) return `providers (${providers.join(', ')})`;
  if (regions && !regions.includes(provider.region ?? '')) return `regions (${regions.join(', ')})`;
  const missingTrait = require?.find((trait) => !provider.traits.includes(trait));
  return missingTrait === undefined ? undefined : `require (${missingTrait})`;
}
