import { expect, test } from 'vitest';
import { waitUntil } from './poll.ts';

test('retries after an error or false, and resolves with the first other result', async () => {
  const checks = [() => expect.fail('not ready'), async () => false, () => 0];
  expect(await waitUntil(() => checks.shift()())).toBe(0);
});

test('on timeout, rejects with the last error, even while a call is pending', async () => {
  const checks = [() => expect.fail('last error'), () => new Promise(() => {})];
  await expect(waitUntil(() => checks.shift()(), { timeoutMs: 100 })).rejects.toThrow('last error');
});

test('on abort, names the condition that was not met', async () => {
  const isReady = false;
  await expect(waitUntil(() => isReady, { signal: AbortSignal.timeout(50) })).rejects.toThrow(/not met.*isReady/);
});
