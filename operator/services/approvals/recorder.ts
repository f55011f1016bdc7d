import { Counter, type Registry } from 'prom-client';
import type { Phase } from '../../../crds/resources/approval-request.ts';
import type { EventRecorder, EventSubject } from '../../../kube/events.ts';

type Outcome = 'Requested' | 'Exempted' | Exclude<Phase, 'Pending'>;

/** The API server repeats admission when a write conflicts, for at most this long. */
const DEDUPLICATION_TTL_MS = 30_000;

/** Records each approval outcome as an Event, a log line and a metric. */
export class ApprovalRecorder {
  readonly #events: EventRecorder;
  readonly #outcomeCounter: Counter;
  readonly #recentExemptions = new Set<string>();

  constructor(events: EventRecorder, metrics: Registry) {
    this.#events = events;
    this.#outcomeCounter = new Counter({
      name: 'bursar_operator_approvals_total',
      help: 'Changes that were submitted for approval, decided, or allowed by an exemption.',
      labelNames: ['kind', 'outcome'],
      registers: [metrics],
    });
  }

  /** Records an exemption once, even if the same write is reviewed several times. */
  async recordExemption(subject: EventSubject & { metadata: { generation?: number } }, message: string): Promise<void> {
    const { namespace, uid, generation } = subject.metadata;
    const key = JSON.stringify([namespace, uid, generation, message]);
    if (this.#recentExemptions.has(key)) return;
    this.#recentExemptions.add(key);
    setTimeout(() => this.#recentExemptions.delete(key), DEDUPLICATION_TTL_MS).unref();
    await this.recordOutcome('Exempted', subject.kind, subject, message);
  }

  recordOutcome(outcome: Outcome, targetKind: string, subject: EventSubject, message: string): Promise<void> {
    this.#outcomeCounter.inc({ kind: targetKind, outcome: outcome.toLowerCase() });
    const type = outcome === 'Requested' || outcome === 'Applied' ? 'Normal' : 'Warning';
    return this.#events.record(subject, type, `Approval${outcome}`, message);
  }
}
