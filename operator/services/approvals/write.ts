/** Writes a change to its target. These writes skip the approval webhook, so callers must check the policies first. */

import type { Labels } from '../../../core/selectors.ts';
import type { RequestSpec } from '../../../crds/resources/approval-request.ts';
import { API_VERSION } from '../../../crds/resources/fields.ts';
import type { KubeClient } from '../../../kube/client.ts';
import { buildResourcePath, type StoredResource } from '../../../kube/objects.ts';
import type { Change } from './change.ts';

/** Fails with 409 unless the target is still `current`, the state that the policies were checked against. */
export function writeChange(
  kube: KubeClient,
  change: Change,
  current: StoredResource | undefined,
  options: { fieldManager?: string | undefined; dryRun?: 'All' },
): Promise<StoredResource> {
  const { target, before, after } = change;
  if (!after) {
    const { uid, resourceVersion } = current?.metadata ?? {};
    return kube.request('DELETE', buildResourcePath(target.kind, target), { preconditions: { uid, resourceVersion } });
  }
  const metadata = {
    ...current?.metadata,
    name: target.name,
    labels: mergeEdits(current?.metadata.labels, before?.labels, after.labels),
    annotations: mergeEdits(current?.metadata.annotations, before?.annotations, after.annotations),
    ownerReferences: after.ownerReferences,
  };
  const object = { apiVersion: API_VERSION, kind: target.kind, metadata, spec: after.spec };
  const query = new URLSearchParams({ ...options, fieldManager: options.fieldManager ?? 'bursar' });
  if (current) return kube.replace(`${buildResourcePath(target.kind, target)}?${query}`, object);
  return kube.create(`${buildResourcePath(target.kind, { namespace: target.namespace })}?${query}`, object);
}

/** A three-way merge, which keeps the labels or annotations that were set while the request was pending. */
function mergeEdits(current: Labels = {}, before: Labels = {}, after: Labels = {}): Labels {
  const retained = Object.entries(current).filter(([key]) => Object.hasOwn(after, key) || !Object.hasOwn(before, key));
  const edited = Object.entries(after).filter(([key, value]) => before[key] !== value);
  return Object.fromEntries([...retained, ...edited]);
}

/**
 * The API server counts a manager's updates and its server-side applies as two owners, so after `writeChange` the
 * requester's next apply would conflict with itself. This writes the `managedFields` of its rejected apply.
 */
export async function transferFieldOwnership(
  kube: KubeClient,
  spec: RequestSpec,
  target: StoredResource,
): Promise<void> {
  if (!spec.managedFields) return;
  const entries = target.metadata.managedFields ?? [];
  const otherEntries = entries.filter(({ manager, subresource }) => manager !== spec.fieldManager || subresource);
  const managedFields = [...otherEntries, ...spec.managedFields];
  const path = buildResourcePath(spec.target.kind, spec.target);
  await kube.replace(path, { ...target, metadata: { ...target.metadata, managedFields } });
}
