import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { decimalSchema } from '../crds/resources/fields.ts';
import { formatUsd, MAX_NANO_USD, toNano } from './money.ts';

test('every amount up to a billion dollars round-trips through formatUsd and toNano', () => {
  fc.assert(fc.property(fc.bigInt(0n, MAX_NANO_USD), (nanoUsd) => toNano(formatUsd(nanoUsd)) === nanoUsd));
  expect([0n, 1n, 250_500_000_000n, -1_500_000_000n].map(formatUsd)).toEqual(['0', '0.000000001', '250.5', '-1.5']);
});

test('a number is parsed by its decimal representation', () => {
  expect([0.1, 250.5, 1.005, 1e-7, '250.50'].map(toNano)).toEqual([
    100_000_000n,
    250_500_000_000n,
    1_005_000_000n,
    100n,
    250_500_000_000n,
  ]);
});

test.each([-1, 1e-10, 1e21, 1_000_000_001, '1,000', '$5', '1e3', ''])('rejects %j as an amount', (amount) => {
  expect(decimalSchema.safeParse(amount).success).toBe(false);
});
