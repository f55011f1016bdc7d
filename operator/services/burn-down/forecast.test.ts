import { expect, test } from 'vitest';
import { DAY_MS } from '../../../core/periods.ts';
import { forecastSpend } from './forecast.ts';

const USD = 1_000_000_000n;
/** Each pair is a day number and the cumulative spend in USD. */
const buildSamples = (...pairs) => pairs.map(([day, usd]) => ({ atMs: day * DAY_MS, spentNanoUsd: BigInt(usd) * USD }));
const MONTHLY_BUDGET = { period: 'month', amountNanoUsd: 100n * USD, endsAtMs: 31 * DAY_MS };
const TOTAL_BUDGET = { ...MONTHLY_BUDGET, period: 'total', endsAtMs: Number.POSITIVE_INFINITY };

test.each([
  ['a constant rate', MONTHLY_BUDGET, buildSamples([0, 0], [4, 20]), 20],
  [
    'from the last week only, ignoring earlier low spend',
    MONTHLY_BUDGET,
    buildSamples([0, 0], [10, 1], [13, 2], [20, 72]),
    22.8,
  ],
  ['spend from before the samples began', MONTHLY_BUDGET, buildSamples([10, 50], [12, 60]), 20],
  ['a Budget that is already exhausted', MONTHLY_BUDGET, buildSamples([0, 0], [4, 120]), 4],
  ['a total Budget beyond the end of the month', TOTAL_BUDGET, buildSamples([0, 0], [5, 5]), 100],
  ['a period that ends first', MONTHLY_BUDGET, buildSamples([0, 0], [10, 10]), null],
  ['no spend', TOTAL_BUDGET, buildSamples([0, 5], [9, 5]), null],
  ['a counter that was corrected downwards', MONTHLY_BUDGET, buildSamples([0, 9], [1, 5]), null],
  ['a date beyond the horizon', { ...TOTAL_BUDGET, amountNanoUsd: 10n ** 18n }, buildSamples([0, 0], [7, 1]), null],
])('forecasts %s', (_, budget, samples, expectedDay) => {
  expect(forecastSpend(samples, budget).runsOutAtMs).toBe(
    expectedDay === null ? null : Math.round(expectedDay * DAY_MS),
  );
});

test('returns undefined if the samples span less than a minute', () => {
  expect(forecastSpend(buildSamples([0, 0], [0.0005, 50]), MONTHLY_BUDGET)).toBeUndefined();
});
