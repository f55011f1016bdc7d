/** Checks the ledger's records against the provider's log, request by request. */

import { toNano } from '../../core/money.ts';
import type { RequestRecord } from '../../ledger/records.ts';
import type { ClientRequest } from './clients.ts';
import { type Dispatch, INPUT_TOKENS } from './provider.ts';

export interface AuditInput {
  requests: ClientRequest[];
  dispatches: Map<number, Dispatch[]>;
  records: RequestRecord[];
  killedAtMs: Map<string, number>;
  failoversAtMs: number[];
}

/** A fault can affect a request that was dispatched within this time of it. */
const FAULT_WINDOW_MS = 30_000;

const computeCost = ({ outputTokens }: Dispatch) => BigInt(INPUT_TOKENS * 10_000 + outputTokens * 20_000);
const isNearFault = ({ atMs }: Dispatch, faultAtMs = Number.NaN) => Math.abs(faultAtMs - atMs) < FAULT_WINDOW_MS;

export function auditRecords({ requests, dispatches, records, killedAtMs, failoversAtMs }: AuditInput) {
  const violations: string[] = [];
  const counts = {
    dispatched: 0,
    'completed, charged exactly': 0,
    'completed as its sidecar was killed, estimated': 0,
    'not completed, estimated': 0,
    'not completed, unbilled': 0,
    'admitted but never dispatched, estimated': 0,
    'idempotent, repeated after its sidecar was killed': 0,
    'idempotent, repeated after a failover': 0,
  };
  const requestsByKey = Map.groupBy(requests, ({ apiKey }) => `key/key-${apiKey}`);
  const recordsByRequest = Map.groupBy(records, ({ caller, created_at }) =>
    requestsByKey.get(caller).findLast(({ startedAtMs }) => startedAtMs <= Date.parse(created_at)),
  );

  for (const request of requests) {
    const reportViolation = (text: string) =>
      violations.push(
        `request ${request.number} ${text}: ${JSON.stringify([request, requestDispatches, requestRecords])}`,
      );
    const requestRecords = recordsByRequest.get(request) ?? [];
    const requestDispatches = dispatches.get(request.number) ?? [];
    const unmatched = [...requestRecords];
    const takeRecord = (matches: (record: RequestRecord) => boolean) => {
      const index = unmatched.findIndex(matches);
      return index >= 0 && unmatched.splice(index, 1)[0];
    };
    const wasKilled = (dispatch: Dispatch) => isNearFault(dispatch, killedAtMs.get(dispatch.sidecar));
    const completed = requestDispatches.filter((dispatch) => dispatch.completed);
    counts.dispatched += requestDispatches.length;

    if (request.outcome === 'no response') reportViolation('received no response');
    if (
      request.requestId &&
      requestRecords.find(({ request_id }) => request_id === request.requestId)?.estimated !== false
    )
      reportViolation('received a response but was not charged exactly');
    // Two dispatches can cost the same, so those that must have an exact record are matched first.
    for (const dispatch of completed.toSorted((a, b) => Number(wasKilled(a)) - Number(wasKilled(b)))) {
      if (takeRecord(({ estimated, cost }) => !estimated && toNano(cost) === computeCost(dispatch)))
        counts['completed, charged exactly']++;
      else if (wasKilled(dispatch) && takeRecord(({ estimated }) => estimated))
        counts['completed as its sidecar was killed, estimated']++;
      else reportViolation('was completed but not charged');
    }
    for (const _ of requestDispatches.filter((dispatch) => !dispatch.completed)) {
      const record = takeRecord(({ estimated, cost }) => estimated || cost === '0');
      if (record) counts[record.estimated ? 'not completed, estimated' : 'not completed, unbilled']++;
      else reportViolation('was dispatched but has no record');
    }
    for (const { code, cost } of unmatched) {
      if (code === 'sidecar_lost') counts['admitted but never dispatched, estimated']++;
      else if (cost !== '0') reportViolation('was charged for more than the provider served');
    }
    for (const dispatch of request.hasIdempotencyKey ? completed.slice(0, -1) : []) {
      if (wasKilled(dispatch)) counts['idempotent, repeated after its sidecar was killed']++;
      else if (failoversAtMs.some((atMs) => isNearFault(dispatch, atMs)))
        counts['idempotent, repeated after a failover']++;
      else reportViolation('was charged twice under one idempotency key');
    }
  }
  return { violations, counts };
}
