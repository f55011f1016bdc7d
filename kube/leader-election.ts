import { randomUUID } from 'node:crypto';
import { hostname } from 'node:os';
import type { V1LeaseSpec } from '@kubernetes/client-node';
import type { Logger } from 'pino';
import { ignoreStatus, type KubeClient } from './client.ts';

interface Lease {
  metadata: { name: string; resourceVersion?: string };
  spec: Omit<V1LeaseSpec, 'acquireTime' | 'renewTime'> & { acquireTime?: string; renewTime?: string };
}

interface LeaseOptions {
  name: string;
  namespace: string;
  leaseSeconds: number;
}

/** Lease-based leader election. The caller must call `tryAcquireOrRenew` every `retryIntervalMs`. */
export class LeaderElector {
  readonly retryIntervalMs: number;
  readonly #identity = `${hostname()}_${randomUUID()}`;
  readonly #kube: KubeClient;
  readonly #log: Logger;
  readonly #name: string;
  readonly #collectionPath: string;
  readonly #durationMs: number;
  #lastAttempt: Promise<void> | undefined;
  #renewDeadlineMs = 0;
  /** Expiry is measured from when this replica observed the last change, so that clock skew does not matter. */
  #observed = { resourceVersion: '', atMs: 0 };

  constructor(kube: KubeClient, { name, namespace, leaseSeconds }: LeaseOptions, log: Logger) {
    this.#kube = kube;
    this.#log = log;
    this.#name = name;
    this.#collectionPath = `/apis/coordination.k8s.io/v1/namespaces/${namespace}/leases`;
    this.#durationMs = leaseSeconds * 1000;
    this.retryIntervalMs = this.#durationMs / 8;
  }

  get isLeader(): boolean {
    return performance.now() < this.#renewDeadlineMs;
  }

  tryAcquireOrRenew(): Promise<void> {
    this.#lastAttempt = this.#updateLease();
    return this.#lastAttempt;
  }

  /** Waits for an attempt in flight, then clears the holder so that another replica need not wait for expiry. */
  async releaseLease(): Promise<void> {
    await this.#lastAttempt?.catch(() => {});
    if (!this.isLeader) return;
    this.#renewDeadlineMs = 0;
    const path = `${this.#collectionPath}/${this.#name}`;
    const lease = await this.#kube.get<Lease>(path);
    if (lease.spec.holderIdentity !== this.#identity) return;
    await this.#kube.replace(path, { ...lease, spec: { ...lease.spec, holderIdentity: '' } });
  }

  async #updateLease(): Promise<void> {
    const startedAtMs = performance.now();
    const path = `${this.#collectionPath}/${this.#name}`;
    const lease = await this.#kube.find<Lease>(path);
    const isHolder = lease?.spec.holderIdentity === this.#identity;
    if (lease && !isHolder) {
      this.#renewDeadlineMs = 0;
      if (!this.#canAcquire(lease)) return;
    }

    // Lease timestamps require microsecond precision.
    const now = new Date().toISOString().replace('Z', '000Z');
    const leaseTransitions = (lease?.spec.leaseTransitions ?? -1) + 1;
    const holder = isHolder ? lease.spec : { holderIdentity: this.#identity, acquireTime: now, leaseTransitions };
    const spec = { ...holder, renewTime: now, leaseDurationSeconds: this.#durationMs / 1000 };
    const writeRequest = lease
      ? this.#kube.replace(path, { ...lease, spec })
      : this.#kube.create(this.#collectionPath, { metadata: { name: this.#name }, spec });
    if (!(await ignoreStatus(writeRequest, 409))) return;
    if (!isHolder) this.#log.info({ identity: this.#identity }, 'became the leader');
    // Leadership ends a third of the lease duration before another replica can acquire the Lease.
    this.#renewDeadlineMs = startedAtMs + (this.#durationMs * 2) / 3;
  }

  #canAcquire({ metadata: { resourceVersion = '' }, spec }: Lease): boolean {
    const nowMs = performance.now();
    if (resourceVersion !== this.#observed.resourceVersion) this.#observed = { resourceVersion, atMs: nowMs };
    return !spec.holderIdentity || nowMs - this.#observed.atMs > (spec.leaseDurationSeconds ?? 0) * 1000;
  }
}
