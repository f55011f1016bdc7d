/** Reads the records of recent requests. They are keyed by namespace UID, so a recreated namespace starts with none. */

import type { RequestEntry, RequestPage } from '../../core/api/usage.ts';
import { parseRequestIdTimeMs } from '../../core/request-id.ts';
import { toRequestRecord } from '../records.ts';
import type { RedisClient } from '../redis/connection.ts';
import { getKeyPrefix, getRecordIndexKey, getRecordKey } from '../redis/keys.ts';

export interface Namespace {
  name: string;
  uid: string;
}

export interface RequestQuery {
  limit: number;
  failed?: boolean | undefined;
  /** The cursor: `next` from the previous page. */
  before?: string | undefined;
  /** The maximum number of records to scan for one page. */
  maxScanned?: number;
}

const CHUNK_SIZE = 500;
const DEFAULT_MAX_SCANNED = 20_000;

/** An interrupted stream has status 200 and an error code. */
export function hasFailed({ status, code }: RequestEntry): boolean {
  return status >= 400 || code !== null;
}

/** Omits expired records. */
export async function readRecords(
  redis: RedisClient,
  { name, uid }: Namespace,
  ids: string[],
): Promise<RequestEntry[]> {
  if (ids.length === 0) return [];
  const recordJsons = await redis.mget(ids.map((id) => getKeyPrefix(name) + getRecordKey(uid, id)));
  return ids.flatMap((id, index) => {
    const text = recordJsons[index];
    return text ? { organization: name, ...toRequestRecord(id, parseRequestIdTimeMs(id), text) } : [];
  });
}

/** Yields request ids in chunks, most recently completed first. */
export async function* scanRecentIds(
  redis: RedisClient,
  { name, uid }: Namespace,
  chunkSize: number = CHUNK_SIZE,
  before?: string,
): AsyncGenerator<string[]> {
  const key = getKeyPrefix(name) + getRecordIndexKey(uid);
  const cursorIndex = before === undefined ? -1 : await redis.lpos(key, before);
  if (cursorIndex === null) return;
  // New requests shift the list, so a chunk may overlap the previous one.
  const seenIds = new Set<string>();
  for (let start = cursorIndex + 1; ; start += chunkSize) {
    const ids = await redis.lrange(key, start, start + chunkSize - 1);
    const unseenIds = ids.slice(ids.indexOf(before ?? '') + 1).filter((id) => !seenIds.has(id) && seenIds.add(id));
    if (unseenIds.length > 0) yield unseenIds;
    if (ids.length < chunkSize) return;
  }
}

export async function readRequests(
  redis: RedisClient,
  namespace: Namespace,
  { limit, failed, before, maxScanned = DEFAULT_MAX_SCANNED }: RequestQuery,
): Promise<RequestPage> {
  const items: RequestEntry[] = [];
  let scannedCount = 0;
  for await (const ids of scanRecentIds(redis, namespace, failed ? CHUNK_SIZE : limit + 1, before)) {
    for (const record of await readRecords(redis, namespace, ids)) {
      if (failed && !hasFailed(record)) continue;
      if (items.length === limit) return { items, next: items.at(-1)?.request_id ?? null };
      items.push(record);
    }
    scannedCount += ids.length;
    if (scannedCount >= maxScanned) return { items, next: ids.at(-1) ?? null };
  }
  return { items, next: null };
}
