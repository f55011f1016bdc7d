/** A naive reference model of the ledger, in which every total is a sum over a list of requests. */

import type { Reservation } from '../../ledger/client/entries.ts';
import type { Limits } from '../../ledger/resolved-limits.ts';

export interface Request {
  reservation: Reservation;
  sidecar: number;
  /** The names of the counters that the request is charged to. */
  counters: string[];
  held: bigint;
  charged: bigint;
  observedCost: bigint;
  state: 'running' | 'reaped' | 'ended';
  clientDisconnected: boolean;
  isInHistory: boolean;
}

export const TOKENS_PER_HOUR = 1000;
const formatCache = new Map<string, Intl.DateTimeFormat>();

/** Identifies a period by local time, independently of `periods.ts`. */
export function formatPeriodName(period: string, timeZone: string, atMs: number) {
  const options = { timeZone, dateStyle: 'short', timeStyle: 'long' } as const;
  if (!formatCache.has(timeZone)) formatCache.set(timeZone, new Intl.DateTimeFormat('sv-SE', options));
  const [date, time] = formatCache.get(timeZone).format(atMs).split(' ');
  if (period === 'hour') return `hour ${Math.floor(atMs / 60_000) - Number(time.slice(3, 5))}`;
  return { day: date, month: date.slice(0, 7), total: 'total' }[period];
}

export class Model {
  readonly requests: Request[] = [];
  readonly locks = new Map<string, { owner: Request; isStored: boolean }>();
  tokensUsed = 0;

  getCaps(limits: Limits, atMs: number) {
    const caps = new Map<string, bigint | undefined>([['wallet', BigInt(limits.wallet.creditsNanoUsd)]]);
    for (const { name, period, timeZone, scope, action, amountNanoUsd } of limits.budgets) {
      const counter = `${name} ${formatPeriodName(period, timeZone, atMs)}`;
      caps.set(
        scope === 'Key' ? `${counter} ${limits.owner.caller}` : counter,
        action === 'Block' ? BigInt(amountNanoUsd) : undefined,
      );
      if (scope === 'Key') caps.set(counter, undefined);
    }
    return caps;
  }

  getTotals(counter: string) {
    const matching = this.requests.filter(({ counters }) => counters.includes(counter));
    const sumField = (field: 'held' | 'charged') => matching.reduce((total, request) => total + request[field], 0n);
    return { spentNanoUsd: sumField('charged'), heldNanoUsd: sumField('held') };
  }

  admit(reservation: Reservation, sidecar: number, limits: Limits, atMs: number, isReplyLost: boolean) {
    if (isReplyLost) return 'unavailable';
    const lock = this.locks.get(reservation.idempotencyLock?.key);
    if (lock && lock.owner.reservation.idempotencyLock.fingerprint !== reservation.idempotencyLock.fingerprint)
      return 'key-reused';
    if (lock) return lock.isStored ? 'replay' : 'in-progress';
    if (atMs >= reservation.limits.endsAtMs) return 'retry';
    const caps = this.getCaps(limits, atMs);
    const remaining = [...caps].flatMap(([counter, cap]) => {
      const { spentNanoUsd, heldNanoUsd } = this.getTotals(counter);
      return cap === undefined ? [] : [{ balance: cap - spentNanoUsd - reservation.holdNanoUsd, heldNanoUsd }];
    });
    if (remaining.some(({ balance }) => balance < 0n)) return 'no-funds';
    if (this.tokensUsed + reservation.reservedTokens > TOKENS_PER_HOUR) return 'rate-limited';
    if (remaining.some(({ balance, heldNanoUsd }) => balance < heldNanoUsd)) return 'contended';

    const initialState = {
      charged: 0n,
      observedCost: 0n,
      state: 'running',
      clientDisconnected: false,
      isInHistory: false,
    } as const;
    const request = {
      reservation,
      sidecar,
      counters: [...caps.keys()],
      held: reservation.holdNanoUsd,
      ...initialState,
    };
    this.requests.push(request);
    this.#acquireLock(request);
    this.consumeTokens(reservation.reservedTokens);
    return 'admitted';
  }

  estimate(request: Request, cost: bigint) {
    Object.assign(request, { charged: cost, clientDisconnected: true, isInHistory: true });
    this.resume(request);
  }

  /** `tokens` is undefined for a failure, which releases the idempotency lock. */
  settle(request: Request, cost: bigint, tokens?: number) {
    const succeeded = tokens !== undefined;
    Object.assign(request, { held: 0n, charged: cost, state: 'ended', isInHistory: succeeded });
    this.consumeTokens((tokens ?? 0) - request.reservation.reservedTokens);
    this.#releaseLock(request);
    if (succeeded) this.#acquireLock(request, true);
  }

  reap(request: Request) {
    const [charged] = [request.reservation.promptNanoUsd, request.observedCost, request.charged].sort((a, b) =>
      Number(b - a),
    );
    Object.assign(request, { held: 0n, charged, state: 'reaped', isInHistory: true });
    this.#releaseLock(request);
  }

  resume(request: Request) {
    const remainder = request.reservation.holdNanoUsd - request.charged;
    Object.assign(request, { held: remainder > 0n ? remainder : 0n, state: 'running' });
    this.#acquireLock(request);
  }

  consumeTokens(tokens: number) {
    this.tokensUsed = Math.max(0, this.tokensUsed + tokens);
  }

  #acquireLock(request: Request, isStored = false) {
    const key = request.reservation.idempotencyLock?.key;
    if (key && !this.locks.has(key)) this.locks.set(key, { owner: request, isStored });
  }

  #releaseLock(request: Request) {
    if (this.locks.get(request.reservation.idempotencyLock?.key)?.owner === request)
      this.locks.delete(request.reservation.idempotencyLock.key);
  }
}
