/** A change to one resource, and the digest that identifies it. */

import { hash } from 'node:crypto';
import type { GateableKind } from '../../../crds/resources/approval-policy.ts';
import type { RequestSpec, ResourceContent } from '../../../crds/resources/approval-request.ts';
import type { StoredResource } from '../../../kube/objects.ts';

export type Change = Pick<RequestSpec, 'operation' | 'target' | 'before' | 'after' | 'reason'>;

/** Only the operator writes an ApprovalRequest, so its spec needs no validation. */
export type ApprovalRequest = StoredResource<'ApprovalRequest'> & { spec: RequestSpec };

type ResourceManifest = Pick<StoredResource, 'kind' | 'spec'> & {
  metadata: Partial<StoredResource['metadata']> & { name: string };
};

/** `current` is undefined for a creation, and `desired` for a deletion. */
export function buildChange(current?: ResourceManifest, desired?: ResourceManifest, reason?: string): Change {
  const { kind, metadata } = (current ?? desired) as ResourceManifest;
  const { name, namespace } = metadata;
  const { uid, generation } = current?.metadata ?? {};
  return {
    operation: current ? (desired ? 'Update' : 'Delete') : 'Create',
    target: { kind: kind as GateableKind, name, namespace, uid, generation },
    before: current && extractContent(current),
    after: desired && extractContent(desired),
    reason,
  };
}

export function extractContent({ metadata, spec }: ResourceManifest): ResourceContent {
  const { labels, annotations, ownerReferences } = metadata;
  return { labels, annotations, ownerReferences, spec };
}

/** Serializes the fields that affect limits, for comparison. Selectors match only the labels of an ApiKey. */
export function serializeRelevantFields(kind: GateableKind, content: ResourceContent): string {
  const { labels = {}, ownerReferences = [], spec } = content;
  return toCanonicalJson([spec, ownerReferences, kind === 'ApiKey' ? labels : {}]);
}

/** The same change to the same state has the same digest, for any requester and client. */
export function computeDigest({ target, before, after, reason }: Change): string {
  const states = [before, after].map((content) => content && serializeRelevantFields(target.kind, content));
  return hash('sha256', toCanonicalJson([target, states, reason])).slice(0, 40);
}

/** Serializes `value` with sorted keys. */
export function toCanonicalJson(value: unknown): string {
  return JSON.stringify(value ?? null, (_, member) =>
    isRecord(member) ? Object.fromEntries(Object.entries(member).sort(([a], [b]) => (a < b ? -1 : 1))) : member,
  );
}

export function isRecord(value: unknown): value is Record<string, unknown> {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
}
