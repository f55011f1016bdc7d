/** Finds pods that should have a sidecar and do not, such as those created before their namespace was labelled. */

import type { CheckFinding } from '../../../core/api/diagnosis.ts';
import type { KubeClient } from '../../../kube/client.ts';
import type { KubeObject, ObjectMeta } from '../../../kube/objects.ts';
import { INJECT_LABEL, INJECTED_LABEL } from '../../services/pods/annotations.ts';
import { getWorkload } from '../../services/pods/pod-identity.ts';
import type { Store } from '../../services/store.ts';

/** The page size. Further pods are reported by a later run, once these are fixed. */
const MAX_PODS = '500';
const RESTARTABLE_PATTERN = /^(Deployment|StatefulSet|DaemonSet)\//;

export function listInjectionNamespaces(store: Store): string[] {
  const labelled = store.namespaces.list().filter(({ metadata }) => metadata.labels?.[INJECT_LABEL] === 'enabled');
  return labelled.map(({ metadata }) => metadata.name);
}

/** Lists the pods that inherit injection from `namespace` or, without it, all whose own label enables injection. */
export async function listUninjectedPods(kube: KubeClient, namespace?: string): Promise<ObjectMeta[]> {
  const path = namespace ? `/api/v1/namespaces/${namespace}/pods` : '/api/v1/pods';
  const selector = namespace ? `${INJECT_LABEL} notin (enabled,disabled)` : `${INJECT_LABEL}=enabled`;
  const query = new URLSearchParams({
    labelSelector: `${selector},!${INJECTED_LABEL}`,
    // The webhooks skip kube-system, and a terminated pod cannot spend.
    fieldSelector: 'metadata.namespace!=kube-system,status.phase!=Succeeded,status.phase!=Failed',
    limit: MAX_PODS,
  });
  const { items } = await kube.get<{ items: KubeObject[] }>(`${path}?${query}`);
  return items.map(({ metadata }) => metadata).filter(({ deletionTimestamp }) => !deletionTimestamp);
}

export function describeUninjectedPods(pods: ObjectMeta[]): CheckFinding[] {
  const podsByWorkload = Map.groupBy(pods, (pod) => `${pod.namespace} ${getWorkload(pod)}`);
  return [...podsByWorkload].map(([key, { length: count }]) => {
    const [organization, workload = ''] = key.split(' ');
    return {
      severity: 'error',
      organization,
      message: `${workload} runs ${count === 1 ? 'a pod' : `${count} pods`} without a sidecar, outside every limit`,
      fix: RESTARTABLE_PATTERN.test(workload)
        ? `kubectl rollout restart -n ${organization} ${workload.toLowerCase()}`
        : 'delete and recreate the pods; a sidecar is added only when a pod is created',
    };
  });
}
