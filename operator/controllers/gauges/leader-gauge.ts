import { Gauge } from 'prom-client';
import type { Dependencies } from '../../dependencies.ts';

/** A sample without a numeric value, such as before the first status update, produces no series. */
export type Sample = [labelValues: string[], value: string | number | undefined];

/** Only the leader exports series, so that a sum over replicas does not double-count. */
export function registerLeaderGauge(
  { metrics, scheduler }: Dependencies<'metrics' | 'scheduler'>,
  name: string,
  help: string,
  labelNames: string[],
  collectSamples: () => Sample[],
): void {
  new Gauge({
    name,
    help,
    labelNames,
    registers: [metrics],
    collect(): void {
      this.reset();
      for (const [labels, value] of scheduler.isLeader ? collectSamples() : []) {
        if (Number.isFinite(Number(value))) this.labels(...labels).set(Number(value));
      }
    },
  });
}
