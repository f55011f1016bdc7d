import type { PodUpdate } from '../../../config/feed-protocol.ts';
import type { ObjectMeta } from '../../../kube/objects.ts';
import { parseAnnotations } from './annotations.ts';

const MONTH_MINUTES = 31 * 24 * 60;

/** Builds the config feed's message about a sidecar's own pod. Invalid annotations disable the pod's key. */
export function buildPodUpdate(metadata: ObjectMeta, serviceAccount: string): PodUpdate {
  const { name, labels = {}, annotations, deletionTimestamp } = metadata;
  const killedAtMs = deletionTimestamp ? Date.parse(deletionTimestamp) : undefined;
  const { options } = parseAnnotations(annotations);
  if (!options?.['key-sha256']) return { killedAtMs };
  const { 'key-sha256': keySha256, models, strict, providers, regions, require } = options;
  const constraints = providers || regions || require ? { providers, regions, require } : undefined;
  const workload = getWorkload(metadata);
  return { killedAtMs, pod: { name, serviceAccount, workload, labels, keySha256, models, strict, constraints } };
}

/** Infers the pod's root owner from controllers' naming conventions, so that the operator need not read workloads. */
export function getWorkload({ name, labels = {}, ownerReferences, creationTimestamp = '' }: ObjectMeta): string {
  const owner = ownerReferences?.find(({ controller }) => controller);
  if (!owner) return `Pod/${name}`;
  const [, parent, suffix] = /^(.+)-([^-]+)$/.exec(owner.name) ?? [];
  if (owner.kind === 'ReplicaSet' && parent) {
    if (suffix === labels['pod-template-hash']) return `Deployment/${parent}`;
    if (suffix === labels['rollouts-pod-template-hash']) return `Rollout/${parent}`;
  }
  // A CronJob ends each Job's name with its scheduled time, in minutes since 1970.
  const minutesSinceScheduled = Date.parse(creationTimestamp) / 60_000 - Number(suffix);
  if (owner.kind === 'Job' && Math.abs(minutesSinceScheduled) < MONTH_MINUTES) return `CronJob/${parent}`;
  return `${owner.kind}/${owner.name}`;
}
