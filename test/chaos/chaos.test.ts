import { expect, test } from 'vitest';
import { auditRecords } from './audit.ts';
import { runChaos } from './chaos.ts';

const seed = Number(process.env.SEED ?? 2);

test(`the ledger agrees with the provider's log after every kind of fault (SEED=${seed})`, {
  timeout: 300_000,
}, async () => {
  const { violations, counts, outcomes } = await runChaos({
    seed,
    requestCount: 2500,
    perSecond: 200,
    maxFaultIntervalMs: 1000,
  });
  expect(violations.slice(0, 5)).toEqual([]);
  expect(counts['completed, charged exactly']).toBeGreaterThan(2000);
  expect(counts['not completed, estimated']).toBeGreaterThan(0);
  expect(outcomes.replayed).toBeGreaterThan(0);
  expect(outcomes['over budget']).toBeGreaterThan(0);
});

const dispatch = { sidecar: 'one', atMs: 0, outputTokens: 20, completed: true };
const record = { caller: 'key/key-0', created_at: new Date(1).toISOString(), estimated: false, cost: '0.0005' };

test.each([
  ['was completed but not charged', [dispatch], []],
  ['was completed but not charged', [dispatch], [{ ...record, estimated: true }]],
  ['was charged for more', [dispatch], [record, record]],
  ['was dispatched but has no record', [{ ...dispatch, completed: false }], []],
  ['was charged twice', [dispatch, dispatch], [record, record]],
])('the audit detects a request that %s', (expectedViolation, dispatches, records) => {
  const requests = [{ number: 0, apiKey: 0, startedAtMs: 0, hasIdempotencyKey: true, outcome: 'completed' }];
  const input = { requests, records, dispatches: new Map([[0, dispatches]]), killedAtMs: new Map(), failoversAtMs: [] };
  expect(auditRecords(input as never).violations[0]).toContain(expectedViolation);
});
