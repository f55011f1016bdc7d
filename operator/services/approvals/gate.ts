/** Finds the ApprovalPolicies that apply to a change, for the webhook, the management API and the controller. */

import { type Labels, matchesSelector } from '../../../core/selectors.ts';
import { type ApprovalPolicy, GATEABLE_KINDS, type Subjects } from '../../../crds/resources/approval-policy.ts';
import type { Identity } from '../../../crds/resources/approval-request.ts';
import type { StoredResource } from '../../../kube/objects.ts';
import { validateSpec } from '../validation.ts';
import type { Change } from './change.ts';
import { classifyChange } from './effect.ts';

export type Policy = ApprovalPolicy['spec'] & { name: string };

export interface PolicyContext {
  policies: Policy[];
  /** The labels of the target's namespace. Absent for a cluster-scoped target. */
  namespaceLabels?: Labels | undefined;
}

interface PolicyMatch {
  /** The policies that must all be satisfied. If empty, the change needs no approval. */
  required: Policy[];
  /** The policies that match but exempt the requester. */
  waived: Policy[];
}

export function matchPolicies(change: Change, requester: Identity, context: PolicyContext): PolicyMatch {
  const { policies, namespaceLabels } = context;
  const effect = classifyChange(change);
  const matching = policies.filter(
    ({ namespaceSelector, rules }) =>
      effect !== 'None' &&
      (!namespaceLabels || matchesSelector(namespaceSelector, namespaceLabels)) &&
      rules.some(
        ({ kinds, when }) => kinds.includes(change.target.kind) && (when === 'Always' || effect === 'Loosening'),
      ),
  );
  return partitionByExemption(requester, matching);
}

export function partitionByExemption(requester: Identity, policies: Policy[]): PolicyMatch {
  const waived = policies.filter(({ exempt }) => includesIdentity(exempt, requester));
  return { required: policies.filter((policy) => !waived.includes(policy)), waived };
}

export function includesIdentity(subjects: Subjects | undefined, { username, groups }: Identity): boolean {
  return Boolean(subjects?.users?.includes(username) || subjects?.groups?.some((group) => groups.includes(group)));
}

/** Keeps only the groups that `policies` name, so that an ApprovalRequest does not disclose a user's other groups. */
export function filterIdentityGroups({ username, groups }: Identity, policies: Policy[]): Identity {
  const policyGroups = new Set(policies.flatMap(({ approvers, exempt }) => [approvers.groups, exempt?.groups].flat()));
  return { username, groups: groups.filter((group) => policyGroups.has(group)) };
}

/** An invalid policy fails closed: it blocks Loosening changes to every kind but ApprovalPolicy, so it can be fixed. */
export function parsePolicy(stored: StoredResource<'ApprovalPolicy'>): Policy {
  const kinds = GATEABLE_KINDS.filter((kind) => kind !== 'ApprovalPolicy');
  const spec = validateSpec(stored).resource?.spec;
  return {
    name: stored.metadata.name,
    ...(spec ?? { rules: [{ kinds, when: 'Loosening' }], approvers: { required: 1 }, expiresAfter: '72h' }),
  };
}
