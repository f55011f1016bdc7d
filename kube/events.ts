import type { Logger } from 'pino';
import type { KubeClient } from './client.ts';

export interface EventSubject {
  apiVersion: string;
  kind: string;
  metadata: { name: string; namespace?: string | undefined; uid?: string | undefined };
}

/** Records and logs Kubernetes Events. */
export class EventRecorder {
  readonly #kube: KubeClient;
  readonly #log: Logger;

  constructor(kube: KubeClient, log: Logger) {
    this.#kube = kube;
    this.#log = log;
  }

  /** Never rejects: a failure to write the Event must not fail the operation that it reports. */
  async record(subject: EventSubject, type: 'Normal' | 'Warning', reason: string, message: string): Promise<void> {
    const { apiVersion, kind } = subject;
    const { name, namespace, uid } = subject.metadata;
    this.#log[type === 'Normal' ? 'info' : 'warn']({ kind, namespace, name, reason }, message);
    const now = new Date().toISOString();
    try {
      // Events about cluster-scoped objects go in the default namespace.
      await this.#kube.create(`/api/v1/namespaces/${namespace ?? 'default'}/events`, {
        metadata: { generateName: `${kind.toLowerCase()}-` },
        involvedObject: { apiVersion, kind, name, namespace, uid },
        source: { component: 'bursar-operator' },
        firstTimestamp: now,
        lastTimestamp: now,
        count: 1,
        type,
        reason,
        message,
      });
    } catch (error) {
      this.#log.warn({ reason, error: String(error) }, 'cannot record an Event');
    }
  }
}
