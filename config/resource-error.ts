import type { ConfigResource } from '../crds/kinds.ts';

/** An error in a resource that passes schema validation: a conflict, or a missing or invalid referenced object. */
export interface ResourceError {
  resource: ConfigResource;
  path: (string | number)[];
  reason: 'Conflicted' | 'SecretNotFound' | 'SecretInvalid' | 'ProviderNotFound';
  /** The cause and how to fix it. */
  message: string;
}
