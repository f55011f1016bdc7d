/** Detects which of an organization's statuses may be stale, with a constant number of Redis reads. */

import { isDeepStrictEqual } from 'node:util';
import { hasFlag } from '../../../crds/kinds.ts';
import type { LedgerAdmin, LiveSidecar } from '../../../ledger/admin/admin.ts';
import type { ValidatedResource } from '../organizations/resources.ts';

export interface ActivitySnapshot {
  nowMs: number;
  sidecars: LiveSidecar[];
  /** An opaque value that changes with each charge, and when a Budget first rejects a request. */
  activity: string;
}

/** Periods start on a whole minute. Rereading spend every minute also detects manually edited counters. */
const getMinute = ({ nowMs }: ActivitySnapshot): number => Math.floor(nowMs / 60_000);
const listVersions = ({ sidecars }: ActivitySnapshot): string[] =>
  sidecars.map((sidecar) => sidecar.configVersion).sort();

export async function readActivitySnapshot(ledger: LedgerAdmin, organization: string): Promise<ActivitySnapshot> {
  const [nowMs, sidecars, activity] = await Promise.all([
    ledger.readTimeMs(),
    ledger.listLiveSidecars(organization),
    ledger.createReader(organization).readActivityToken(),
  ]);
  return { nowMs, sidecars, activity };
}

/** Returns the `resources` whose status, correct at `previous`, may be stale at `current`. */
export function filterStaleResources(
  resources: ValidatedResource[],
  previous: ActivitySnapshot | undefined,
  current: ActivitySnapshot | undefined,
): ValidatedResource[] {
  if (!previous || !current || !isDeepStrictEqual(listVersions(previous), listVersions(current))) return resources;
  if (previous.activity === current.activity && getMinute(previous) === getMinute(current)) return [];
  return resources.filter(({ stored }) => hasFlag(stored.kind, 'metered'));
}
