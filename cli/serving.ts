/** Runs a sidecar from a config file, for `bursar sidecar` and `bursar dev`. */

import { type Snapshot, takeSnapshot } from '../config/file/snapshot.ts';
import { watchConfig } from '../config/file/watch.ts';
import type { SidecarConfig } from '../config/sidecar-config.ts';
import { type Sidecar, type SidecarOptions, startSidecar } from '../sidecar/main.ts';

export interface ConfigSource {
  file: string;
  namespace: string;
  initial: Snapshot;
}

/** Loads `file` and prints its diagnostics. If there are errors, sets the exit code and returns undefined. */
export async function loadConfigSource(file: string, namespace: string): Promise<ConfigSource | undefined> {
  const initial = await takeSnapshot(file, namespace);
  for (const line of [...initial.warnings, ...initial.errors]) console.error(line);
  if (initial.config) return { file, namespace, initial };
  process.exitCode = 1;
  return undefined;
}

/** Starts a sidecar that reloads the config file until the sidecar is closed. */
export async function serveConfig(
  source: ConfigSource,
  options: Omit<SidecarOptions, 'config'>,
  transformConfig = (config: SidecarConfig): SidecarConfig => config,
): Promise<Sidecar> {
  const sidecar = await startSidecar({
    ...options,
    config: transformConfig(source.initial.config as SidecarConfig),
  }).catch((error: NodeJS.ErrnoException & { port?: number }) => {
    if (error.syscall !== 'listen') throw error;
    const cause = error.code === 'EADDRINUSE' ? 'is in use' : `cannot be opened (${error.code})`;
    const isAdminPort = error.port === options.adminPort;
    throw new Error(`port ${error.port} ${cause}; choose another with ${isAdminPort ? '--admin-port' : '--port'}`);
  });
  const watchController = new AbortController();
  const applyConfig = (config: SidecarConfig): Promise<void> => sidecar.configure({ config: transformConfig(config) });
  void watchConfig({ ...source, apply: applyConfig, log: sidecar.log, signal: watchController.signal });
  return {
    ...sidecar,
    close: (graceMs) => {
      watchController.abort();
      return sidecar.close(graceMs);
    },
  };
}

/** Resolves on the first stop signal. Later ones are ignored, since both npm and the terminal deliver a Ctrl-C. */
export function waitForStopSignal(): Promise<unknown> {
  return new Promise((resolve) => {
    for (const signal of ['SIGTERM', 'SIGINT', 'SIGHUP']) process.on(signal, resolve);
  });
}
