import type { Endpoint } from './models.ts';

/**
 * Orders endpoints by priority, and within one priority at random in proportion to weight. If only some have a
 * weight, the others count as 1, and a weight of 0 is used only as a fallback.
 */
export function orderByPriorityAndWeight(endpoints: Endpoint[], random: () => number): Endpoint[] {
  const weightedPriorities = new Set(
    endpoints.filter(({ weight }) => weight !== undefined).map(({ priority }) => priority),
  );
  // Sort keys are exponentially distributed, so the probability of sorting first is proportional to `weight`.
  const drawSortKey = ({ priority, weight = 1 }: Endpoint): number => {
    if (!weightedPriorities.has(priority)) return 0;
    return weight === 0 ? Number.MAX_VALUE : -Math.log(1 - random()) / weight;
  };
  return endpoints
    .map((endpoint) => ({ endpoint, sortKey: drawSortKey(endpoint) }))
    .sort((a, b) => a.endpoint.priority - b.endpoint.priority || a.sortKey - b.sortKey)
    .map(({ endpoint }) => endpoint);
}
