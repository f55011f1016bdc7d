/** The operator's ledger client, which covers all organizations. */

import { LEASE_TIMING, type LeaseTiming } from '../client/lease.ts';
import { connectRedis, type RedisClient, type RedisSettings } from '../redis/connection.ts';
import { FIELD, getKeyPrefix, KEY, META_KEY } from '../redis/keys.ts';
import { LedgerReader } from '../reports/reader.ts';
import { runScript } from '../scripts/run-script.ts';

export interface LiveSidecar {
  id: string;
  configVersion: string;
}

/** While Redis is unavailable, each asynchronous method rejects within a few seconds. */
export class LedgerAdmin {
  readonly redis: RedisClient;
  readonly #timing: LeaseTiming;
  /** By organization: the first and latest time of the current run of successful replies from its Redis node. */
  readonly #connectivity = new Map<string, { sinceMs: number; lastMs: number }>();

  constructor(settings: RedisSettings, onError: (error: Error) => void, timing: LeaseTiming = LEASE_TIMING) {
    this.redis = connectRedis(settings, onError);
    this.#timing = timing;
  }

  createReader(organization: string): LedgerReader {
    return new LedgerReader(this.redis, organization);
  }

  /** Reads Redis' clock, which determines period boundaries. */
  async readTimeMs(): Promise<number> {
    const [seconds, microseconds] = await this.redis.time();
    return Number(seconds) * 1000 + Math.floor(Number(microseconds) / 1000);
  }

  /** Lets a sidecar that is disconnected from the operator detect that its config is stale. Idempotent. */
  async publishConfigVersion(organization: string, version: string): Promise<void> {
    const key = getKeyPrefix(organization) + META_KEY;
    if ((await this.redis.hget(key, FIELD.configVersion)) === version) return;
    await this.redis.hset(key, FIELD.configVersion, version, FIELD.configPublishedAt, await this.readTimeMs());
  }

  async listLiveSidecars(organization: string): Promise<LiveSidecar[]> {
    const prefix = getKeyPrefix(organization);
    const cutoffMs = (await this.readTimeMs()) - this.#timing.leaseMs;
    const ids = await this.redis.zrangebyscore(prefix + KEY.leases, cutoffMs, '+inf');
    return Promise.all(
      ids.map(async (id) => ({
        id,
        configVersion: (await this.redis.hget(prefix + KEY.sidecar + id, FIELD.sidecarVersion)) ?? '',
      })),
    );
  }

  /**
   * Reaps the holds of sidecars whose lease has expired, and returns the number of holds. Call it every few seconds: it
   * reaps only after calls have reached Redis continuously for `minUptimeMs`.
   */
  async reap(organization: string): Promise<number> {
    const { leaseMs, minUptimeMs } = this.#timing;
    const previous = this.#connectivity.get(organization);
    this.#connectivity.delete(organization);
    const nowMs = await this.readTimeMs();
    await this.redis.exists(getKeyPrefix(organization) + KEY.leases);
    const lastMs = performance.now();
    const sinceMs = previous && lastMs - previous.lastMs < minUptimeMs ? previous.sinceMs : lastMs;
    this.#connectivity.set(organization, { sinceMs, lastMs });
    if (lastMs - sinceMs < minUptimeMs) return 0;
    return (await runScript(this.redis, 'reap', organization, [nowMs - leaseMs])) as number;
  }

  close(): void {
    this.redis.disconnect();
  }
}
