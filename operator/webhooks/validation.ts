import { isDeepStrictEqual } from 'node:util';
import type { StoredResource } from '../../kube/objects.ts';
import type { Dependencies } from '../dependencies.ts';
import { validateSpec } from '../services/validation.ts';
import { createRejection, serveWebhook } from '../services/webhook.ts';

export function serveValidation(dependencies: Dependencies<'app' | 'authority' | 'log' | 'metrics'>): void {
  serveWebhook<StoredResource>(dependencies, 'validate', ({ object, oldObject }) => {
    // An unchanged spec is allowed, so that a finalizer or owner can be removed from an invalid stored resource.
    if (!object || isDeepStrictEqual(object.spec, oldObject?.spec)) return { allowed: true };
    const { error } = validateSpec(object);
    if (error === undefined) return { allowed: true };
    return createRejection(`${object.kind} "${object.metadata.name}" is invalid: ${error}`);
  });
}
