/** Authenticates a sidecar by its pod-bound service account token. */

import { decodeJwt } from 'jose';
import { FEED_AUDIENCE } from '../../config/feed-protocol.ts';
import type { KubeObject } from '../../kube/objects.ts';
import type { TokenReviewer } from '../../kube/token-reviewer.ts';
import type { Dependencies } from '../dependencies.ts';

export interface AuthenticatedPod {
  pod: KubeObject;
  namespace: string;
  serviceAccount: string;
  expiresAtMs: number;
}

/** The namespace comes only from `token`, so a client cannot request another namespace's config. */
export async function authenticatePod(
  { kube, store }: Dependencies<'kube' | 'store'>,
  reviewer: TokenReviewer,
  token: string,
): Promise<AuthenticatedPod | undefined> {
  const expiresAtMs = decodeExpiryMs(token);
  if (expiresAtMs <= Date.now()) return undefined;

  const status = await reviewer.reviewToken(token, [FEED_AUDIENCE]);
  // An authenticator that ignores audiences returns none.
  if (!status.authenticated || !status.audiences?.includes(FEED_AUDIENCE)) return undefined;
  const [, namespace, serviceAccount] =
    /^system:serviceaccount:([^:]+):([^:]+)$/.exec(status.user?.username ?? '') ?? [];
  const [name] = status.user?.extra?.['authentication.kubernetes.io/pod-name'] ?? [];
  const [uid] = status.user?.extra?.['authentication.kubernetes.io/pod-uid'] ?? [];
  if (!namespace || !serviceAccount || !name) return undefined;

  // The API server caches a review for 10 s, even after the pod is deleted, so check that the pod exists.
  const cached = store.pods.get(name, namespace);
  const pod =
    cached?.metadata.uid === uid ? cached : await kube.find<KubeObject>(`/api/v1/namespaces/${namespace}/pods/${name}`);
  if (!pod || pod.metadata.uid !== uid) return undefined;
  return { pod: { metadata: pod.metadata }, namespace, serviceAccount, expiresAtMs };
}

/** Does not verify the signature. Use it only to reject expired or malformed tokens without a TokenReview. */
function decodeExpiryMs(token: string): number {
  try {
    return (decodeJwt(token).exp ?? 0) * 1000;
  } catch {
    return 0;
  }
}
