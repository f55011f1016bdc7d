/** The sidecar's ledger client: admits and settles requests, renews its lease, and reaps expired leases. */

import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { type RedisSettings, waitForFirstConnection } from '../redis/connection.ts';
import { RedisConnectionManager } from '../redis/connection-manager.ts';
import { LedgerReader } from '../reports/reader.ts';
import { type Admission, decodeAdmission } from '../scripts/outcomes.ts';
import { runScript } from '../scripts/run-script.ts';
import type { Entry } from './batch.ts';
import { BatchWriter, type BatchWriterEvents, noop } from './batch-writer.ts';
import type { Charge, Reservation, Settlement } from './entries.ts';
import { encodeAdmit, encodeEstimate, encodeRelease, encodeSettle } from './entries.ts';
import { Heartbeat, type HeartbeatOptions } from './heartbeat.ts';
import { LEASE_TIMING, type LeaseTiming } from './lease.ts';
import { OpenRequests } from './open-requests.ts';
import { OUTAGE_ADMISSION, OutageAllowance } from './outage-allowance.ts';

export interface LedgerOptions extends BatchWriterEvents, HeartbeatOptions {
  organization: string;
  redis: RedisSettings;
  timing?: LeaseTiming | undefined;
  /** The organization's storage limit for idempotent responses. Defaults to the Redis URL's `answerStorageMiB`. */
  maxResponseBytes?: number | undefined;
}

const FAILED_CHARGE_RETRY_MS = 1000;
const UNAVAILABLE: Admission = { outcome: 'unavailable' };
const REDIS_FULL_ERROR = new Error('Redis is out of memory, so requests are rejected; raise its maxmemory');

export class Ledger {
  readonly #options: LedgerOptions;
  readonly #timing: LeaseTiming;
  readonly #writer: BatchWriter;
  readonly #openRequests = new OpenRequests();
  readonly #allowance = new OutageAllowance();
  readonly #heartbeat: Heartbeat;
  readonly #heartbeatTimer: NodeJS.Timeout;
  readonly #connection: RedisConnectionManager;
  #isStarted = false;
  /** Disables the outage allowance during shutdown, when a deferred charge might never be written. */
  #isStopping = false;

  constructor(options: LedgerOptions) {
    this.#options = options;
    this.#timing = options.timing ?? LEASE_TIMING;
    // A new connection may reach a Redis that has lost writes, which an immediate heartbeat detects and resends.
    const onReady = (): unknown => this.#isStarted && this.sendHeartbeat();
    this.#connection = new RedisConnectionManager(options.redis, onReady, options.onError);
    this.#writer = new BatchWriter({
      ...options,
      sidecarId: randomUUID(),
      getMaxResponseBytes: () => options.maxResponseBytes ?? this.#connection.maxResponseBytes,
      send: (parameters) => runScript(this.#connection.redis, 'batch', options.organization, parameters),
    });
    this.#heartbeat = new Heartbeat(this.#writer, this.#openRequests, options);
    this.#heartbeatTimer = setInterval(() => this.sendHeartbeat(), this.#timing.heartbeatMs);
  }

  get isAvailable(): boolean {
    return this.#writer.isAvailable && !this.#connection.configurationError;
  }

  get pendingChargeCount(): number {
    return this.#openRequests.closingCount;
  }

  get outageSpendNanoUsd(): bigint {
    return this.#allowance.usedNanoUsd;
  }

  get reader(): LedgerReader {
    return new LedgerReader(this.#connection.redis, this.#options.organization);
  }

  /** Like `Date.now()`, but by Redis' clock, which determines period boundaries. */
  now(): number {
    return this.#writer.now();
  }

  /** Waits for the first connection attempt. Resolves even if Redis is unavailable; rejects if Redis can evict keys. */
  async start(): Promise<void> {
    await waitForFirstConnection(this.#connection.redis);
    await this.#connection.checkConfiguration();
    if (this.#connection.configurationError) throw this.#connection.configurationError;
    await this.sendHeartbeat();
    this.#isStarted = true;
  }

  /** Switches to another server or other credentials. An unconfirmed batch is resent, so no charge is lost. */
  reconnect(settings: RedisSettings): Promise<void> {
    return this.#connection.reconnect(settings);
  }

  /** Treats Redis as unavailable while it is older than checkpoint `number`. */
  requireCheckpoint(number: number): void {
    this.#writer.requireCheckpoint(number);
  }

  /** With `isLookupOnly`, only checks for an earlier use of the idempotency key. */
  admit(reservation: Reservation, isLookupOnly = false): Promise<Admission> {
    if (this.#connection.configurationError) return Promise.resolve(UNAVAILABLE);
    return new Promise((resolve) => {
      this.#writer.enqueueAtMostOnce({
        encode: (encoder) => encodeAdmit(reservation, isLookupOnly, encoder),
        onReply: (values) => {
          const admission = values ? decodeAdmission(values, reservation.limits) : UNAVAILABLE;
          if (admission.outcome === 'admitted') this.#openRequests.add(reservation);
          if (admission.outcome === 'no-funds') this.#heartbeat.recordRejection(admission.counter);
          if (admission.outcome === 'redis-full') this.#options.onError(REDIS_FULL_ERROR);
          resolve(admission);
        },
        onUnavailable: (wasSent) => {
          // Whether or not the admit ran, a heartbeat or the settle reconciles the hold.
          const isAllowed = !this.#isStopping && this.#allowance.tryReserve(reservation);
          if (isAllowed) this.#openRequests.add(reservation);
          else if (wasSent && !isLookupOnly) this.release(reservation);
          resolve(isAllowed ? OUTAGE_ADMISSION : UNAVAILABLE);
        },
      });
    });
  }

  /** Charges the usage observed so far, and keeps the remainder of the hold. */
  chargeEstimate(reservation: Reservation, charge: Charge): void {
    this.#writer.enqueueDurable({
      encode: (encoder) => encodeEstimate(reservation, charge, encoder),
      onReply: noop,
      onUnavailable: noop,
    });
  }

  /** Resolves when the charge is written. If Redis is unavailable, resolves immediately and writes the charge later. */
  settle(reservation: Reservation, settlement: Settlement): Promise<void> {
    this.#allowance.recordCost(reservation.id, settlement.record.cost);
    return new Promise((resolve) =>
      this.#enqueueFinalEntry(reservation, (encoder) => encodeSettle(reservation, settlement, encoder), resolve),
    );
  }

  /** Undoes the admit of a request that was never dispatched. */
  release(reservation: Reservation): void {
    this.#allowance.recordCost(reservation.id, '0');
    this.#enqueueFinalEntry(reservation, (encoder) => encodeRelease(reservation, encoder), noop);
  }

  /** Ends a request that an internal error left unsettled. The next heartbeat charges an estimate and unlocks it. */
  abandon(reservation: Reservation): void {
    if (this.#openRequests.isRunning(reservation)) this.#openRequests.remove(reservation);
  }

  sendHeartbeat(): Promise<void> {
    const { heartbeatMs, leaseMs, minUptimeMs } = this.#timing;
    if (this.#writer.getUptimeMs(2 * heartbeatMs) >= minUptimeMs) {
      const { organization, onError } = this.#options;
      runScript(this.#connection.redis, 'reap', organization, [this.now() - leaseMs]).catch(onError);
    }
    if (this.#connection.configurationError) void this.#connection.checkConfiguration();
    return this.#heartbeat.send();
  }

  /** Waits up to `timeoutMs` for pending charges to be written, disconnects, and returns the number left unwritten. */
  async close(timeoutMs: number): Promise<number> {
    this.#isStopping = true;
    const deadlineMs = Date.now() + timeoutMs;
    while (this.pendingChargeCount > 0 && Date.now() < deadlineMs) await sleep(10);
    clearInterval(this.#heartbeatTimer);
    this.#isStarted = false;
    await new Promise((resolve) =>
      this.#writer.enqueueAtMostOnce({ encode: () => ['releaseLease'], onReply: resolve, onUnavailable: resolve }),
    );
    this.#writer.close();
    this.#connection.close();
    return this.pendingChargeCount;
  }

  #enqueueFinalEntry(reservation: Reservation, encode: Entry['encode'], onDone: () => void): void {
    this.#openRequests.beginClosing(reservation);
    const entry: Entry = {
      encode,
      onReply: (values) => {
        if (values) {
          this.#openRequests.remove(reservation);
          this.#allowance.remove(reservation.id);
        } else {
          setTimeout(() => this.#writer.enqueueDurable(entry), FAILED_CHARGE_RETRY_MS).unref();
        }
        onDone();
      },
      onUnavailable: onDone,
    };
    this.#writer.enqueueDurable(entry);
  }
}
