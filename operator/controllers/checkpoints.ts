/** Checkpoints each organization's spend to Kubernetes, and restores it when Redis has lost data. */

import { Counter } from 'prom-client';
import { isBehindCheckpoint, restoreCheckpoint, takeCheckpoint } from '../../ledger/admin/checkpoint.ts';
import type { Dependencies } from '../dependencies.ts';
import type { Organization } from '../services/organizations/organizations.ts';

/** After a data loss, sidecars reject requests until the next comparison detects it. */
const COMPARE_INTERVAL_MS = 1000;
/** Each checkpoint is an etcd write. A sidecar retains its charges for this long at up to about 800 requests/s. */
const WRITE_INTERVAL_MS = 5000;

export function reconcileCheckpoints(
  dependencies: Dependencies<'checkpoints' | 'events' | 'ledger' | 'metrics' | 'organizations'>,
): void {
  const { checkpoints, events, ledger, metrics, organizations } = dependencies;
  const registers = [metrics];
  const writeCounter = new Counter({
    name: 'bursar_operator_checkpoints_total',
    help: 'Checkpoints written.',
    registers,
  });
  const restoreCounter = new Counter({
    name: 'bursar_operator_checkpoint_restores_total',
    help: "Restores of an organization's spend from a checkpoint after data loss in Redis.",
    registers,
  });
  const lastTakenAtMs = new Map<string, number>();

  const restoreSpend = async ({ name, uid, resources }: Organization): Promise<void> => {
    const checkpoint = await checkpoints.read(name);
    if (!(await restoreCheckpoint(ledger.redis, name, checkpoint))) return;
    restoreCounter.inc();
    const wallet = resources.find(({ stored }) => stored.kind === 'Wallet')?.stored;
    const subject = wallet ?? { apiVersion: 'v1', kind: 'Namespace', metadata: { name, uid } };
    const message = `Redis lost data. Spend was restored from the checkpoint of ${checkpoint.takenAt}, and running sidecars resend their later charges`;
    await events.record(subject, 'Warning', 'SpendRestored', message);
  };

  organizations.runForEachOnLeader('checkpoints', COMPARE_INTERVAL_MS, async (organization) => {
    const { name } = organization;
    const latest = checkpoints.getLatestRevision(name);
    if (await isBehindCheckpoint(ledger.redis, name, latest.number)) return restoreSpend(organization);
    if (performance.now() - (lastTakenAtMs.get(name) ?? -WRITE_INTERVAL_MS) < WRITE_INTERVAL_MS) return;
    lastTakenAtMs.set(name, performance.now());
    const checkpoint = await takeCheckpoint(ledger.redis, name, latest);
    if (typeof checkpoint === 'string') return;
    await checkpoints.write(name, checkpoint, latest);
    writeCounter.inc();
  });
}
