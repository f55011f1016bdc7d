import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { isIP } from 'node:net';
import type { ConnectionOptions } from 'node:tls';
import { Cluster, type CommonRedisOptions, Redis } from 'ioredis';
import { parseRedisUrl, type RedisTarget } from './url.ts';

export interface RedisSettings {
  /** See `url.ts` for the format. */
  url: string;
  /** PEM CA certificates, which replace the system's and the URL's `ca` file. */
  ca?: string | undefined;
}

export type RedisClient = Redis | Cluster;
export type NodeOptions = Omit<CommonRedisOptions, 'replyMapping'> & { tls: ConnectionOptions | undefined };

/** An unresponsive server keeps its sockets open, so only a timeout detects it. */
const SOCKET_TIMEOUT_MS = 3000;
/** Short, so that one unresponsive sentinel does not delay trying the others. */
const SENTINEL_TIMEOUT_MS = 1000;

const getRetryDelayMs = (attempt: number): number => Math.min(attempt * 50, 500);

/** Connects in the background and reconnects indefinitely. While disconnected, commands fail instead of queueing. */
export function connectRedis(settings: RedisSettings, onError: (error: Error) => void): RedisClient {
  const target = parseRedisUrl(settings.url);
  const redis = createClient(target, buildNodeOptions(target, settings));
  redis.on('error', onError).on('node error', onError);
  return redis;
}

/** Returns the connection options for any single node of `target`. */
export function buildNodeOptions(target: RedisTarget, settings: RedisSettings): NodeOptions {
  return {
    username: target.username,
    password: target.password,
    tls: target.tls ? buildTlsOptions(target, settings) : undefined,
    autoResendUnfulfilledCommands: false,
    maxRetriesPerRequest: 0,
    connectTimeout: SOCKET_TIMEOUT_MS,
    commandTimeout: SOCKET_TIMEOUT_MS,
    socketTimeout: SOCKET_TIMEOUT_MS,
    disableClientInfo: true,
    maintNotifications: 'disabled',
  };
}

export function loadCaBundle({ parameters }: RedisTarget, { ca }: RedisSettings): string | undefined {
  const pem = ca ?? (parameters.ca && readFileSync(parameters.ca, 'utf8'));
  if (pem && !pem.includes('-----BEGIN CERTIFICATE-----')) throw new Error("Redis' CA holds no PEM certificate");
  return pem || undefined;
}

function buildTlsOptions(target: RedisTarget, settings: RedisSettings): ConnectionOptions {
  // Node sends no SNI by default, and hosted Redis often routes by SNI.
  const [{ host }] = target.addresses;
  const defaultServerName = target.topology === 'single' && !isIP(host) ? host : undefined;
  return { ca: loadCaBundle(target, settings), servername: target.parameters.servername ?? defaultServerName };
}

function createClient(target: RedisTarget, nodeOptions: NodeOptions): RedisClient {
  const { topology, addresses, masterName, db, parameters } = target;
  if (topology === 'cluster') {
    return new Cluster(addresses, {
      redisOptions: nodeOptions,
      enableOfflineQueue: false,
      clusterRetryStrategy: getRetryDelayMs,
      // Certificates are issued for host names, so names must not be resolved to addresses before connecting.
      dnsLookup: (host, done) => done(null, host),
    });
  }
  const options = {
    ...nodeOptions,
    // `socketTimeout` closes the socket and fails its commands. Only a cluster client would resend them.
    commandTimeout: undefined,
    db,
    enableOfflineQueue: false,
    retryStrategy: getRetryDelayMs,
    // A demoted master replies READONLY until its clients reconnect to the new master.
    reconnectOnError: (error: Error) => error.message.includes('READONLY'),
  };
  if (topology === 'single') return new Redis({ ...options, ...addresses[0] });
  return new Redis({
    ...options,
    sentinels: addresses,
    name: masterName,
    sentinelUsername: parameters.sentinelUsername,
    sentinelPassword: parameters.sentinelPassword,
    sentinelTLS: nodeOptions.tls,
    enableTLSForSentinelMode: target.tls,
    sentinelCommandTimeout: SENTINEL_TIMEOUT_MS,
    sentinelRetryStrategy: getRetryDelayMs,
    sentinelReconnectStrategy: () => SOCKET_TIMEOUT_MS,
    // Until it is reconfigured, a replaced master accepts writes that will be lost.
    failoverDetector: true,
  });
}

/** Resolves when the first connection attempt succeeds or fails, or after `SOCKET_TIMEOUT_MS`. */
export async function waitForFirstConnection(redis: RedisClient): Promise<void> {
  if (redis.status === 'ready') return;
  await once(redis, 'ready', { signal: AbortSignal.timeout(SOCKET_TIMEOUT_MS) }).catch(() => {});
}
