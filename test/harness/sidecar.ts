/** Runs sidecars from the built bundle in the test process, with real sockets and one real Redis server per test file. */

import { randomUUID } from 'node:crypto';
import { Redis } from 'ioredis';
import { pino } from 'pino';
import { afterAll, beforeAll, onTestFinished } from 'vitest';
import { startSidecar as startBundledSidecar } from '../../dist/sidecar.js';
import type { SidecarOptions } from '../../sidecar/main.ts';
import { createClient } from './client.ts';
import { type RequestHandler, startProvider } from './provider.ts';
import { startRedis } from './redis.ts';
import {
  API_KEY,
  buildApiKey,
  buildModel,
  buildProvider,
  buildWallet,
  compileManifests,
  type Manifest,
} from './resources.ts';

export interface StartOptions extends Partial<SidecarOptions> {
  /** The organization's namespace. Default: a random one. */
  namespace?: string;
  secrets?: Record<string, string>;
  /** Default: the bundle's `startSidecar`. A test that spies on a source module passes the source's. */
  start?: typeof startBundledSidecar;
}

export type TestHarness = ReturnType<typeof useTestHarness>;
export type TestSidecar = Awaited<ReturnType<ReturnType<typeof useTestHarness>['startSidecar']>>;

export function useTestHarness() {
  let redisServer: Awaited<ReturnType<typeof startRedis>>;
  let redis: Redis;
  beforeAll(async () => {
    redisServer = await startRedis({});
    redis = new Redis(redisServer.url).on('error', () => {});
  });
  afterAll(async () => {
    redis.disconnect();
    await redisServer.stop();
  });

  /** Starts a fake provider, which is stopped when the test finishes. */
  async function startFakeProvider(handler?: RequestHandler) {
    const upstream = await startProvider(handler);
    onTestFinished(() => upstream.stop());
    return upstream;
  }

  /** Starts a sidecar with only `manifests`. It is stopped when the test finishes. */
  async function startSidecarWith(
    manifests: Manifest[],
    { namespace = `org-${randomUUID()}`, secrets, start = startBundledSidecar, ...options }: StartOptions = {},
  ) {
    const logs: Record<string, unknown>[] = [];
    const sidecar = await start({
      port: 0,
      adminPort: 0,
      config: compileManifests(manifests, namespace, secrets),
      redis: { url: redisServer.url },
      log: pino({ base: null }, { write: (line) => void logs.push(JSON.parse(line)) }),
      ...options,
    });
    let closed: Promise<void> | undefined;
    const close = (graceMs?: number) => {
      closed ??= sidecar.close(graceMs);
      return closed;
    };
    onTestFinished(() => close(400));
    return {
      ...createClient(sidecar.port, sidecar.adminPort),
      sidecar,
      namespace,
      manifests,
      logs,
      close,
      /** Reconfigures the sidecar with `manifests` plus `changes`, which replace those of the same kind and name. */
      apply: (...changes: Manifest[]) =>
        sidecar.configure({ config: compileManifests([...manifests, ...changes], namespace, secrets) }),
    };
  }

  /**
   * Starts a sidecar with the Model `smart` on the Provider `main` (`upstream`), a $100 Wallet and the ApiKey `app`.
   * `changes` are added to these manifests, and replace those of the same kind and name.
   */
  async function startDefaultSidecar(
    changes: Manifest[] | ((origin: string) => Manifest[]) = [],
    options?: StartOptions,
  ) {
    const upstream = await startFakeProvider();
    const defaults = [
      buildProvider('main', upstream.origin),
      buildModel('smart', ['main']),
      buildWallet(100),
      buildApiKey('app', API_KEY),
    ];
    const overrides = typeof changes === 'function' ? changes(upstream.origin) : changes;
    return { ...(await startSidecarWith([...defaults, ...overrides], options)), upstream };
  }

  return {
    startSidecar: startDefaultSidecar,
    startSidecarWith,
    startFakeProvider,
    get redis() {
      return redis;
    },
    get redisServer() {
      return redisServer;
    },
  };
}
