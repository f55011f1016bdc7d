import { setMaxListeners } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Logger } from 'pino';
import { Counter, type Registry } from 'prom-client';

/** Runs periodic tasks. Each run starts `intervalMs` after the previous run ends. Failures are logged and counted. */
export class Scheduler {
  readonly #elector: { isLeader: boolean };
  readonly #log: Logger;
  readonly #runCounter: Counter;
  readonly #abortController = new AbortController();

  constructor(elector: { isLeader: boolean }, log: Logger, metrics: Registry) {
    // Every task adds an abort listener.
    setMaxListeners(0, this.#abortController.signal);
    this.#elector = elector;
    this.#log = log;
    this.#runCounter = new Counter({
      name: 'bursar_operator_rounds_total',
      help: 'Runs of each periodic task, by outcome.',
      labelNames: ['task', 'outcome'],
      registers: [metrics],
    });
  }

  get isLeader(): boolean {
    return this.#elector.isLeader;
  }

  runOnLeader(name: string, intervalMs: number, task: () => Promise<void>): void {
    void this.#runLoop(name, intervalMs, () => (this.isLeader ? task() : undefined));
  }

  runOnAllReplicas(name: string, intervalMs: number, task: () => Promise<void>): void {
    void this.#runLoop(name, intervalMs, task);
  }

  /** Prevents further runs, without waiting for runs in progress. */
  stop(): void {
    this.#abortController.abort();
  }

  /** `task` returns undefined to skip a run, which is then not counted. */
  async #runLoop(name: string, intervalMs: number, task: () => Promise<void> | undefined): Promise<void> {
    const { signal } = this.#abortController;
    let lastError = '';
    while (!signal.aborted) {
      try {
        await task()?.then(() => this.#runCounter.inc({ task: name, outcome: 'ok' }));
        lastError = '';
      } catch (error) {
        this.#runCounter.inc({ task: name, outcome: 'failed' });
        if (String(error) !== lastError) this.#log.warn({ task: name, error: String(error) }, 'failed; retrying');
        lastError = String(error);
      }
      await sleep(intervalMs, undefined, { signal }).catch(() => {});
    }
  }
}
