/** Types of API server objects, and the paths of Bursar's resources. */

import type * as z from 'zod';
import type { Labels } from '../core/selectors.ts';
import { KINDS, type Kind } from '../crds/kinds.ts';
import { API_VERSION } from '../crds/resources/fields.ts';

export interface ObjectMeta {
  name: string;
  namespace?: string;
  uid: string;
  resourceVersion: string;
  generation?: number;
  labels?: Labels;
  annotations?: Labels;
  ownerReferences?: { kind: string; name: string; controller?: boolean }[];
  creationTimestamp?: string;
  deletionTimestamp?: string;
  managedFields?: { manager: string; operation: 'Apply' | 'Update'; subresource?: string }[];
}

export interface KubeObject {
  metadata: ObjectMeta;
}

/** A Bursar resource as the API server returns it. Its `spec` has not been validated. */
export interface StoredResource<K extends Kind = Kind> extends KubeObject {
  apiVersion: string;
  kind: K;
  spec: unknown;
  status?: z.output<(typeof KINDS)[K]['status']>;
}

/** Without `name`, returns the collection's path. Without `namespace`, the path is cluster-wide. */
export function buildResourcePath(kind: Kind, { namespace, name }: { namespace?: string; name?: string } = {}): string {
  const namespacePath = namespace ? `/namespaces/${encodeURIComponent(namespace)}` : '';
  return `/apis/${API_VERSION}${namespacePath}/${KINDS[kind].plural}${name ? `/${encodeURIComponent(name)}` : ''}`;
}
