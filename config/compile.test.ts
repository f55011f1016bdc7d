import { expect, test } from 'vitest';
import { compileConfig } from './compile.ts';

test("lowering a second Wallet's credit does not activate its outage allowance", () => {
  const buildWallet = (name, amount, outageAllowance) => ({
    kind: 'Wallet',
    metadata: { name },
    spec: { credits: [{ id: 'first', amount }], outageAllowance },
  });
  const { config } = compileConfig([buildWallet('a', 100, 1), buildWallet('b', 99, 50)], { name: 'shop' });
  expect(config.wallet).toEqual({ creditsNanoUsd: '99000000000', outageAllowanceNanoUsd: '1000000000' });
});
