/** Tracks the spend admitted without a limit check during a Redis outage, until Redis has the charges. */

import type { Admission } from '../scripts/outcomes.ts';
import type { Reservation } from './entries.ts';

/** Bounds memory: requests are retained until Redis recovers, and the allowance limits cost, not request count. */
const MAX_REQUESTS = 10_000;

export const OUTAGE_ADMISSION: Admission = {
  outcome: 'admitted',
  requests: undefined,
  tokens: undefined,
  warnings: undefined,
  exceeded: undefined,
};

export class OutageAllowance {
  usedNanoUsd = 0n;
  /** By request id: the hold while the request runs, then its cost. */
  readonly #amounts = new Map<string, bigint>();

  /** Never admits a request with an idempotency key, because it may already have been charged. */
  tryReserve({ id, limits, holdNanoUsd, idempotencyLock }: Reservation): boolean {
    if (idempotencyLock || limits.outageAllowanceNanoUsd === 0n || this.#amounts.size >= MAX_REQUESTS) return false;
    if (this.usedNanoUsd + holdNanoUsd > limits.outageAllowanceNanoUsd) return false;
    this.#amounts.set(id, holdNanoUsd);
    this.usedNanoUsd += holdNanoUsd;
    return true;
  }

  recordCost(id: string, costNanoUsd: string): void {
    // Skips the lookup in the common case, because a lookup flattens and hashes the id string.
    const amount = this.#amounts.size === 0 ? undefined : this.#amounts.get(id);
    if (amount === undefined) return;
    this.#amounts.set(id, BigInt(costNanoUsd));
    this.usedNanoUsd += BigInt(costNanoUsd) - amount;
  }

  /** Call once Redis has the charge, which then counts against the regular limits. */
  remove(id: string): void {
    this.recordCost(id, '0');
    if (this.#amounts.size > 0) this.#amounts.delete(id);
  }
}
