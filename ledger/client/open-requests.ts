/** The requests of one sidecar that may have a hold in Redis. */

import { IndexedSet } from '../../core/indexed-set.ts';
import type { Reservation } from './entries.ts';

export class OpenRequests {
  /** The number of requests whose settle or release entry is unconfirmed. */
  closingCount = 0;
  readonly #reservations = new IndexedSet<Reservation>();

  add(reservation: Reservation): void {
    this.#reservations.add(reservation);
  }

  isRunning(reservation: Reservation): boolean {
    return this.#reservations.has(reservation) && !reservation.isClosing;
  }

  beginClosing(reservation: Reservation): void {
    this.add(reservation);
    if (!reservation.isClosing) this.closingCount++;
    reservation.isClosing = true;
  }

  remove(reservation: Reservation): void {
    this.#reservations.delete(reservation);
    if (reservation.isClosing) this.closingCount--;
    reservation.isClosing = false;
  }

  /** Returns a JSON object that maps each streaming request's id to its observed cost and output tokens. */
  serializeObservedUsage(): string {
    const members: string[] = [];
    for (const { id, getObservedUsage } of this.#reservations.toArray()) {
      const usage = getObservedUsage?.();
      if (usage) members.push(`"${id}":["${usage[0]}",${usage[1]}]`);
    }
    return `{${members.join()}}`;
  }

  /** Returns the open requests whose hold is missing or reaped, and the ids of holds that have no open request. */
  diffHolds(
    holdIds: string[],
    reapedIds: string[],
  ): { reservationsWithoutHold: Reservation[]; orphanedHoldIds: Set<string> } {
    const orphanedHoldIds = new Set(holdIds);
    const reaped = new Set(reapedIds);
    const reservationsWithoutHold = this.#reservations
      .toArray()
      .filter(({ id }) => !orphanedHoldIds.delete(id) || reaped.has(id));
    return { reservationsWithoutHold, orphanedHoldIds };
  }
}
