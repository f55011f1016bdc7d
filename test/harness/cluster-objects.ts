/** Builds and creates Kubernetes objects for cluster tests. */

import type { Cluster } from './cluster.ts';

/** Builds the manifest of a Bursar resource. `qualifiedName` is NAME or NAMESPACE/NAME. */
export function buildResource(
  kind: string,
  qualifiedName: string,
  spec: object,
  labels?: Record<string, string>,
): object {
  const [name, namespace] = qualifiedName.split('/').reverse();
  return { apiVersion: 'bursar.dev/v1alpha1', kind, metadata: { name, namespace, labels }, spec };
}

export interface PodOverrides {
  metadata?: object;
  spec?: object;
}

export function buildPod(name: string, { metadata, spec }: PodOverrides = {}): object {
  const containers = [{ name: 'app', image: 'app' }];
  return { apiVersion: 'v1', kind: 'Pod', metadata: { name, ...metadata }, spec: { containers, ...spec } };
}

export interface AdmittedPod {
  metadata: { name: string; namespace: string; uid: string; annotations: Record<string, string> };
  spec: {
    serviceAccountName: string;
    initContainers?: { name: string; args: string[]; env: { name: string; value: string }[] }[];
    containers: { env?: { name: string; value: string }[] }[];
  };
}

export function createPod(
  { api }: Cluster,
  namespace: string,
  name: string,
  overrides?: PodOverrides,
): Promise<AdmittedPod> {
  return api.create(`/api/v1/namespaces/${namespace}/pods`, buildPod(name, overrides));
}

/** Creates the token that a kubelet would project into the pod. */
export async function createPodToken(
  { api }: Cluster,
  { metadata: { name, namespace, uid }, spec }: AdmittedPod,
  audience = 'bursar.dev/sidecar',
): Promise<string> {
  const { status } = await api.create<{ status: { token: string } }>(
    `/api/v1/namespaces/${namespace}/serviceaccounts/${spec.serviceAccountName}/token`,
    { spec: { audiences: [audience], boundObjectRef: { apiVersion: 'v1', kind: 'Pod', name, uid } } },
  );
  return status.token;
}

export function getContainerEnv(container?: { env?: { name: string; value: string }[] }): Record<string, string> {
  return Object.fromEntries(container?.env?.map(({ name, value }) => [name, value]) ?? []);
}

/** Binds one of the chart's ClusterRoles to a user or group, in `namespace` or else cluster-wide. */
export function buildRoleBinding(role: string, kind: 'User' | 'Group', name: string, namespace?: string): object {
  return {
    apiVersion: 'rbac.authorization.k8s.io/v1',
    kind: namespace ? 'RoleBinding' : 'ClusterRoleBinding',
    metadata: { name: `${role}-${name}`, namespace },
    roleRef: { apiGroup: 'rbac.authorization.k8s.io', kind: 'ClusterRole', name: role },
    subjects: [{ kind, name }],
  };
}
