import type { KubeClient } from '../../../kube/client.ts';
import { buildResourcePath, type KubeObject, type StoredResource } from '../../../kube/objects.ts';
import { getNamespaceSelector } from '../cluster-limits.ts';
import { validateCached } from '../organizations/resources.ts';
import type { Store } from '../store.ts';
import { type PolicyContext, parsePolicy } from './gate.ts';
import type { NamespaceScoped } from './relabelling.ts';

export interface LivePolicyContext extends PolicyContext {
  isNamespaceTerminating: boolean;
}

/** Reads from the API server, so that a policy applies as soon as it is stored, even if a watch lags. */
export async function fetchPolicyContext(kube: KubeClient, namespace?: string): Promise<LivePolicyContext> {
  const [{ items }, namespaceObject] = await Promise.all([
    kube.get<{ items: StoredResource<'ApprovalPolicy'>[] }>(buildResourcePath('ApprovalPolicy')),
    namespace ? kube.find<KubeObject>(`/api/v1/namespaces/${encodeURIComponent(namespace)}`) : undefined,
  ]);
  return {
    policies: items.map(parsePolicy),
    namespaceLabels: namespaceObject?.metadata.labels,
    isNamespaceTerminating: namespaceObject?.metadata.deletionTimestamp !== undefined,
  };
}

/** May be stale. Use it for display or to skip work, never to authorize a write. */
export function getCachedPolicyContext(store: Store, namespace?: string): PolicyContext {
  return {
    policies: store.list('ApprovalPolicy').map(parsePolicy),
    namespaceLabels: namespace ? store.namespaces.get(namespace)?.metadata.labels : undefined,
  };
}

/** An invalid ClusterBudget is returned with its last valid selector, which remains in effect. */
export function getCachedClusterBudgets(store: Store): NamespaceScoped[] {
  return store
    .list('ClusterBudget')
    .map((stored) => ({ name: stored.metadata.name, namespaceSelector: getNamespaceSelector(validateCached(stored)) }));
}
