/** Builds conditions and writes the status subresource. */

import { isDeepStrictEqual } from 'node:util';
import type { Kind } from '../crds/kinds.ts';
import type { Condition } from '../crds/status.ts';
import { ignoreStatus, type KubeClient } from './client.ts';
import { buildResourcePath, type StoredResource } from './objects.ts';

export interface ConditionInput {
  type: string;
  status: boolean | 'Unknown';
  reason: string;
  message: string;
}

/** Builds conditions for the current generation. A condition with an unchanged status keeps its lastTransitionTime. */
export function buildConditions(object: StoredResource, inputs: ConditionInput[], now: Date = new Date()): Condition[] {
  return inputs.map(({ type, status: value, reason, message }) => {
    const status = value === 'Unknown' ? 'Unknown' : value ? 'True' : 'False';
    const previous = object.status?.conditions?.find((condition) => condition.type === type);
    const lastTransitionTime = previous?.status === status ? previous.lastTransitionTime : toTimestamp(now);
    return { type, status, reason, message, observedGeneration: object.metadata.generation ?? 0, lastTransitionTime };
  });
}

/** Formats `time` as Kubernetes does: RFC 3339 in whole seconds. */
export function toTimestamp(time: Date): string {
  return time.toISOString().replace(/\.\d+Z$/, 'Z');
}

/**
 * Replaces the status if it differs, and returns whether it was written. A stale `object` is not written, so a side
 * effect that depends on the result, such as an Event, happens once.
 */
export async function writeStatus<K extends Kind>(
  kube: KubeClient,
  object: StoredResource<K>,
  status: NonNullable<StoredResource<K>['status']>,
): Promise<boolean> {
  if (isDeepStrictEqual(JSON.parse(JSON.stringify(status)), object.status)) return false;
  const path = `${buildResourcePath(object.kind, object.metadata)}/status`;
  return (await ignoreStatus(kube.replace(path, { ...object, status }), 404, 409)) !== undefined;
}
