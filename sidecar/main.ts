/** Starts a sidecar, applies config updates to it, and stops it. */

import { once } from 'node:events';
import type { AddressInfo, Server } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import { isDeepStrictEqual } from 'node:util';
import { IndexedSet } from '../core/indexed-set.ts';
import type { LeaseTiming } from '../ledger/client/lease.ts';
import { Ledger } from '../ledger/client/ledger.ts';
import type { RedisSettings } from '../ledger/redis/connection.ts';
import { createAdminServer } from './admin-server.ts';
import type { Services } from './context.ts';
import { MemoryLimiter } from './http/memory-limiter.ts';
import { ProxyServer } from './http/server.ts';
import { RESOURCE_LIMITS, type ResourceLimits } from './resource-limits.ts';
import { createRouter } from './router.ts';
import { buildRuntimeConfig, type VersionedConfig } from './routing/runtime-config.ts';
import { registerGauges } from './telemetry/gauges.ts';
import { createLedgerObservers } from './telemetry/ledger-observers.ts';
import { createLogger, type Logger } from './telemetry/log.ts';
import { Metrics } from './telemetry/metrics.ts';

export interface SidecarOptions extends VersionedConfig {
  port: number;
  adminPort: number;
  /** Default: loopback. In a pod, the kubelet and Prometheus need `::` or `0.0.0.0`. */
  adminHost?: string | undefined;
  redis: RedisSettings;
  /** Set by the operator: requests are rejected while the data in Redis is older than this checkpoint. */
  checkpoint?: number | undefined;
  /** Default: JSON lines on standard output. */
  log?: Logger | undefined;
  resourceLimits?: Partial<ResourceLimits> | undefined;
  leaseTiming?: LeaseTiming | undefined;
  /** The organization's total storage for idempotent responses. */
  maxStoredResponseBytes?: number | undefined;
  /** The monotonic clock of the circuit breakers, in milliseconds. */
  now?: (() => number) | undefined;
}

export interface Sidecar {
  port: number;
  adminPort: number;
  log: Logger;
  /** Requests in flight finish with the config that they started with. */
  configure(update: VersionedConfig & Partial<Pick<SidecarOptions, 'redis' | 'checkpoint'>>): Promise<void>;
  /** Finishes open requests and writes their charges, within `graceMs`. */
  close(graceMs?: number): Promise<void>;
}

/** Within Kubernetes' default grace period of 30 s. */
const DEFAULT_GRACE_MS = 25_000;
/** The part of the grace period that is reserved for writing charges. */
const SETTLEMENT_GRACE_MS = 3000;

export async function startSidecar(options: SidecarOptions): Promise<Sidecar> {
  const { log = createLogger(), now = () => performance.now() } = options;
  const resourceLimits = { ...RESOURCE_LIMITS, ...options.resourceLimits };
  const runtimeConfig = await buildRuntimeConfig(options, undefined, log, now);
  const metrics = new Metrics();
  const ledger = new Ledger({
    organization: options.config.namespace,
    redis: options.redis,
    timing: options.leaseTiming,
    maxResponseBytes: options.maxStoredResponseBytes,
    ...createLedgerObservers(log, metrics),
    getConfigVersion: () => services.runtimeConfig.version,
    onPublishedVersion: (version, ageMs) => updateConfigStaleness(services, version, ageMs),
  });
  ledger.requireCheckpoint(options.checkpoint ?? 0);
  const services: Services = {
    runtimeConfig,
    isStopping: false,
    ledger,
    resourceLimits,
    memoryLimiter: new MemoryLimiter(resourceLimits.maxBufferedBytes),
    openRequests: new IndexedSet(),
    drainTimers: new Set(),
    metrics,
    log,
  };
  registerGauges(metrics.registry, services);
  const proxyServer = new ProxyServer(createRouter(services), resourceLimits);
  const adminServer = createAdminServer(services);

  const closeSidecar = async (graceMs = DEFAULT_GRACE_MS): Promise<void> => {
    const settlementMs = Math.min(SETTLEMENT_GRACE_MS, graceMs / 2);
    const deadlineMs = performance.now() + graceMs;
    services.isStopping = true;
    proxyServer.stopListening();
    await waitForOpenRequests(services, deadlineMs - settlementMs);
    for (const context of services.openRequests.toArray()) context.cancelForShutdown?.();
    await waitForOpenRequests(services, deadlineMs - settlementMs / 2);
    const unwritten = await ledger.close(deadlineMs - performance.now());
    if (unwritten > 0) {
      log.error({ unwritten }, 'stopping with charges unwritten; their holds will be charged as estimates');
    }
    proxyServer.closeAllConnections();
    adminServer.close().closeAllConnections();
    await new Promise((resolve) => log.flush(resolve));
  };

  try {
    await ledger.start();
    const port = await startListening(proxyServer.server, options.port, '127.0.0.1');
    const adminPort = await startListening(adminServer, options.adminPort, options.adminHost ?? '127.0.0.1');
    log.info({ port, adminPort, organization: options.config.namespace }, 'ready');

    let { redis } = options;
    let lastUpdate = Promise.resolve();
    const configure: Sidecar['configure'] = (update) => {
      const applyUpdate = async (): Promise<void> => {
        services.runtimeConfig = await buildRuntimeConfig(update, services.runtimeConfig, log, now);
        ledger.requireCheckpoint(update.checkpoint ?? 0);
        if (update.redis && !isDeepStrictEqual(update.redis, redis)) {
          redis = update.redis;
          ledger.reconnect(redis).catch(({ message }) => log.error({ cause: message }, 'cannot use the new Redis'));
        }
        void ledger.sendHeartbeat();
      };
      // Updates are serialized, or a slow one could overwrite a later one.
      lastUpdate = lastUpdate.then(applyUpdate, applyUpdate);
      return lastUpdate;
    };
    return { port, adminPort, log, configure, close: closeSidecar };
  } catch (error) {
    await closeSidecar(0);
    throw error;
  }
}

/** Compares the sidecar's config version with the one that the operator published to Redis `ageMs` ago. */
function updateConfigStaleness(services: Services, publishedVersion: string, ageMs: number): void {
  const { runtimeConfig, resourceLimits } = services;
  const { version, appliedAtMs, isStale } = runtimeConfig;
  // A version that was published before this config arrived is an older one, which the operator will overwrite.
  const isReplaced = version !== '' && publishedVersion !== version && ageMs < performance.now() - appliedAtMs;
  runtimeConfig.isStale = isReplaced && (isStale || ageMs > resourceLimits.staleConfigTimeoutMs);
}

async function startListening(server: Server, port: number, host: string): Promise<number> {
  await once(server.listen({ port, host, backlog: 4096 }), 'listening');
  return (server.address() as AddressInfo).port;
}

/** Also waits for unflushed responses, which count against the memory limit until their clients have read them. */
async function waitForOpenRequests({ openRequests, memoryLimiter }: Services, deadlineMs: number): Promise<void> {
  while ((openRequests.size > 0 || memoryLimiter.usedBytes > 0) && performance.now() < deadlineMs) await sleep(10);
}
