/** Computes the budgets and blocks that a ClusterBudget adds to the config of each namespace that it selects. */

import { compileBudget } from '../../config/compile.ts';
import type { BlockConfig } from '../../config/sidecar-config.ts';
import { formatUsd, toNano } from '../../core/money.ts';
import type { PeriodBounds } from '../../core/periods.ts';
import { type LabelSelector, matchesSelector } from '../../core/selectors.ts';
import type { Budget, ClusterBudget } from '../../crds/resources/budget.ts';
import { toTimestamp } from '../../kube/conditions.ts';
import type { ObjectMeta } from '../../kube/objects.ts';
import type { ClusterLimits } from './organizations/organizations.ts';
import type { ValidatedResource } from './organizations/resources.ts';

export type ValidatedClusterBudget = ValidatedResource<'ClusterBudget'>;

/** A ClusterBudget's spend in one period, summed over namespaces. */
export interface TotalSpend {
  period: PeriodBounds;
  spentNanoUsd: bigint;
}

/**
 * Each namespace counts its spend in a synthetic Budget with the full amount. The ledger thus updates the counter with
 * each charge, in the right period, and no single namespace can exceed the amount. Real Budget names contain no slash.
 */
export function toNamespaceBudget({ apiVersion, metadata, spec }: ClusterBudget): Budget {
  const { namespaceSelector: _, ...limit } = spec;
  const name = `cluster/${metadata.name}`;
  return { apiVersion, kind: 'Budget', metadata: { name }, spec: { ...limit, scope: 'Organization' } };
}

export function getNamespaceSelector({ resource, stored }: ValidatedClusterBudget): LabelSelector | undefined {
  return ((resource ?? stored).spec as { namespaceSelector?: LabelSelector }).namespaceSelector;
}

export function isNamespaceSelected(budget: ValidatedClusterBudget, { labels = {} }: ObjectMeta): boolean {
  return matchesSelector(getNamespaceSelector(budget), labels);
}

/** Returns a block if the amount is spent. Its message omits `total`, so that all replicas compile the same config. */
export function buildBlock({ metadata: { name }, spec }: ClusterBudget, total?: TotalSpend): BlockConfig | undefined {
  if (spec.action === 'Warn' || !total || total.spentNanoUsd < toNano(spec.amount)) return undefined;
  const summary = `the namespaces that share it have spent all of its $${formatUsd(toNano(spec.amount))}`;
  const resetSuffix = spec.period === 'total' ? '' : `; it resets at ${toTimestamp(new Date(total.period.endsAtMs))}`;
  return { name, message: `ClusterBudget "${name}" is exhausted: ${summary}${resetSuffix}` };
}

export function buildClusterLimits(budget: ValidatedClusterBudget, total?: TotalSpend): ClusterLimits {
  const { resource } = budget;
  const block = resource ? buildBlock(resource, total) : budget.block;
  return { budgets: resource ? [compileBudget(toNamespaceBudget(resource))] : [], blocks: block ? [block] : [] };
}
