import { expect, test } from 'vitest';
import { getPeriodBounds } from '../../../core/periods.ts';
import type { LedgerAdmin } from '../../../ledger/admin/admin.ts';
import { SpendAggregator } from './spend-aggregator.ts';

const period = getPeriodBounds('month', 'UTC', Date.parse('2027-01-15'));
/** Reads fail for an organization that is not in `spent`, as if its Redis node were down. */
const createMockLedger = (spent): LedgerAdmin => ({
  createReader: (name) => ({
    readCounter: async () => (name in spent ? { spentNanoUsd: spent[name] } : Promise.reject(new Error('down'))),
  }),
});

test("after a restart, the current period's status is the lower bound until every counter has been read", async () => {
  const aggregator = new SpendAggregator('cluster/all', period);
  const status = { period: period.id, spent: '0.00000001' };
  await expect(aggregator.readAllCounters(createMockLedger({ a: 4n }), ['a', 'b'])).rejects.toThrow('down');
  expect(aggregator.getTotal(status).spentNanoUsd).toBe(10n);
  expect(aggregator.getTotal({ ...status, period: 'month:2026-12' }).spentNanoUsd).toBe(4n);
  await aggregator.readAllCounters(createMockLedger({ a: 4n, b: 5n }), ['a', 'b']);
  expect(aggregator.getTotal(status).spentNanoUsd).toBe(9n);
});

test('a counter whose read fails keeps its cached value while the others are updated', async () => {
  const aggregator = new SpendAggregator('cluster/all', period);
  await aggregator.readAllCounters(createMockLedger({ a: 4n, b: 5n }), ['a', 'b']);
  await expect(aggregator.readCounters(createMockLedger({ b: 7n }), ['a', 'b'])).rejects.toThrow('down');
  expect(aggregator.getTotal(undefined).spentNanoUsd).toBe(11n);
});
