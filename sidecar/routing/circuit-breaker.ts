/** The circuit state and rate-limit cooldown of each model of one provider, as observed by this sidecar. */

const FAILURE_THRESHOLD = 5;
const PROBE_INTERVAL_MS = 10_000;
const DEFAULT_COOLDOWN_MS = 1000;
/** Clients choose the model names that match a Provider's patterns, so their number is unbounded. */
const MAX_TRACKED_MODELS = 1000;

/** The effect of an attempt on its endpoint's circuit. */
export type CircuitResult = 'success' | 'failure' | 'rate-limited' | 'inconclusive';

interface CircuitState {
  consecutiveFailures: number;
  nextProbeAtMs: number;
  cooldownEndsAtMs: number;
}

export class CircuitBreaker {
  /** Healthy models have no entry. */
  readonly #stateByModel = new Map<string, CircuitState>();
  readonly #now: () => number;

  constructor(now: () => number) {
    this.#now = now;
  }

  isOpen(model: string): boolean {
    return (this.#stateByModel.get(model)?.consecutiveFailures ?? 0) >= FAILURE_THRESHOLD;
  }

  /** The time until the circuit allows a request, or 0 if it allows one now. */
  getWaitMs(model: string): number {
    return this.isOpen(model) ? Math.max(0, this.#getOrCreateState(model).nextProbeAtMs - this.#now()) : 0;
  }

  /** Whether the `Retry-After` of the provider's last 429 has not yet elapsed. */
  isCoolingDown(model: string): boolean {
    const state = this.#stateByModel.get(model);
    return state !== undefined && state.cooldownEndsAtMs > this.#now();
  }

  /** Returns whether a request may be sent now. An open circuit allows one probe per `PROBE_INTERVAL_MS`. */
  tryAcquire(model: string): boolean {
    if (!this.isOpen(model)) return true;
    if (this.getWaitMs(model) > 0) return false;
    this.#getOrCreateState(model).nextProbeAtMs = this.#now() + PROBE_INTERVAL_MS;
    return true;
  }

  /** Returns whether this result opened the circuit. */
  recordResult(model: string, result: CircuitResult, retryAfterMs: number = DEFAULT_COOLDOWN_MS): boolean {
    switch (result) {
      case 'success':
        if (this.isCoolingDown(model)) this.#getOrCreateState(model).consecutiveFailures = 0;
        else this.#stateByModel.delete(model);
        return false;
      case 'failure': {
        const state = this.#getOrCreateState(model);
        state.nextProbeAtMs = this.#now() + PROBE_INTERVAL_MS;
        return ++state.consecutiveFailures === FAILURE_THRESHOLD;
      }
      case 'rate-limited':
        this.#getOrCreateState(model).cooldownEndsAtMs = this.#now() + retryAfterMs;
        return false;
      case 'inconclusive':
        return false;
    }
  }

  #getOrCreateState(model: string): CircuitState {
    const states = this.#stateByModel;
    if (states.size >= MAX_TRACKED_MODELS && !states.has(model)) states.delete(states.keys().next().value as string);
    return states.getOrInsert(model, { consecutiveFailures: 0, nextProbeAtMs: 0, cooldownEndsAtMs: 0 });
  }
}
