import { writeFile } from 'node:fs/promises';
import type { SidecarConfig } from '../../config/sidecar-config.ts';
import { hashKey } from '../api-key.ts';
import { buildDemoConfig, DEMO_NAMESPACE, formatExampleRequests } from '../dev/demo.ts';
import { startSimulator } from '../dev/simulator.ts';
import { openWorkspace } from '../dev/workspace.ts';
import { loadConfigSource, serveConfig, waitForStopSignal } from '../serving.ts';

interface DevFlags {
  config?: string;
  namespace?: string;
  port: number;
  adminPort?: number;
}

/** The drain timeout on shutdown. It is short because the command is interactive. */
const SHUTDOWN_GRACE_MS = 5000;
const DEV_KEY_NAME = 'bursar-dev';

export async function runDev(flags: DevFlags): Promise<void> {
  const namespace = flags.namespace ?? (flags.config ? 'default' : DEMO_NAMESPACE);
  let source = flags.config ? await loadConfigSource(flags.config, namespace) : undefined;
  if (flags.config && !source) return;

  const stopSignal = waitForStopSignal();
  const workspace = await openWorkspace();
  try {
    const runId = Date.now().toString(36);
    if (!source) {
      const simulator = await startSimulator();
      await writeFile(workspace.demoFile, buildDemoConfig(simulator.url, runId));
      source = await loadConfigSource(workspace.demoFile, namespace);
      if (!source) throw new Error('the simulated config is not valid');
    }
    const devKey = { name: DEV_KEY_NAME, sha256: hashKey(workspace.key), labels: {} };
    const addDevKey = (config: SidecarConfig): SidecarConfig => ({ ...config, keys: [devKey, ...config.keys] });
    // A non-default --port suggests that another sidecar is running, which probably uses admin port 8485 too.
    const adminPort = flags.adminPort ?? (flags.port === 8484 ? 8485 : 0);
    const redis = { url: workspace.redis.url };
    const sidecar = await serveConfig(source, { port: flags.port, adminPort, redis }, addDevKey);
    await new Promise((resolve) => sidecar.log.flush(resolve));

    const baseUrl = `http://127.0.0.1:${sidecar.port}/v1`;
    const modeDescription = flags.config
      ? 'with the providers of your file. Requests cost real money.'
      : 'with a simulated provider. No model is called and no money is spent.';
    console.log(`
Bursar is running ${modeDescription}

  Base URL  ${baseUrl}
  Key       ${workspace.key}
  Config    ${source.file} (reloaded when it changes)
  Metrics   http://127.0.0.1:${sidecar.adminPort}/metrics
  Redis     ${redis.url}

Paste these into another terminal, in order. Ctrl-C here stops everything.

${flags.config ? '' : formatExampleRequests(baseUrl, workspace.key, runId)}# Spend and remaining limits
curl ${baseUrl}/limits -H 'Authorization: Bearer ${workspace.key}'
`);
    await stopSignal;
    await sidecar.close(SHUTDOWN_GRACE_MS);
  } finally {
    await workspace.close();
  }
  process.exit();
}
