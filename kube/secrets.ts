/** Reads Secrets, and generates the operator's internal ones at run time so that a chart upgrade cannot change them. */

import { ignoreStatus, type KubeClient } from './client.ts';
import type { KubeObject } from './objects.ts';

export interface Secret extends KubeObject {
  /** Values are base64-encoded. */
  data?: Record<string, string>;
}

/** Marks the operator's internal Secrets, which a Provider may not reference. */
export const INTERNAL_SECRET_LABEL = 'bursar.dev/internal';

export function getSecretValue(secret: Secret | undefined, key: string): string | undefined {
  if (!secret?.data || !Object.hasOwn(secret.data, key)) return undefined;
  return Buffer.from(secret.data[key] as string, 'base64').toString();
}

/** If replicas race to create the Secret, all of them return the one that was created first. */
export async function getOrCreateSecret(
  kube: KubeClient,
  { namespace, name }: { namespace: string; name: string },
  generateData: () => Promise<Record<string, string>>,
): Promise<Secret> {
  const collectionPath = `/api/v1/namespaces/${namespace}/secrets`;
  const existing = await kube.find<Secret>(`${collectionPath}/${name}`);
  if (existing) return existing;
  const secret = { metadata: { name, labels: { [INTERNAL_SECRET_LABEL]: 'true' } }, stringData: await generateData() };
  const created = await ignoreStatus(kube.create<Secret>(collectionPath, secret), 409);
  return created ?? kube.get(`${collectionPath}/${name}`);
}
