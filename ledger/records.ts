/** The record that the ledger stores for each admitted request. */

import type { RequestEntry } from '../core/api/usage.ts';
import { formatUsd } from '../core/money.ts';

/** The dimensions by which the usage history aggregates charges. */
export type UsageRowKey = [caller: string, workload: string, provider: string, model: string];

/** The format that the sidecar's API and the management API return. */
export type RequestRecord = Omit<RequestEntry, 'organization'>;
/** Stored in the same format as it is returned. */
export type AttemptRecord = RequestRecord['attempts'][number];

/** The stored format. `orphans.lua` writes the same format for a request whose hold was reaped. */
export interface StoredRecord {
  row: UsageRowKey;
  /** The model name in the request. The record of a reaped request has only the provider's model, in `row`. */
  model?: string;
  status: number;
  code?: string | undefined;
  /** Nano-dollars. */
  cost: string;
  estimated: boolean;
  usage: [input: number, cacheRead: number, cacheWrite: number, output: number];
  attempts?: AttemptRecord[];
}

/** Writes the stored JSON. The keys are listed explicitly so that renaming a property cannot change them. */
export function serializeRecord({ row, model, status, code, cost, estimated, usage, attempts }: StoredRecord): string {
  return JSON.stringify({ row, model, status, code, cost, estimated, usage, attempts });
}

export function toRequestRecord(id: string, createdAtMs: number, recordJson: string): RequestRecord {
  const { row, model, status, code, cost, estimated, usage, attempts = [] } = JSON.parse(recordJson) as StoredRecord;
  return {
    request_id: id,
    created_at: new Date(createdAtMs).toISOString(),
    status,
    code: code ?? null,
    caller: row[0],
    workload: row[1],
    model: model ?? row[3],
    provider: row[2],
    provider_model: row[3],
    cost: formatUsd(BigInt(cost)),
    estimated,
    usage: { input: usage[0], cache_read: usage[1], cache_write: usage[2], output: usage[3] },
    attempts,
  };
}
