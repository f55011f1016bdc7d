/** Reads and loads one version of a config file for a running sidecar. */

import { hash } from 'node:crypto';
import { stat } from 'node:fs/promises';
import type { SidecarConfig } from '../sidecar-config.ts';
import { formatDiagnostic, isError } from './diagnostic.ts';
import { loadConfigInWorker } from './load-in-worker.ts';
import { readConfigFile } from './read.ts';

export interface FileVersion {
  inode: string;
  /** Changes after any write, rename, or change of a symlink in the file's path. */
  id: string;
}

export interface Snapshot {
  /** Undefined for a pipe, which can be read only once. */
  version: FileVersion | undefined;
  sha256: string;
  /** Undefined if there are errors. */
  config: SidecarConfig | undefined;
  errors: string[];
  warnings: string[];
  /** See `LoadResult.entries`. */
  entries: string[];
}

/** Returns undefined if `file` is missing or is not a regular file. */
export async function getFileVersion(file: string): Promise<FileVersion | undefined> {
  const stats = await stat(file).catch(() => undefined);
  if (!stats?.isFile()) return undefined;
  const inode = `${stats.dev}:${stats.ino}`;
  return { inode, id: `${inode}:${stats.size}:${stats.mtimeMs}:${stats.ctimeMs}` };
}

export async function takeSnapshot(file: string, namespace: string): Promise<Snapshot> {
  const version = await getFileVersion(file);
  const bytes = await readConfigFile(file);
  const { configs, diagnostics, entries } = await loadConfigInWorker(bytes, { namespace, purpose: 'serve' });
  return {
    version,
    sha256: hash('sha256', bytes),
    config: configs[0],
    errors: diagnostics.filter(isError).map((error) => formatDiagnostic(file, error)),
    warnings: diagnostics.filter((item) => !isError(item)).map((warning) => formatDiagnostic(file, warning)),
    entries,
  };
}
