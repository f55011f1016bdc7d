/** Builds the Accepted, ResolvedRefs and Enforced conditions, and writes them to a resource's status. */

import * as z from 'zod';
import type { ResourceError } from '../../../config/resource-error.ts';
import type { ClusterBudgetStatus, WalletStatus } from '../../../crds/status.ts';
import { buildConditions, type ConditionInput, writeStatus } from '../../../kube/conditions.ts';
import type { StoredResource } from '../../../kube/objects.ts';
import type { Dependencies } from '../../dependencies.ts';
import type { AnyValidatedResource, ValidatedResource } from '../../services/organizations/resources.ts';
import type { Rollout } from './rollouts.ts';

function formatErrors(errors: ResourceError[]): string {
  return [...new Set(errors.map(({ path, message }) => `${z.core.toDotPath(path)}: ${message}`))].join('; ');
}

function filterErrors({ stored }: AnyValidatedResource, errors: ResourceError[]): ResourceError[] {
  return errors.filter(({ resource }) => resource.metadata.uid === stored.metadata.uid);
}

export function buildAcceptedCondition(validated: AnyValidatedResource, configErrors: ResourceError[]): ConditionInput {
  const { error, resource, block } = validated;
  const type = 'Accepted';
  if (error !== undefined) {
    const effectWithoutSpec = block ? 'every paid request is rejected' : 'it is not used';
    const effect = resource ? 'its last valid spec applies' : effectWithoutSpec;
    return { type, status: false, reason: 'Invalid', message: `${error}. Until it is corrected, ${effect}` };
  }
  const conflicts = filterErrors(validated, configErrors).filter(({ reason }) => reason === 'Conflicted');
  if (conflicts.length > 0) return { type, status: false, reason: 'Conflicted', message: formatErrors(conflicts) };
  return { type, status: true, reason: 'Accepted', message: 'the spec is valid' };
}

export function buildResolvedRefsCondition(validated: ValidatedResource, errors: ResourceError[]): ConditionInput {
  const type = 'ResolvedRefs';
  if (validated.error) return { type, status: 'Unknown', reason: 'Invalid', message: 'the spec is invalid' };
  const unresolved = filterErrors(validated, errors).filter(({ reason }) => reason !== 'Conflicted');
  if (unresolved[0]) return { type, status: false, reason: unresolved[0].reason, message: formatErrors(unresolved) };
  return { type, status: true, reason: 'ResolvedRefs', message: 'all references are resolved' };
}

/** `rollout` is undefined while Redis is unavailable. */
export function buildEnforcedCondition(
  accepted: ConditionInput,
  rollout: Rollout | undefined,
  includeCount: boolean,
): ConditionInput {
  const type = 'Enforced';
  if (!accepted.status)
    return { type, status: false, reason: accepted.reason, message: 'this generation was not accepted' };
  if (!rollout)
    return { type, status: 'Unknown', reason: 'LedgerUnavailable', message: 'the operator cannot read Redis' };
  const { upToDate, live } = rollout;
  if (live === 0) {
    const message = 'no sidecar is running here; label the namespace bursar.dev/inject=enabled and start its pods';
    return { type, status: false, reason: 'NoSidecars', message };
  }
  const isEnforced = upToDate === live;
  const quantity = includeCount ? `${upToDate} of ${live}` : isEnforced ? 'all' : 'not all';
  const message = `${quantity} sidecars are on this generation`;
  return { type, status: isEnforced, reason: isEnforced ? 'Enforced' : 'Pending', message };
}

export type StatusFields = Omit<ClusterBudgetStatus & WalletStatus, 'conditions'>;

/** Writes a changed status, with a Warning Event per new False condition except Enforced. Returns whether it wrote. */
export async function updateStatus(
  { events, kube }: Dependencies<'events' | 'kube'>,
  stored: StoredResource,
  conditions: ConditionInput[],
  fields: StatusFields = {},
): Promise<boolean> {
  if (!(await writeStatus(kube, stored, { ...fields, conditions: buildConditions(stored, conditions) }))) return false;
  for (const { type, status, reason, message } of conditions) {
    const isNew = !stored.status?.conditions?.some(
      (previous) => previous.type === type && previous.message === message,
    );
    if (status === false && type !== 'Enforced' && isNew) await events.record(stored, 'Warning', reason, message);
  }
  return true;
}
