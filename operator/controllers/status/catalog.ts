import { compileConfig } from '../../../config/compile.ts';
import type { ConfigResource } from '../../../crds/kinds.ts';
import type { Dependencies } from '../../dependencies.ts';
import { buildAcceptedCondition, buildResolvedRefsCondition, updateStatus } from './conditions.ts';

const INTERVAL_MS = 1000;

/** Reconciles the conditions of Providers and Models. */
export function reconcileCatalogStatus(
  dependencies: Dependencies<'events' | 'kube' | 'organizations' | 'scheduler'>,
): void {
  const { organizations, scheduler } = dependencies;
  scheduler.runOnLeader('catalog status', INTERVAL_MS, async () => {
    const resources = organizations.listSharedResources();
    // References are checked regardless of selectors, but two Models conflict only in a namespace that both select.
    const withoutSelectors = resources.flatMap(({ resource }) =>
      resource ? ({ ...resource, spec: { ...resource.spec, namespaceSelector: undefined } } as ConfigResource) : [],
    );
    const referenceErrors = compileConfig(withoutSelectors, { name: '' }, organizations.readSecret).errors;
    const namespaceErrors = organizations.list().flatMap((organization) => organization.configErrors);
    for (const resource of resources) {
      await updateStatus(dependencies, resource.stored, [
        buildAcceptedCondition(resource, namespaceErrors),
        buildResolvedRefsCondition(resource, referenceErrors),
      ]);
    }
  });
}
