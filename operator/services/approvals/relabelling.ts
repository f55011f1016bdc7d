/** Detects namespace label changes that would bypass an ApprovalPolicy or a gated ClusterBudget. */

import { type LabelSelector, type Labels, matchesSelector } from '../../../core/selectors.ts';
import type { Policy } from './gate.ts';

export interface NamespaceScoped {
  name: string;
  namespaceSelector?: LabelSelector | undefined;
}

/** Maps each policy that `after` bypasses to the resource ("KIND NAME") that would stop selecting the namespace. */
export function findBypassedPolicies(
  before: Labels,
  after: Labels,
  policies: Policy[],
  clusterBudgets: NamespaceScoped[],
): Map<Policy, string> {
  const isDeselected = ({ namespaceSelector }: NamespaceScoped): boolean =>
    matchesSelector(namespaceSelector, before) && !matchesSelector(namespaceSelector, after);
  const bypassedBudget = clusterBudgets.find(isDeselected);
  const bypassed = new Map<Policy, string>();
  for (const policy of policies) {
    if (isDeselected(policy)) bypassed.set(policy, `ApprovalPolicy ${policy.name}`);
    else if (bypassedBudget && hasClusterBudgetRule(policy)) {
      bypassed.set(policy, `ClusterBudget ${bypassedBudget.name}`);
    }
  }
  return bypassed;
}

/**
 * Builds a CEL match condition that is true when an update changes a label that `findBypassedPolicies` reads. Other
 * labels skip the webhook, so they can be changed while the operator is down.
 */
export function buildGuardedLabelsExpression(policies: Policy[], clusterBudgets: NamespaceScoped[]): string {
  const guarded = [...policies, ...(policies.some(hasClusterBudgetRule) ? clusterBudgets : [])];
  const keys = guarded.flatMap(({ namespaceSelector: { matchLabels = {}, matchExpressions = [] } = {} }) => [
    ...Object.keys(matchLabels),
    ...matchExpressions.map(({ key }) => key),
  ]);
  if (keys.length === 0) return 'false';
  const keysJson = JSON.stringify([...new Set(keys)].sort());
  return `${keysJson}.exists(key, object.metadata.?labels[?key] != oldObject.metadata.?labels[?key])`;
}

function hasClusterBudgetRule({ rules }: Policy): boolean {
  return rules.some(({ kinds }) => kinds.includes('ClusterBudget'));
}
