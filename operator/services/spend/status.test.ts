import { expect, test } from 'vitest';
import type { BudgetSpend } from '../../../ledger/reports/reader.ts';
import { buildBudgetStatus, buildThresholdEvent } from './status.ts';

const buildBudget = (spec = {}) => ({
  spec: { amount: 100, period: 'day', action: 'Block', scope: 'Organization', warnAt: [80, 50], ...spec },
});
const toNanoUsd = (amount) => BigInt(Math.round(amount * 1e9));
const buildSpend = (amount, byOwner = {}, endsAt = '2027-01-03T00:00:00Z'): BudgetSpend => ({
  spentNanoUsd: toNanoUsd(amount),
  spentByOwner: new Map(Object.entries(byOwner).map(([owner, value]) => [owner, toNanoUsd(value)])),
  period: { endsAtMs: Date.parse(endsAt) },
});

test.for([
  [{}, 49.99, '49%', undefined],
  [{}, 85, '85%', 80],
  [{}, 99.2, '99%', 100],
  [{ action: 'Warn' }, 99.2, '99%', 80],
  [{ action: 'Warn' }, 150, '150%', 100],
  [{ amount: 0 }, 0, '100%', 100],
])('%j with $%d spent is %s used', ([spec, amount, used, threshold]) => {
  expect(buildBudgetStatus(buildBudget(spec), buildSpend(amount))).toMatchObject({ used, threshold });
});

test('a per-caller Budget reports the highest counter of its current scope', () => {
  const counters = { 'key/a': 30, 'serviceaccount/b': 60, 'pod/from-an-earlier-scope': 70 };
  expect(buildBudgetStatus(buildBudget({ scope: 'Key' }), buildSpend(160, counters))).toMatchObject({
    spent: '60',
    used: '60%',
  });
});

test('each threshold produces one Event per period', () => {
  const getEventReason = (before, after) =>
    buildThresholdEvent(
      buildBudget(),
      buildBudgetStatus(buildBudget(), before),
      buildBudgetStatus(buildBudget(), after),
    )?.reason;
  expect(getEventReason(buildSpend(10), buildSpend(55))).toBe('BudgetThreshold');
  expect(getEventReason(buildSpend(55), buildSpend(79))).toBeUndefined();
  expect(getEventReason(buildSpend(85), buildSpend(100))).toBe('BudgetExhausted');
  expect(getEventReason(buildSpend(85), buildSpend(85, {}, '2027-01-04T00:00:00Z'))).toBe('BudgetThreshold');
});
