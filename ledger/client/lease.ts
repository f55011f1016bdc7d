/** Every batch renews the lease. The defaults release a dead sidecar's idempotency locks within 20 seconds. */
export interface LeaseTiming {
  heartbeatMs: number;
  leaseMs: number;
  /**
   * The continuous Redis connectivity that a sidecar or operator needs before it reaps. An outage expires every lease
   * at once, and this delay lets live sidecars detect the dead connection, reconnect and renew.
   */
  minUptimeMs: number;
}

export const LEASE_TIMING: LeaseTiming = { heartbeatMs: 2000, leaseMs: 15_000, minUptimeMs: 7000 };
