/** Owns a sidecar's Redis connection: replaces it when the settings change, and checks the eviction policy. */

import { connectRedis, type RedisClient, type RedisSettings, waitForFirstConnection } from './connection.ts';
import { checkEvictionPolicy } from './eviction.ts';
import { parseRedisUrl } from './url.ts';

const DEFAULT_RESPONSE_STORAGE_MIB = 128;

export class RedisConnectionManager {
  redis: RedisClient;
  /** The organization's storage limit for idempotent responses. */
  maxResponseBytes = 0;
  /** Set while Redis' configuration is unsafe for the ledger. No request is admitted until it is cleared. */
  configurationError: Error | undefined;
  /** Equal to `redis`, except during `reconnect`. */
  #latestClient: RedisClient;
  readonly #onReady: () => void;
  readonly #onError: (error: Error) => void;

  constructor(settings: RedisSettings, onReady: () => void, onError: (error: Error) => void) {
    this.#onReady = onReady;
    this.#onError = onError;
    this.#latestClient = this.#connect(settings);
    this.redis = this.#latestClient;
  }

  async checkConfiguration(): Promise<void> {
    if (this.redis.status === 'ready') this.configurationError = await checkEvictionPolicy(this.redis);
    if (this.configurationError) this.#onError(this.configurationError);
  }

  /** The old connection stays in use until the new one's first attempt has succeeded or failed. */
  async reconnect(settings: RedisSettings): Promise<void> {
    const nextClient = this.#connect(settings);
    if (this.#latestClient !== this.redis) this.#latestClient.disconnect();
    this.#latestClient = nextClient;
    await waitForFirstConnection(nextClient);
    if (nextClient !== this.#latestClient) return;
    const previousClient = this.redis;
    this.redis = nextClient;
    previousClient.quit().catch(() => previousClient.disconnect());
    await this.checkConfiguration();
  }

  close(): void {
    this.redis.disconnect();
    this.#latestClient.disconnect();
  }

  #connect(settings: RedisSettings): RedisClient {
    const { answerStorageMiB = DEFAULT_RESPONSE_STORAGE_MIB } = parseRedisUrl(settings.url).parameters;
    this.maxResponseBytes = Number(answerStorageMiB) * 1024 * 1024;
    return connectRedis(settings, this.#onError).on('ready', () => void this.checkConfiguration().then(this.#onReady));
  }
}
