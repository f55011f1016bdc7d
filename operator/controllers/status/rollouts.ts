import type { ObjectMeta } from '../../../kube/objects.ts';
import type { LiveSidecar } from '../../../ledger/admin/admin.ts';

/** Sidecar counts for one resource. */
export interface Rollout {
  /** Live sidecars whose config includes the resource's current generation. */
  upToDate: number;
  live: number;
}

/** Tracks which config versions include each resource generation, so that an edit leaves other resources Enforced. */
export class RolloutTracker {
  #versionsByGeneration = new Map<string, string[]>();

  /** Returns the rollout of each of `resources`, keyed by UID. `version` is the organization's config version. */
  countSidecars(resources: ObjectMeta[], version: string, sidecars: LiveSidecar[]): Map<string, Rollout> {
    const sidecarsByVersion = Map.groupBy(sidecars, ({ configVersion }) => configVersion);
    const previous = this.#versionsByGeneration;
    this.#versionsByGeneration = new Map();
    const rollouts = new Map<string, Rollout>();
    for (const { uid, generation } of resources) {
      const key = `${uid} ${generation}`;
      const olderVersions = (previous.get(key) ?? []).filter(
        (oldVersion) => oldVersion !== version && sidecarsByVersion.has(oldVersion),
      );
      const versions = [version, ...olderVersions];
      this.#versionsByGeneration.set(key, versions);
      const upToDate = versions.reduce((sum, included) => sum + (sidecarsByVersion.get(included)?.length ?? 0), 0);
      rollouts.set(uid, { upToDate, live: sidecars.length });
    }
    return rollouts;
  }
}
