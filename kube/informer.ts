import { setTimeout as sleep } from 'node:timers/promises';
import { type KubernetesObject, ListWatch, Watch } from '@kubernetes/client-node';
import type { Logger } from 'pino';
import type { KubeClient } from './client.ts';
import type { KubeObject } from './objects.ts';

const RETRY_DELAY_MS = 500;
const PAGE_SIZE = '250';

export interface InformerOptions<T> {
  labelSelector?: string;
  fieldSelector?: string;
  /** Applied to each object before it is cached, to drop unused fields and save memory. */
  transform?: (object: T) => T;
}

interface ListPage<T> {
  metadata: { resourceVersion: string; continue?: string };
  items: T[];
}

/** A cache of one API collection. Wraps the library's ListWatch and restarts it after every error. */
export class Informer<T extends KubeObject> {
  /** Resolves once the initial list is cached. */
  readonly synced: Promise<void>;
  /** When the list or watch began to fail. Undefined while the watch is healthy. */
  failingSinceMs: number | undefined;
  readonly #listWatch: ListWatch<KubernetesObject>;
  readonly #log: Logger;

  constructor(kube: KubeClient, path: string, options: InformerOptions<T>, log: Logger) {
    const { transform = (object: T): T => object, ...selectors } = options;
    const toCachedObject = (object: T): T => {
      delete object.metadata.managedFields;
      return transform(object);
    };
    this.#log = log.child({ path });
    const { promise: synced, resolve: markSynced } = Promise.withResolvers<void>();
    this.synced = synced;

    const listAllPages = async (): Promise<ListPage<T>> => {
      const items: T[] = [];
      for (let continueToken = ''; ;) {
        const query = new URLSearchParams({ ...selectors, limit: PAGE_SIZE, continue: continueToken });
        const page = await kube.get<ListPage<T>>(`${path}?${query}`);
        items.push(...page.items.map(toCachedObject));
        continueToken = page.metadata.continue ?? '';
        if (!continueToken) return { metadata: page.metadata, items };
      }
    };

    const watch: Watch['watch'] = async (_, query, onEvent, onDone) => {
      markSynced();
      // ListWatch relists only after a 410 and retries any other error forever, so report every error as a 410.
      const forwardEvent = (type: string, object: T): void =>
        onEvent(type, type === 'ERROR' ? { code: 410 } : toCachedObject(object));
      const request = await new Watch(kube.config).watch(path, { ...query, ...selectors }, forwardEvent, onDone);
      this.failingSinceMs = request.signal.aborted ? (this.failingSinceMs ?? Date.now()) : undefined;
      return request;
    };

    // The library's default backoff grows to 30 s, which would delay the enforcement of a lowered limit.
    const delayFn = (): Promise<void> => sleep(RETRY_DELAY_MS);
    this.#listWatch = new ListWatch(path, { watch } as Watch, listAllPages as never, false, undefined, undefined, {
      delayFn,
    });
    this.#listWatch.on('error', (error) => {
      if (this.failingSinceMs === undefined) this.#log.warn({ error: String(error) }, 'cannot watch; retrying');
      this.failingSinceMs ??= Date.now();
      setTimeout(() => void this.#listWatch.start(), RETRY_DELAY_MS);
    });
    void this.#listWatch.start();
  }

  get(name: string, namespace?: string): T | undefined {
    return this.#listWatch.get(name, namespace) as T | undefined;
  }

  list(namespace?: string): readonly T[] {
    return this.#listWatch.list(namespace) as unknown as T[];
  }

  /** Calls `listener` after an object is added, changed or deleted. */
  onChange(listener: (object: T) => void): void {
    this.#listWatch.on('change', (object: KubernetesObject) => {
      try {
        listener(object as unknown as T);
      } catch (err) {
        this.#log.error({ err }, 'a change listener failed');
      }
    });
  }
}
