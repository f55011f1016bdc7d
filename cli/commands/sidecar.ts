import { parseRedisUrl } from '../../ledger/redis/url.ts';
import type { SidecarOptions } from '../../sidecar/main.ts';
import { loadConfigSource, serveConfig, waitForStopSignal } from '../serving.ts';

interface SidecarFlags extends Pick<SidecarOptions, 'port' | 'adminPort' | 'adminHost'> {
  config?: string;
  redis?: string;
  namespace: string;
}

export async function runSidecar({ config, redis, namespace, ...listenOptions }: SidecarFlags): Promise<void> {
  if (!config || !redis) throw new Error('needs both --config <file> and --redis <url>, or else --operator <url>');
  // Not a commander argument parser, whose error would print the URL with its password.
  parseRedisUrl(redis);
  const source = await loadConfigSource(config, namespace);
  if (!source) return;
  const stopSignal = waitForStopSignal();
  const sidecar = await serveConfig(source, { ...listenOptions, redis: { url: redis } });
  await stopSignal;
  await sidecar.close();
  process.exit();
}
