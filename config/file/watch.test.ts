import { appendFileSync, mkdirSync, mkdtempSync, renameSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect, onTestFinished, test, vi } from 'vitest';
import { waitUntil } from '../../test/harness/poll.ts';
import { takeSnapshot } from './snapshot.ts';
import { watchConfig } from './watch.ts';

const buildManifest = (kind, name, spec) =>
  `---\napiVersion: bursar.dev/v1alpha1\nkind: ${kind}\nmetadata: {name: ${name}}\nspec: ${spec}\n`;
const buildWallet = (amount) => buildManifest('Wallet', 'wallet', `{credits: [{id: a, amount: ${amount}}]}`);
const buildBudget = (name, amount) => buildManifest('Budget', name, `{amount: ${amount}, period: day}`);

/** Watches a $1 Wallet and a $1 Budget in a ConfigMap volume layout. `applied` has a summary of each applied config. */
async function startWatcher({ removalDebounceMs = 0 } = {}) {
  const directory = mkdtempSync(join(tmpdir(), 'bursar-watch-'));
  const resolvePath = (name) => join(directory, name);
  const publishVersion = (version, text) => {
    mkdirSync(resolvePath(version));
    writeFileSync(resolvePath(`${version}/bursar.yaml`), text);
    symlinkSync(version, resolvePath('..data_tmp'));
    renameSync(resolvePath('..data_tmp'), resolvePath('..data'));
  };
  const file = resolvePath('bursar.yaml');
  publishVersion('..1', buildWallet(1) + buildBudget('daily', 1));
  symlinkSync('..data/bursar.yaml', file);

  const applied = [];
  const apply = async ({ wallet, budgets }) => {
    const limits = budgets.map(({ name, amountNanoUsd }) => `${name}=${amountNanoUsd / 1e9}`);
    applied.push([`wallet=${wallet.creditsNanoUsd / 1e9}`, ...limits].join(' '));
  };
  const log = { info: vi.fn(), warn: vi.fn(), error: vi.fn() };
  const controller = new AbortController();
  const initial = await takeSnapshot(file, 'default');
  const done = watchConfig({
    file,
    namespace: 'default',
    initial,
    apply,
    log,
    signal: controller.signal,
    pollIntervalMs: 10,
    removalDebounceMs,
  });
  onTestFinished(async () => {
    controller.abort();
    await done;
    rmSync(directory, { recursive: true });
  });
  return {
    file,
    resolvePath,
    publishVersion,
    applied,
    log,
    waitForConfig: (text) => waitUntil(() => expect(applied.at(-1)).toBe(text)),
  };
}

test('reloads after an in-place write, a ConfigMap update and a rename', async () => {
  const { file, resolvePath, publishVersion, waitForConfig } = await startWatcher();
  writeFileSync(file, buildWallet(1) + buildBudget('daily', 2));
  await waitForConfig('wallet=1 daily=2');
  publishVersion('..2', buildWallet(1) + buildBudget('daily', 3));
  await waitForConfig('wallet=1 daily=3');
  writeFileSync(resolvePath('saved'), buildWallet(2));
  renameSync(resolvePath('saved'), file);
  await waitForConfig('wallet=2');
});

test('keeps the last valid config while the file is invalid or missing, and logs the error', async () => {
  const { file, applied, log, waitForConfig } = await startWatcher();
  const waitForError = (text) =>
    waitUntil(() => expect(log.error.mock.lastCall[0].errors).toEqual([expect.stringContaining(text)]));
  writeFileSync(file, buildWallet(1) + buildBudget('daily', 'lots'));
  await waitForError('bursar.yaml:10: error: Budget "daily" spec.amount');
  rmSync(file);
  await waitForError('no such file');
  expect(applied).toEqual([]);
  writeFileSync(file, buildWallet(1) + buildBudget('daily', 2));
  await waitForConfig('wallet=1 daily=2');
});

test('applies nothing from a writer that pauses before the Budget', async () => {
  const { file, applied, waitForConfig } = await startWatcher({ removalDebounceMs: 600_000 });
  writeFileSync(file, buildWallet(2));
  // Wait for twice the time that the watcher needs to load the partial file.
  for (const _ of [1, 2]) await takeSnapshot(file, 'default');
  appendFileSync(file, buildBudget('daily', 2));
  await waitForConfig('wallet=2 daily=2');
  expect(applied).toHaveLength(1);
});

test('applies nothing from a writer that pauses before an optional field', async () => {
  const { file, applied, waitForConfig } = await startWatcher({ removalDebounceMs: 600_000 });
  const buildPrefix = (amount) =>
    buildWallet(1) + buildManifest('Budget', 'daily', `\n  amount: ${amount}\n  period: day`);
  writeFileSync(file, `${buildPrefix(2)}  scope: Key\n`);
  await waitForConfig('wallet=1 daily=2');
  writeFileSync(file, buildPrefix(3));
  for (const _ of [1, 2]) await takeSnapshot(file, 'default');
  appendFileSync(file, '  scope: Key\n');
  await waitForConfig('wallet=1 daily=3');
  expect(applied).toHaveLength(2);
});

test('retains a Budget removed from the end of the file until the same content is saved again', async () => {
  const { file, log, waitForConfig } = await startWatcher();
  writeFileSync(file, buildWallet(2));
  await waitForConfig('wallet=2 daily=1');
  expect(log.warn.mock.lastCall).toEqual([{ file, limits: ['daily'] }, expect.stringContaining('half-written')]);
  appendFileSync(file, buildBudget('other', 5));
  await waitForConfig('wallet=2 other=5 daily=1');
  writeFileSync(file, buildWallet(2) + buildBudget('other', 5));
  await waitForConfig('wallet=2 other=5');
});

test('drops a Budget that was deleted from the middle of the file', async () => {
  const { file, waitForConfig } = await startWatcher();
  appendFileSync(file, buildBudget('other', 5));
  await waitForConfig('wallet=1 daily=1 other=5');
  writeFileSync(file, buildWallet(1) + buildBudget('other', 5));
  await waitForConfig('wallet=1 other=5');
});
