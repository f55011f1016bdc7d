/** Organizations may share a provider account, so a request may refer only to state that its own organization created. */

import { ApiError } from '../../core/errors.ts';
import type { Ledger } from '../../ledger/client/ledger.ts';
import type { ParsedRequest, StateReference } from '../protocols/request.ts';
import { readLedgerWithTimeout } from './ledger-read.ts';
import type { Endpoint, Model } from './models.ts';

/** Returns the endpoints of `model` at which the request may use all the provider-side state that it refers to. */
export async function filterEndpointsByStoredState(
  request: ParsedRequest,
  model: Model,
  ledger: Ledger,
  namespaceUid: string,
): Promise<Endpoint[]> {
  const ids = [...new Set(request.storedState.flatMap(({ id }) => id ?? []))];
  const endpointIds =
    ids.length === 0
      ? []
      : await readLedgerWithTimeout(ledger, (reader) => reader.readStoredStateEndpoints(namespaceUid, ids));
  const originEndpointIds = new Map(ids.map((id, index) => [id, endpointIds[index]]));

  let { endpoints } = model;
  for (const { param, id, removeId } of request.storedState) {
    if (removeId) continue;
    const originEndpointId = id === undefined ? undefined : originEndpointIds.get(id);
    endpoints = originEndpointId ? findOwningEndpoints(originEndpointId, endpoints) : endpoints.filter(canUseAnyState);
    if (endpoints.length > 0) continue;
    const message = originEndpointId
      ? `${param} refers to state at a provider that does not serve this model`
      : `${param} refers to stored state that this organization's requests did not produce; the Provider's allowStoredState can permit that`;
    throw new ApiError('unsupported_parameter', message, { param });
  }

  // A provider may look an item up by its id even if the item is sent in full, so ids of unknown origin are removed.
  // If a conversation has passed through several providers, the most recent one is chosen.
  const foreignReferences: StateReference[] = [];
  for (const reference of request.storedState.toReversed()) {
    if (!reference.removeId) continue;
    const originEndpointId = originEndpointIds.get(reference.id ?? '');
    const owningEndpoints = originEndpointId ? findOwningEndpoints(originEndpointId, endpoints) : [];
    if (owningEndpoints.length === 0) foreignReferences.push(reference);
    else if (!reference.isHint) endpoints = owningEndpoints;
  }
  if (!endpoints.every(canUseAnyState)) for (const { removeId } of foreignReferences) removeId?.();
  return endpoints;
}

const canUseAnyState = ({ provider }: Endpoint): boolean => provider.config.allowStoredState;

/** State belongs to the provider account, so another model of the same Provider can also use it. */
function findOwningEndpoints(originEndpointId: string, endpoints: Endpoint[]): Endpoint[] {
  const exactMatches = endpoints.filter(({ id }) => id === originEndpointId);
  if (exactMatches.length > 0) return exactMatches;
  return endpoints.filter(({ provider }) => originEndpointId.startsWith(`${provider.name}/`));
}
