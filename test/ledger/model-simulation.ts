/** Applies the same steps to two real ledgers and to the model, and compares them after each step. */

import { setImmediate } from 'node:timers/promises';
import type { Redis } from 'ioredis';
import { expect } from 'vitest';
import {
  type Checkpoint,
  isBehindCheckpoint,
  NO_CHECKPOINT,
  restoreCheckpoint,
  takeCheckpoint,
} from '../../ledger/admin/checkpoint.ts';
import { getKeyPrefix } from '../../ledger/redis/keys.ts';
import { type Limits, resolveLimits } from '../../ledger/resolved-limits.ts';
import { runScript } from '../../ledger/scripts/run-script.ts';
import {
  buildBudget,
  buildLimits,
  buildRateLimit,
  buildReservation,
  buildSettlement,
  generateOrganizationName,
  MANUAL_TIMING,
  NAMESPACE_UID,
  startLedger,
  withIdempotencyKey,
} from '../harness/ledger.ts';
import { Model, type Request, TOKENS_PER_HOUR } from './model.ts';

export type Fault = 'none' | 'lose-reply' | 'lose-request' | 'repeat';

/** The fault to inject into the next script call, and lost calls to deliver later. Read by the `runScript` mock. */
export const network = { fault: 'none' as Fault, delayed: [] as (() => Promise<unknown>)[] };

export const IDEMPOTENCY_KEYS = ['k1', 'k2'];

const DUMP_KEYS_SCRIPT = `local out = {}
  for _, key in ipairs(redis.call('KEYS', ARGV[1] .. '*')) do
    if not key:find(':clock$') then out[#out + 1] = { key, redis.call('DUMP', key) }; if ARGV[2] then redis.call('DEL', key) end end
  end
  return out`;

export class ModelSimulation {
  readonly model = new Model();
  readonly organization = generateOrganizationName();
  readonly prefix = getKeyPrefix(this.organization);
  readonly redis: Redis;
  readonly unit: bigint;
  ledgers: Awaited<ReturnType<typeof startLedger>>[] = [];
  nowMs: number;
  limits: Limits;
  /** The keys that a simulated failover reverts to. */
  replica: [Buffer, Buffer][] | undefined;
  checkpoint: Checkpoint | undefined;
  /** The observed cost that each open stream reports in the next heartbeat. */
  readonly #reportedCosts = new Map<Request, bigint>();
  #hasLostData = false;
  #hasReaped = false;

  constructor(redis: Redis, startMs: number, unit: bigint) {
    this.redis = redis;
    this.nowMs = startMs;
    this.unit = unit;
  }

  async start(url: string, config) {
    await this.advanceClock(0);
    this.editLimits(config);
    this.ledgers = await Promise.all([0, 1].map(() => startLedger(url, this.organization, { timing: MANUAL_TIMING })));
  }

  editLimits({ credits, amount, ...budget }) {
    this.limits = buildLimits(BigInt(credits) * this.unit, {
      budgets: [buildBudget('b', BigInt(amount) * this.unit, budget)],
      rateLimits: [buildRateLimit('r', { tokens: { limit: TOKENS_PER_HOUR, per: 'hour' } })],
    });
  }

  /** Advances the clock. One step is 3.6 s, which refills exactly one token. */
  async advanceClock(steps: number) {
    this.nowMs += steps * 3600;
    this.model.consumeTokens(-steps);
    await this.redis.set(`${this.prefix}clock`, this.nowMs);
    // A sidecar learns Redis' time from replies, so each sends a batch that has no effect.
    for (const ledger of this.ledgers) await this.#drain(ledger);
  }

  async admit({ sidecar, caller, hold, tokens, key, fingerprint, fault, delaySteps }) {
    const limits: Limits = { ...this.limits, owner: { caller, pod: 'pod' } };
    const overrides = { reservedTokens: tokens, ...(key && withIdempotencyKey(key, fingerprint)) };
    const reservation = buildReservation(limits, BigInt(hold) * this.unit, overrides, this.nowMs);
    if (delaySteps) await this.advanceClock(delaySteps);
    network.fault = fault;
    const admission = await this.ledgers[sidecar].admit(reservation);
    const isLost = fault === 'lose-reply' || fault === 'lose-request';
    expect(admission.outcome).toBe(this.model.admit(reservation, sidecar, limits, this.nowMs, isLost));
    if (admission.outcome === 'replay')
      expect(String(admission.response)).toBe(this.model.locks.get(key).owner.reservation.id);
    await this.#drain(this.ledgers[sidecar]);
  }

  async endRequest({ requestIndex, action, cost, tokens, fault }) {
    const openRequests = this.model.requests.filter(({ state }) => state !== 'ended');
    const request = openRequests[requestIndex % openRequests.length];
    if (!request) return;
    const { reservation } = request;
    const ledger = this.ledgers[request.sidecar];
    // A sidecar's estimate is never below the prompt's cost.
    const costNanoUsd = BigInt(cost) * this.unit + (action === 'disconnect' ? reservation.promptNanoUsd : 0n);
    if (action === 'stream') {
      reservation.getObservedUsage = () => [costNanoUsd, tokens];
      this.#reportedCosts.set(request, costNanoUsd);
      return;
    }
    if (request.clientDisconnected && (action === 'disconnect' || action === 'release')) return;
    network.fault = fault;
    if (action === 'disconnect') ledger.chargeEstimate(reservation, buildSettlement(costNanoUsd));
    if (action === 'release') ledger.release(reservation);
    if (action === 'fail') await ledger.settle(reservation, buildSettlement(0n, { billed: false }));
    if (action === 'succeed')
      await ledger.settle(reservation, buildSettlement(costNanoUsd, { response: reservation.id }, tokens));
    if (action === 'disconnect') this.model.estimate(request, costNanoUsd);
    else if (action === 'succeed') this.model.settle(request, costNanoUsd, 10 + tokens);
    else this.model.settle(request, 0n);
    await this.#drain(ledger);
  }

  async sendHeartbeat({ sidecar, fault = 'none' }) {
    const ledger = this.ledgers[sidecar];
    // A heartbeat with a fault may or may not have been applied, so a second one follows.
    network.fault = fault as Fault;
    for (let count = fault === 'none' ? 1 : 0; count < 2; count++) {
      await ledger.sendHeartbeat();
      await this.#drain(ledger);
    }
    for (const request of this.#listOpenRequests(sidecar)) {
      request.observedCost = this.#reportedCosts.get(request) ?? 0n;
      if (request.state === 'reaped') this.model.resume(request);
    }
  }

  async expireLease({ sidecar }) {
    const [expired, peer] = [this.ledgers[sidecar], this.ledgers[1 - sidecar]];
    this.ledgers = [peer];
    await this.advanceClock(5);
    for (const _ of ['once', 'again']) await runScript(this.redis, 'reap', this.organization, [this.nowMs - 15_000]);
    this.ledgers.splice(sidecar, 0, expired);
    for (const request of this.#listOpenRequests(sidecar)) this.model.reap(request);
    await this.#drain(expired);
    this.#hasReaped ||= this.#listOpenRequests(sidecar).length > 0;
  }

  async deliverDelayed() {
    for (const send of network.delayed.splice(0)) await send();
  }

  async replicate() {
    this.replica = (await this.redis.callBuffer('EVAL', DUMP_KEYS_SCRIPT, 0, this.prefix)) as [Buffer, Buffer][];
  }

  async takeCheckpoint() {
    const checkpoint = await takeCheckpoint(this.redis, this.organization, this.checkpoint ?? NO_CHECKPOINT);
    if (typeof checkpoint !== 'string') this.checkpoint = checkpoint;
  }

  /** Reverts Redis to the replica or empties it, and lets the operator and the sidecars recover. */
  async loseData({ isTotalLoss }) {
    // No sidecar can resend a reaper's estimates, and the model does not track which of them survive.
    if (this.#hasReaped) return;
    await this.redis.eval(DUMP_KEYS_SCRIPT, 0, this.prefix, 'delete');
    for (const [key, dump] of isTotalLoss ? [] : (this.replica ?? [])) await this.redis.restore(key, 0, dump);
    this.replica = undefined;
    for (const ledger of this.ledgers) void ledger.sendHeartbeat();
    const isRedisBehind = await isBehindCheckpoint(this.redis, this.organization, this.checkpoint?.number ?? 0);
    if (isRedisBehind) await restoreCheckpoint(this.redis, this.organization, this.checkpoint);
    // Like the operator, poll until both sidecars are unblocked.
    const pollTimer = setInterval(() => void isBehindCheckpoint(this.redis, this.organization, 0), 5);
    await this.#sendHeartbeats().finally(() => clearInterval(pollTimer));
    await this.advanceClock(1);

    // Only spend and holds are fully restored, so the model copies bucket and lock state from Redis.
    this.#hasLostData = true;
    this.model.tokensUsed = await this.#readTokensUsed();
    await this.#sendHeartbeats();
    for (const key of IDEMPOTENCY_KEYS) {
      const [state, , id] = (await this.#readLock(key))?.split(/\s/) ?? [];
      const owner = this.model.requests.find(({ reservation }) => reservation.id === id);
      if (state === 'running') expect(owner?.state, `the lock on ${key} has no running owner`).toBe('running');
      if (owner) this.model.locks.set(key, { owner, isStored: state === 'stored' });
      else this.model.locks.delete(key);
    }
  }

  async compareState() {
    const { model } = this;
    const { reader } = this.ledgers[0];
    const counters = new Map(
      model.requests.flatMap((request) =>
        request.counters.map((name, index) => [name, request.reservation.limits.counters[index]]),
      ),
    );
    for (const [name, counter] of counters) {
      // A checkpoint may omit periods that ended over two hours ago.
      if (this.#hasLostData && counter.expiresAtMs - 35 * 86_400_000 <= this.nowMs - 7_200_000) continue;
      expect(await reader.readCounter(counter), name).toEqual(model.getTotals(name));
    }
    expect(await reader.readWallet()).toEqual(model.getTotals('wallet'));
    expect(await this.#readTokensUsed(), 'tokens').toBe(model.tokensUsed);
    for (const key of IDEMPOTENCY_KEYS) {
      const { owner, isStored } = model.locks.get(key) ?? {};
      const expectedLine =
        owner &&
        `${isStored ? 'stored' : 'running'} ${owner.reservation.idempotencyLock.fingerprint} ${owner.reservation.id}`;
      expect((await this.#readLock(key))?.split('\n')[0], key).toBe(expectedLine);
    }
    expect(this.ledgers.flatMap(({ errors }) => errors)).toEqual([]);
  }

  async compareHistory() {
    if (this.#hasLostData) return;
    const totals = { cost: 0n, requests: 0n };
    for (const key of await this.redis.keys(`${this.prefix}usage:*`)) {
      for (const [field, amount] of Object.entries(await this.redis.hgetall(key))) {
        if (field.split(' ')[0] in totals) totals[field.split(' ')[0]] += BigInt(amount);
      }
    }
    const requestCount = BigInt(this.model.requests.filter(({ isInHistory }) => isInHistory).length);
    expect(totals).toEqual({ cost: this.model.getTotals('wallet').spentNanoUsd, requests: requestCount });
  }

  #readLock(key: string) {
    return this.redis.get(`${this.prefix}${NAMESPACE_UID}:answer:${key}`);
  }

  async #readTokensUsed() {
    const [{ used }] = await this.ledgers[0].reader.readBucketLevels(resolveLimits(this.limits, this.nowMs), 'key/a');
    return used;
  }

  async #sendHeartbeats() {
    for (const sidecar of [0, 1]) await this.sendHeartbeat({ sidecar });
  }

  #listOpenRequests(sidecar: number) {
    return this.model.requests.filter((request) => request.sidecar === sidecar && request.state !== 'ended');
  }

  /** Waits until Redis has applied every entry that `ledger` has queued. */
  async #drain(ledger) {
    const probe = buildReservation(buildLimits(0n), 0n, {}, this.nowMs);
    while ((await ledger.admit(probe, true)).outcome === 'unavailable') await setImmediate();
  }
}
