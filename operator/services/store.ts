import type { Logger } from 'pino';
import { KIND_NAMES, type Kind } from '../../crds/kinds.ts';
import type { KubeClient } from '../../kube/client.ts';
import { Informer, type InformerOptions } from '../../kube/informer.ts';
import { buildResourcePath, type KubeObject, type StoredResource } from '../../kube/objects.ts';
import type { Secret } from '../../kube/secrets.ts';
import { INJECTED_LABEL } from './pods/annotations.ts';

/** The informers for everything that the operator watches. Every replica runs all of them. */
export class Store {
  readonly operatorNamespace: string;
  readonly namespaces: Informer<KubeObject>;
  /** The Secrets in `operatorNamespace`. */
  readonly secrets: Informer<Secret>;
  /** The metadata of injected pods. */
  readonly pods: Informer<KubeObject>;
  readonly #informersByKind = new Map<Kind, Informer<StoredResource>>();
  readonly #informers: Pick<Informer<KubeObject>, 'synced' | 'failingSinceMs'>[] = [];
  readonly #kube: KubeClient;
  readonly #log: Logger;

  constructor(kube: KubeClient, operatorNamespace: string, log: Logger) {
    this.operatorNamespace = operatorNamespace;
    this.#kube = kube;
    this.#log = log;
    this.namespaces = this.watch('/api/v1/namespaces');
    this.secrets = this.watch(`/api/v1/namespaces/${operatorNamespace}/secrets`, {
      fieldSelector: 'type!=helm.sh/release.v1',
    });
    this.pods = this.watch('/api/v1/pods', {
      labelSelector: INJECTED_LABEL,
      transform: ({ metadata }) => ({ metadata }),
    });
    for (const kind of KIND_NAMES) this.#informersByKind.set(kind, this.watch(buildResourcePath(kind)));
  }

  getInformer<K extends Kind>(kind: K): Informer<StoredResource<K>> {
    return this.#informersByKind.get(kind) as unknown as Informer<StoredResource<K>>;
  }

  /** Lists the cached resources of `kind` in `namespace`, or in all namespaces. */
  list<K extends Kind>(kind: K, namespace?: string): readonly StoredResource<K>[] {
    return this.getInformer(kind).list(namespace);
  }

  /** Starts an informer for the collection at `path`. The chart must grant `list` and `watch` on it. */
  watch<T extends KubeObject>(path: string, options: InformerOptions<T> = {}): Informer<T> {
    const informer = new Informer(this.#kube, path, options, this.#log);
    this.#informers.push(informer);
    return informer;
  }

  async waitForSync(): Promise<void> {
    await Promise.all(this.#informers.map(({ synced }) => synced));
  }

  /** How long the longest-failing informer has been failing, or 0 if all are healthy. */
  get staleMs(): number {
    const nowMs = Date.now();
    return nowMs - Math.min(...this.#informers.map(({ failingSinceMs }) => failingSinceMs ?? nowMs));
  }
}
