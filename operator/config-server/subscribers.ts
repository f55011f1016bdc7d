import type { ServerResponse } from 'node:http';
import { Counter, Gauge } from 'prom-client';
import { FEED_HEARTBEAT_MS } from '../../config/feed-protocol.ts';
import type { KubeObject } from '../../kube/objects.ts';
import type { Dependencies } from '../dependencies.ts';
import type { Organization, Organizations } from '../services/organizations/organizations.ts';
import { buildPodUpdate } from '../services/pods/pod-identity.ts';
import type { Store } from '../services/store.ts';
import type { AuthenticatedPod } from './authenticate.ts';

/** A replica whose cache has been stale for this long disconnects its sidecars, so that they try another replica. */
export const MAX_STALE_MS = 30_000;

interface Subscriber extends Omit<AuthenticatedPod, 'pod'> {
  response: ServerResponse;
  namespaceUid: string;
  checkpoint: number;
  podUid: string;
  /** The pod-specific JSON fields that end each NDJSON line. */
  lineSuffix: string;
  lastSent?: { version: string; lineSuffix: string };
}

/** The sidecars connected to this replica. A sidecar is sent an NDJSON line only when its update has changed. */
export class SubscriberRegistry {
  readonly #organizations: Organizations;
  readonly #store: Store;
  readonly #byNamespace = new Map<string, Set<Subscriber>>();
  readonly #dirtyNamespaces = new Set<string>();
  readonly #linePrefixes = new WeakMap<Organization, Buffer>();
  readonly #pushCounter: Counter;

  constructor({ metrics, organizations, store }: Dependencies<'metrics' | 'organizations' | 'store'>) {
    this.#organizations = organizations;
    this.#store = store;
    const registers = [metrics];
    this.#pushCounter = new Counter({
      name: 'bursar_operator_config_pushes_total',
      help: 'Config updates sent to sidecars.',
      registers,
    });
    const sidecarGauge: Gauge = new Gauge({
      name: 'bursar_operator_connected_sidecars',
      help: 'Sidecars connected to the config feed of this replica.',
      registers,
      collect: () => sidecarGauge.set(this.#listSubscribers().length),
    });
    organizations.onInvalidate((namespace) => this.#scheduleUpdates(namespace));
    store.pods.onChange((pod) => this.#handlePodChange(pod));
    setInterval(() => this.#sendHeartbeats(), FEED_HEARTBEAT_MS);
  }

  add(sidecar: AuthenticatedPod, namespaceUid: string, checkpoint: number, response: ServerResponse): void {
    const { pod, ...identity } = sidecar;
    const { namespace, serviceAccount } = identity;
    const lineSuffix = serializeLineSuffix(pod, serviceAccount);
    const subscriber = { ...identity, response, namespaceUid, checkpoint, podUid: pod.metadata.uid, lineSuffix };
    const subscribers = this.#byNamespace.getOrInsert(namespace, new Set()).add(subscriber);
    response.on('drain', () => this.#sendUpdate(subscriber));
    response.once('close', () => {
      subscribers.delete(subscriber);
      if (subscribers.size === 0) this.#byNamespace.delete(namespace);
    });
    this.#sendUpdate(subscriber);
  }

  #listSubscribers(): Subscriber[] {
    return [...this.#byNamespace.values()].flatMap((subscribers) => [...subscribers]);
  }

  /** Coalesces the changes of one event loop iteration, such as those of a relist, into one update. */
  #scheduleUpdates(changedNamespace: string | undefined): void {
    const namespaces = changedNamespace ? [changedNamespace] : this.#byNamespace.keys();
    const wasIdle = this.#dirtyNamespaces.size === 0;
    for (const namespace of namespaces) if (this.#byNamespace.has(namespace)) this.#dirtyNamespaces.add(namespace);
    if (!wasIdle || this.#dirtyNamespaces.size === 0) return;
    setImmediate(() => {
      for (const namespace of this.#dirtyNamespaces) {
        for (const subscriber of this.#byNamespace.get(namespace) ?? []) this.#sendUpdate(subscriber);
      }
      this.#dirtyNamespaces.clear();
    });
  }

  #handlePodChange({ metadata: { name, namespace = '', uid } }: KubeObject): void {
    const pod = this.#store.pods.get(name, namespace);
    for (const subscriber of this.#byNamespace.get(namespace) ?? []) {
      if (subscriber.podUid !== uid) continue;
      if (pod?.metadata.uid === uid) {
        subscriber.lineSuffix = serializeLineSuffix(pod, subscriber.serviceAccount);
        this.#sendUpdate(subscriber);
      } else {
        subscriber.response.destroy();
      }
    }
  }

  #sendUpdate(subscriber: Subscriber): void {
    const { response, namespace, namespaceUid, lineSuffix, lastSent } = subscriber;
    const organization = this.#organizations.get(namespace);
    if (organization?.uid !== namespaceUid || subscriber.expiresAtMs <= Date.now()) {
      response.destroy();
      return;
    }
    const isUpToDate = lastSent?.version === organization.version && lastSent.lineSuffix === lineSuffix;
    // Under backpressure nothing is queued: the 'drain' listener sends the latest update.
    if (isUpToDate || response.writableNeedDrain) return;
    subscriber.lastSent = { version: organization.version, lineSuffix };
    response.write(this.#getLinePrefix(organization));
    response.write(`,"checkpoint":${subscriber.checkpoint}${lineSuffix}`);
    this.#pushCounter.inc();
  }

  /** Returns the organization-wide JSON fields that start each line, serialized once for all of its sidecars. */
  #getLinePrefix(organization: Organization): Buffer {
    const { version, config, redis } = organization;
    return this.#linePrefixes.getOrInsertComputed(organization, () =>
      Buffer.from(JSON.stringify({ version, config, redis }).slice(0, -1)),
    );
  }

  /** Also closes a feed if its token has expired or the cache is stale, so that its sidecar reconnects. */
  #sendHeartbeats(): void {
    const isStale = this.#store.staleMs > MAX_STALE_MS;
    for (const { response, expiresAtMs } of this.#listSubscribers()) {
      if (isStale || expiresAtMs <= Date.now()) response.destroy();
      else if (!response.writableNeedDrain) response.write('\n');
    }
  }
}

function serializeLineSuffix({ metadata }: KubeObject, serviceAccount: string): string {
  const fields = JSON.stringify(buildPodUpdate(metadata, serviceAccount)).slice(1, -1);
  return `${fields && ','}${fields}}\n`;
}
