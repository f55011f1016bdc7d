/** Reports a sidecar's status, and reconciles its holds in Redis with its open requests. */

import { formatRejectionMarker } from '../redis/keys.ts';
import type { Counter } from '../resolved-limits.ts';
import type { Entry } from './batch.ts';
import { type BatchWriter, noop } from './batch-writer.ts';
import { encodeRestore } from './entries.ts';
import type { OpenRequests } from './open-requests.ts';

export interface HeartbeatOptions {
  getConfigVersion(): string;
  /** Receives the config version that the operator last published, and its age. */
  onPublishedVersion(version: string, ageMs: number): void;
}

type HeartbeatReply = [holdIds: Buffer[], reapedIds: Buffer[], version: Buffer, publishedAtMs: number];

export class Heartbeat {
  readonly #writer: BatchWriter;
  readonly #openRequests: OpenRequests;
  readonly #options: HeartbeatOptions;
  readonly #rejections = new Map<string, string>();

  constructor(writer: BatchWriter, openRequests: OpenRequests, options: HeartbeatOptions) {
    this.#writer = writer;
    this.#openRequests = openRequests;
    this.#options = options;
  }

  send(): Promise<void> {
    return new Promise((resolve) => {
      this.#writer.enqueueAtMostOnce({
        encode: (encoder) => [
          'heartbeat',
          this.#options.getConfigVersion(),
          encoder.attach(this.#openRequests.serializeObservedUsage()),
          this.#takeRejections(),
        ],
        onReply: (values) => {
          if (values) this.#reconcile(values as HeartbeatReply);
          resolve();
        },
        onUnavailable: () => resolve(),
      });
    });
  }

  /** A rejected admit writes nothing, so the next heartbeat reports the rejection to the operator. */
  recordRejection({ budget, key, capNanoUsd }: Counter): void {
    if (budget) this.#rejections.set(budget.name, formatRejectionMarker(key, capNanoUsd));
  }

  #takeRejections(): string[] {
    const rejections = [...this.#rejections].flat();
    this.#rejections.clear();
    return rejections;
  }

  /** Results are handled in execution order, so any difference at this point comes from data that Redis lost. */
  #reconcile([holdIds, reapedIds, version, publishedAtMs]: HeartbeatReply): void {
    const { reservationsWithoutHold, orphanedHoldIds } = this.#openRequests.diffHolds(
      holdIds.map(String),
      reapedIds.map(String),
    );
    const enqueue = (encode: Entry['encode']): void =>
      this.#writer.enqueueAtMostOnce({ encode, onReply: noop, onUnavailable: noop });
    for (const reservation of reservationsWithoutHold)
      enqueue((encoder) =>
        this.#openRequests.isRunning(reservation) ? encodeRestore(reservation, encoder) : undefined,
      );
    for (const id of orphanedHoldIds) enqueue(() => ['chargeOrphan', id]);
    if (version.length > 0) this.#options.onPublishedVersion(String(version), this.#writer.now() - publishedAtMs);
  }
}
