import type { Compactor, Route } from '../protocols/request.ts';
import { RESOURCE_LIMITS } from '../resource-limits.ts';

/** Records a stream for idempotent replay, and discards it once it exceeds the limit on stored responses. */
export class StreamRecorder {
  #compactor: Compactor | undefined;

  constructor(route: Route) {
    this.#compactor = route.createCompactor?.() ?? new VerbatimCompactor();
  }

  get size(): number {
    return this.#compactor?.size ?? 0;
  }

  addFrame(frame: string): void {
    this.#compactor?.add(frame);
    if (this.#compactor && this.#compactor.size > RESOURCE_LIMITS.maxStoredResponseBytes) this.#compactor = undefined;
  }

  finish(): string | undefined {
    return this.#compactor?.finish();
  }
}

/** Stores every frame unchanged, for routes that have no compactor. */
class VerbatimCompactor implements Compactor {
  #text = '';

  get size(): number {
    return this.#text.length;
  }

  add(frame: string): void {
    this.#text += frame;
  }

  finish(): string {
    return this.#text;
  }
}
