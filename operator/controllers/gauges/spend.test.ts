import { expect, test } from 'vitest';
import { selectTopByCost } from './spend.ts';

test('workloads beyond the 20 most expensive are summed into one "other" series', () => {
  const items = Array.from({ length: 100 }, (_, index) => ({
    workload: `Job/${index % 50}`,
    cost: String(index % 50),
  }));
  const samples = selectTopByCost('shop', items, ['workload']);
  expect(samples).toHaveLength(21);
  expect(samples[0]).toEqual([['shop', 'Job/49'], 98]);
  expect(samples[20]).toEqual([['shop', 'other'], 870]);
});
