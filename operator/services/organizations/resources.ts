/** Validates stored resources for use in a config, and chooses the fallback for an invalid one. */

import type { BlockConfig } from '../../../config/sidecar-config.ts';
import { type ConfigKind, hasFlag, type KindWith } from '../../../crds/kinds.ts';
import type { LimitStatus } from '../../../crds/status.ts';
import type { StoredResource } from '../../../kube/objects.ts';
import { type ValidResource, validateSpec } from '../validation.ts';

type SupportedKind = ConfigKind | KindWith<'limit'>;

export interface ValidatedResource<K extends SupportedKind = ConfigKind> {
  stored: StoredResource<K>;
  /** The effective resource: the stored spec or, for an invalid limit, the last accepted spec. */
  resource?: ValidResource<K> | undefined;
  /** Why the spec is invalid. */
  error?: string;
  /** Set for an invalid limit that has no accepted spec, to fail closed by blocking all spend. */
  block?: BlockConfig;
}

export type AnyValidatedResource = ValidatedResource | ValidatedResource<'ClusterBudget'>;

const validationCache = new WeakMap<object, unknown>();

/** The webhook rejects invalid specs, but a spec may have bypassed it or may predate a stricter schema. */
export function validateCached<K extends SupportedKind>(stored: StoredResource<K>): ValidatedResource<K> {
  return validationCache.getOrInsertComputed(stored, () => validateResource(stored)) as ValidatedResource<K>;
}

function validateResource<K extends SupportedKind>(stored: StoredResource<K>): ValidatedResource<K> {
  // A finalizer must not keep a deleted Wallet or ApiKey usable, since the namespace's Budgets may already be deleted.
  if (stored.metadata.deletionTimestamp && hasFlag(stored.kind, 'grant')) {
    return { stored, error: 'it has been deleted, and only a finalizer keeps it' };
  }
  const { resource, error } = validateSpec(stored);
  if (error === undefined) return { stored, resource };
  // Omitting an invalid ApiKey, Provider or Model is safe, since it only removes access.
  if (!hasFlag(stored.kind, 'limit')) return { stored, error };

  // Read from status, not memory, so that every replica agrees, even after a restart.
  const accepted = validateSpec({ ...stored, spec: (stored.status as LimitStatus | undefined)?.acceptedSpec });
  if (accepted.resource) return { stored, resource: accepted.resource, error };
  if ((stored.spec as { action?: unknown }).action === 'Warn') return { stored, error };
  const { name } = stored.metadata;
  const message = `${stored.kind} "${name}" is invalid, so nothing may be spent until it is corrected: ${error}`;
  return { stored, error, block: { name, message } };
}
