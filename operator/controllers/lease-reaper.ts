import { Counter, Gauge } from 'prom-client';
import type { Dependencies } from '../dependencies.ts';

/** Must be shorter than `LEASE_TIMING.minUptimeMs`: a longer gap between `ledger.reap` calls prevents reaping. */
const INTERVAL_MS = 2000;

/**
 * Reaps the expired leases of sidecars that have no live peer to do so. Also publishes each config version to Redis, so
 * that a sidecar that is disconnected from the operator can detect that its config is stale.
 */
export function startLeaseReaper(dependencies: Dependencies<'ledger' | 'log' | 'metrics' | 'organizations'>): void {
  const { ledger, log, metrics, organizations } = dependencies;
  const registers = [metrics];
  const reapedRequestCounter = new Counter({
    name: 'bursar_operator_reaped_requests_total',
    help: 'Open requests of sidecars with expired leases that the operator charged at estimated cost.',
    registers,
  });
  const upGauge: Gauge = new Gauge({
    name: 'bursar_operator_ledger_up',
    help: '1 while this replica is connected to Redis.',
    registers,
    collect: () => upGauge.set(Number(ledger.redis.status === 'ready')),
  });

  organizations.runForEachOnLeader('lease reaper', INTERVAL_MS, async ({ name, version }) => {
    const [reapedCount] = await Promise.all([ledger.reap(name), ledger.publishConfigVersion(name, version)]);
    if (reapedCount === 0) return;
    reapedRequestCounter.inc(reapedCount);
    log.warn(
      { organization: name, requests: reapedCount },
      'reaped an expired lease; charged its open requests as estimates',
    );
  });
}
