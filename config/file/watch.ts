/**
 * Reloads a config file when it changes. It polls, because file system events miss symlink swaps, bind mounts and
 * network file systems. Truncated YAML is often valid, so two rules keep a partial write from removing a limit:
 *
 * 1. A version that removes a resource or a `spec` field has a longer debounce, which covers a slow writer.
 * 2. An in-place write that removes the file's last entry removes no limit until the same content is saved again,
 *    which covers a writer that crashed.
 */

import { setTimeout as sleep } from 'node:timers/promises';
import type { LimitConfig, SidecarConfig } from '../sidecar-config.ts';
import { getFileVersion, type Snapshot, takeSnapshot } from './snapshot.ts';

export interface WatchOptions {
  file: string;
  namespace: string;
  /** The snapshot that is being served. */
  initial: Snapshot;
  apply(config: SidecarConfig): Promise<void>;
  log: Record<'info' | 'warn' | 'error', (fields: object, message: string) => void>;
  signal: AbortSignal;
  /** Also the debounce of a version that removes nothing. */
  pollIntervalMs?: number;
  /** The debounce of a version that removes something. */
  removalDebounceMs?: number;
}

/** Applies each valid version of `file` until `signal` aborts. */
export async function watchConfig(options: WatchOptions): Promise<void> {
  const { file, namespace, initial, log, signal, pollIntervalMs = 250, removalDebounceMs = 3000 } = options;
  let { version } = initial;
  if (!version) return;
  let activeConfig = initial.config as SidecarConfig;
  /** The entries of the last version that was applied with no limits retained. */
  let baselineEntries = initial.entries;
  /** The hash of the active version, if limits were retained in it. */
  let unconfirmedSha256: string | undefined;

  const logErrors = (errors: string[]): void =>
    log.error({ file, errors }, 'config not reloaded; keeping the last good one');

  /** Resolves to true at `deadlineMs`, or to false as soon as the file differs from `version`. */
  const isUnchangedUntil = async (deadlineMs: number): Promise<boolean> => {
    while ((await getFileVersion(file))?.id === version?.id) {
      const remainingMs = deadlineMs - performance.now();
      if (remainingMs <= 0) return true;
      await sleep(Math.min(pollIntervalMs, remainingMs), undefined, { signal });
    }
    return false;
  };

  const reloadConfig = async (changedAtMs: number, isInPlaceWrite: boolean): Promise<void> => {
    if (!(await isUnchangedUntil(changedAtMs + pollIntervalMs))) return;
    const { config, errors, warnings, entries, sha256 } = await takeSnapshot(file, namespace);
    // Discard a snapshot that was read during a write.
    if (!(await isUnchangedUntil(0))) return;
    if (!config) return logErrors(errors);

    const budgets = findRemovedLimits(activeConfig.budgets, config.budgets);
    const rateLimits = findRemovedLimits(activeConfig.rateLimits, config.rateLimits);
    const limits = [...budgets, ...rateLimits].map(({ name }) => name);
    const removedEntries = new Set(baselineEntries).difference(new Set(entries));
    const hasRemovals = limits.length > 0 || removedEntries.size > 0;
    if (hasRemovals && !(await isUnchangedUntil(changedAtMs + removalDebounceMs))) return;

    const mayBeTruncated = isInPlaceWrite && removedEntries.has(baselineEntries.at(-1) ?? '');
    const retainLimits = mayBeTruncated && limits.length > 0 && sha256 !== unconfirmedSha256;
    const nextConfig = retainLimits
      ? { ...config, budgets: [...config.budgets, ...budgets], rateLimits: [...config.rateLimits, ...rateLimits] }
      : config;
    await options.apply(nextConfig);
    activeConfig = nextConfig;
    unconfirmedSha256 = retainLimits ? sha256 : undefined;
    if (!retainLimits) baselineEntries = entries;
    for (const warning of warnings) log.warn({ file }, warning);
    if (retainLimits) {
      const message = 'the file may be half-written, so these limits stay; to remove them, save or touch it again';
      log.warn({ file, limits }, message);
    }
    log.info({ file }, 'config reloaded');
  };

  while (await sleep(pollIntervalMs, true, { signal }).catch(() => false)) {
    const previous: Snapshot['version'] = version;
    version = await getFileVersion(file);
    if (version?.id === previous?.id) continue;
    await reloadConfig(performance.now(), !previous || version?.inode === previous.inode).catch((error: Error) => {
      if (!signal.aborted) logErrors([error.message]);
    });
  }
}

function findRemovedLimits<Limit extends LimitConfig>(before: Limit[], after: Limit[]): Limit[] {
  const names = new Set(after.map(({ name }) => name));
  return before.filter(({ name }) => !names.has(name));
}
