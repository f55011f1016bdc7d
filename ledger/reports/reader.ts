/** Read-only access to one organization's balances and records. */

import type { BudgetConfig } from '../../config/sidecar-config.ts';
import { getPeriodBounds, type PeriodBounds } from '../../core/periods.ts';
import { parseRequestIdTimeMs, REQUEST_ID_PATTERN } from '../../core/request-id.ts';
import { type RequestRecord, toRequestRecord } from '../records.ts';
import type { RedisClient } from '../redis/connection.ts';
import {
  FIELD,
  formatRejectionMarker,
  getBudgetKey,
  getKeyPrefix,
  getRecordKey,
  getStoredStateKey,
  KEY,
  WALLET_KEY,
} from '../redis/keys.ts';
import type { CounterId, ResolvedLimits } from '../resolved-limits.ts';
import type { BucketLevel } from '../scripts/outcomes.ts';
import { runScript } from '../scripts/run-script.ts';

export interface Spend {
  spentNanoUsd: bigint;
  heldNanoUsd: bigint;
}

export interface BudgetSpend extends Spend {
  period: PeriodBounds;
  /** For a Budget with Key or Pod scope, the spend of each caller or pod, keyed by `key/NAME`, `pod/NAME` and so on. */
  spentByOwner: Map<string, bigint>;
  /** Whether the Budget rejected a request in this period while its amount was `amountNanoUsd`. */
  hasRejected?(amountNanoUsd: bigint): boolean;
}

const SCOPED_SPENT_PREFIX = `${FIELD.spent}:`;

function toSpend(spent: string | null | undefined, held: string | null | undefined): Spend {
  return { spentNanoUsd: BigInt(spent ?? 0), heldNanoUsd: BigInt(held ?? 0) };
}

export class LedgerReader {
  readonly #redis: RedisClient;
  readonly #organization: string;
  readonly #prefix: string;

  constructor(redis: RedisClient, organization: string) {
    this.#redis = redis;
    this.#organization = organization;
    this.#prefix = getKeyPrefix(organization);
  }

  async readCounter({ key, scopeSuffix }: CounterId): Promise<Spend> {
    const fields = [FIELD.spent + scopeSuffix, FIELD.held + scopeSuffix];
    const [spent, held] = await this.#redis.hmget(this.#prefix + key, ...fields);
    return toSpend(spent, held);
  }

  readWallet(): Promise<Spend> {
    return this.readCounter({ key: WALLET_KEY, scopeSuffix: '' });
  }

  /** Returns an opaque value that changes after any charge, and after a Budget's first rejection. */
  async readActivityToken(): Promise<string> {
    const [wallet, rejections] = await Promise.all([
      this.readWallet(),
      this.#redis.hvals(this.#prefix + KEY.rejections),
    ]);
    return [wallet.spentNanoUsd, ...rejections].join();
  }

  /** The returned totals cover the whole organization, regardless of the Budget's scope. */
  async readBudget(budget: Pick<BudgetConfig, 'name' | 'period' | 'timeZone'>, atMs: number): Promise<BudgetSpend> {
    const period = getPeriodBounds(budget.period, budget.timeZone, atMs);
    const key = getBudgetKey(budget.name, period.id);
    const [fields, rejectionMarker] = await Promise.all([
      this.#redis.hgetall(this.#prefix + key),
      this.#redis.hget(this.#prefix + KEY.rejections, budget.name),
    ]);
    const hasRejected = (amountNanoUsd: bigint): boolean =>
      rejectionMarker === formatRejectionMarker(key, amountNanoUsd);
    const spentByOwner = new Map<string, bigint>();
    for (const [field, amount] of Object.entries(fields)) {
      if (field.startsWith(SCOPED_SPENT_PREFIX))
        spentByOwner.set(field.slice(SCOPED_SPENT_PREFIX.length), BigInt(amount));
    }
    return { period, ...toSpend(fields[FIELD.spent], fields[FIELD.held]), spentByOwner, hasRejected };
  }

  async readBucketLevels({ buckets, bucketsJson }: ResolvedLimits, caller: string): Promise<BucketLevel[]> {
    const levels = (await runScript(this.#redis, 'bucketUsage', this.#organization, [bucketsJson, caller])) as Buffer[];
    return buckets.map((bucket, index) => ({ bucket, used: Number(String(levels[index])) }));
  }

  async readRequest(namespaceUid: string, id: string): Promise<RequestRecord | undefined> {
    if (!REQUEST_ID_PATTERN.test(id)) return undefined;
    const recordJson = await this.#redis.get(this.#prefix + getRecordKey(namespaceUid, id));
    return recordJson === null ? undefined : toRequestRecord(id, parseRequestIdTimeMs(id), recordJson);
  }

  /** Returns, for each id, the endpoint at which this organization created that state, or null. */
  readStoredStateEndpoints(namespaceUid: string, ids: string[]): Promise<(string | null)[]> {
    return this.#redis.mget(ids.map((id) => this.#prefix + getStoredStateKey(namespaceUid, id)));
  }
}
