/** Turns the attempts of one admitted request into its charge and its record, and writes both to the ledger. */

import type { Reservation, Settlement } from '../../ledger/client/entries.ts';
import type { Ledger } from '../../ledger/client/ledger.ts';
import type { AttemptRecord } from '../../ledger/records.ts';
import type { UsageMeter } from '../protocols/meter.ts';
import type { RouteCandidate, RoutingInput } from '../routing/plan.ts';
import { type Charge, computeCharge, createZeroCharge } from './charge.ts';

export interface MeteredAttempt {
  readonly candidate: RouteCandidate;
  readonly meter: UsageMeter;
  readonly startedAtMs: number;
  /** The provider's HTTP status, or 0 if it sent none. */
  readonly status: number;
}

/** The HTTP status and error code in a request's record. */
export interface RecordedOutcome {
  status: number;
  code?: string;
}

export class RequestBilling {
  readonly #input: RoutingInput;
  readonly #reservation: Reservation;
  readonly #admittedAtMs: number;
  readonly #ledger: Ledger;
  readonly #attemptRecords: AttemptRecord[] = [];
  #lastBillableFailure: MeteredAttempt | undefined;

  constructor(input: RoutingInput, reservation: Reservation, admittedAtMs: number, ledger: Ledger) {
    this.#input = input;
    this.#reservation = reservation;
    this.#admittedAtMs = admittedAtMs;
    this.#ledger = ledger;
  }

  get hasIdempotencyKey(): boolean {
    return this.#reservation.idempotencyLock !== undefined;
  }

  /** Lets each heartbeat report the stream's cost so far, which is charged if the sidecar crashes. */
  trackStream(attempt: MeteredAttempt): void {
    this.#reservation.getObservedUsage = () => {
      const { costNanoUsd, usage } = this.computeCharge(attempt);
      return [costNanoUsd, usage.output];
    };
  }

  /** `outcome` is `ok` or an error code. */
  recordAttempt(attempt: MeteredAttempt, outcome: string, isBillableFailure: boolean): void {
    const { provider, model } = attempt.candidate.endpoint;
    const duration_ms = Math.round(performance.now() - attempt.startedAtMs);
    this.#attemptRecords.push({ provider: provider.name, model, status: attempt.status || null, outcome, duration_ms });
    if (isBillableFailure) this.#lastBillableFailure = attempt;
  }

  computeCharge({ candidate, meter }: MeteredAttempt): Charge {
    return computeCharge(this.#input.request, candidate, meter, this.#admittedAtMs);
  }

  /** A failed request is charged for the last attempt that its provider has probably billed. */
  computeFailureCharge(lastAttempt: MeteredAttempt): Charge {
    const billedAttempt = this.#lastBillableFailure;
    return billedAttempt ? this.computeCharge(billedAttempt) : createZeroCharge(lastAttempt.candidate);
  }

  /** Charges the usage observed so far, and keeps the rest of the hold until `settle` corrects the charge. */
  chargeEstimate(attempt: MeteredAttempt, outcome: RecordedOutcome): void {
    const charge = { ...this.computeCharge(attempt), isEstimated: true };
    const { usageRowJson, record, storedState } = this.#buildSettlement(attempt, charge, outcome, undefined);
    // The estimate is serialized later, by when further attempts may have been recorded.
    const attempts = [...this.#attemptRecords];
    this.#ledger.chargeEstimate(this.#reservation, { usageRowJson, record: { ...record, attempts }, storedState });
  }

  /** Replaces the hold with `charge`, and stores `storedResponse` under the request's idempotency key. */
  settle(
    lastAttempt: MeteredAttempt,
    charge: Charge,
    outcome: RecordedOutcome,
    storedResponse?: Buffer | string,
  ): Promise<unknown> {
    return this.#ledger.settle(this.#reservation, this.#buildSettlement(lastAttempt, charge, outcome, storedResponse));
  }

  /** Undoes the admission of a request for which no attempt was made. */
  releaseReservation(): void {
    this.#ledger.release(this.#reservation);
  }

  #buildSettlement(
    lastAttempt: MeteredAttempt,
    { candidate: { endpoint }, usage, costNanoUsd, isEstimated, isBilled }: Charge,
    { status, code }: RecordedOutcome,
    storedResponse: Buffer | string | undefined,
  ): Settlement {
    const { caller, request } = this.#input;
    // A truncated or abandoned stream has also sent the client the ids of its provider-side state.
    const { storedIds } = lastAttempt.meter;
    return {
      usageRowJson: caller.serializeUsageRow(endpoint),
      record: {
        row: [caller.name, caller.workload, endpoint.provider.name, endpoint.model],
        model: request.model,
        status,
        code,
        cost: String(costNanoUsd),
        estimated: isEstimated,
        usage: [usage.input, usage.cacheRead, usage.cacheWrite, usage.output],
        attempts: this.#attemptRecords,
      },
      billed: isBilled,
      response: storedResponse,
      storedState: storedIds && { endpoint: lastAttempt.candidate.endpoint.id, ids: [...storedIds] },
    };
  }
}
