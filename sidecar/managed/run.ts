/** Runs a sidecar whose config comes from the operator. */

import type { ConfigUpdate } from '../../config/feed-protocol.ts';
import { type SidecarOptions, startSidecar } from '../main.ts';
import { createLogger } from '../telemetry/log.ts';
import { type FeedOptions, watchConfigUpdates } from './feed.ts';

export interface ManagedSidecarOptions
  extends Pick<FeedOptions, 'operatorUrl' | 'ca' | 'tokenFile'>,
    Pick<SidecarOptions, 'port' | 'adminPort' | 'adminHost'> {
  /** The pod's grace period. */
  graceMs: number;
}

/** The margin between the sidecar's last write and the kubelet's SIGKILL. */
const SIGKILL_MARGIN_MS = 1000;
/** The kubelet's minimum delay between SIGTERM and SIGKILL, even after the pod's grace period has expired. */
const KUBELET_MIN_GRACE_MS = 2000;

/** Waits for the first config, then serves. Resolves with the function that drains and stops it. */
export async function startManagedSidecar(options: ManagedSidecarOptions): Promise<() => Promise<void>> {
  const { port, adminPort, adminHost, graceMs } = options;
  const log = createLogger();
  const abortController = new AbortController();
  const updates = watchConfigUpdates({
    ...options,
    signal: abortController.signal,
    onConnectionError: (cause) =>
      cause
        ? log.warn({ cause }, 'no config feed from the operator; retrying')
        : log.info('the config feed has reconnected'),
  });

  let latestUpdate: ConfigUpdate = (await updates.next()).value;
  const sidecar = await startSidecar({ ...latestUpdate, port, adminPort, adminHost, log });
  const applyUpdates = async (): Promise<void> => {
    for await (const update of updates) {
      latestUpdate = update;
      const { version } = update;
      await sidecar.configure(update).then(
        () => log.info({ version }, 'config updated'),
        (error: Error) => log.error({ version, cause: error.message }, 'cannot use a config; keeping the last'),
      );
    }
  };
  void applyUpdates();

  return async () => {
    await sidecar.close(computeDrainTimeMs(graceMs, latestUpdate.killedAtMs, Date.now()));
    abortController.abort();
  };
}

/** A native sidecar gets SIGTERM only after the app has exited, so part of the grace period has already passed. */
export function computeDrainTimeMs(graceMs: number, killedAtMs: number | undefined, nowMs: number): number {
  const remainingMs = Math.min(graceMs, (killedAtMs ?? Number.POSITIVE_INFINITY) - nowMs);
  return Math.max(remainingMs, KUBELET_MIN_GRACE_MS) - SIGKILL_MARGIN_MS;
}
