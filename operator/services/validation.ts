/** Validates resources with the zod schemas, which express more constraints than a CRD can. */

import * as z from 'zod';
import { KINDS, type Kind } from '../../crds/kinds.ts';
import type { StoredResource } from '../../kube/objects.ts';

export type ValidResource<K extends Kind> = z.output<(typeof KINDS)[K]['schema']>;

/** `error` names each invalid field and how to correct it. */
export type ValidationResult<K extends Kind> =
  { resource: ValidResource<K>; error?: undefined } | { resource?: undefined; error: string };

export function validateSpec<K extends Kind>(
  object: Pick<StoredResource<K>, 'apiVersion' | 'kind' | 'metadata' | 'spec'>,
): ValidationResult<K> {
  // The API server validates metadata, and later Kubernetes versions may add fields to it.
  const { apiVersion, kind, metadata, spec } = object;
  const parsed = KINDS[kind].schema.shape.spec.safeParse(spec);
  if (parsed.success) return { resource: { apiVersion, kind, metadata, spec: parsed.data } as ValidResource<K> };
  const errors = parsed.error.issues.map(({ path, message }) => `${z.core.toDotPath(['spec', ...path])}: ${message}`);
  return { error: errors.join('; ') };
}
