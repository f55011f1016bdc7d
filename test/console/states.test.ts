import { describe, expect, test } from 'vitest';
import { waitUntil } from '../harness/poll.ts';
import {
  cluster,
  getRegion,
  IS_SKIPPED,
  openSignedIn,
  readText,
  requestBudgetIncrease,
  useConsole,
} from './fixture.ts';

useConsole();

describe.skipIf(IS_SKIPPED)('console states', () => {
  test('explains each empty view', async () => {
    const page = await openSignedIn('approver', '?organization=idle');
    await waitUntil(async () =>
      expect(await readText(getRegion(page, 'Spend over time'))).toContain('Nothing was spent on these days'),
    );
    await waitUntil(async () => expect(await readText(getRegion(page, 'Wallet'))).toContain('Unlimited'));
    const emptyMessages = {
      Budgets: 'No budgets yet',
      Requests: 'No recent requests',
      Approvals: 'Nothing is waiting',
    };
    for (const [name, text] of Object.entries(emptyMessages)) {
      await page.getByRole('navigation').getByRole('link', { name }).click();
      await waitUntil(async () => expect(await readText(page.getByRole('main'))).toContain(text));
    }
    const unauthorizedPage = await openSignedIn('unauthorized-user');
    await waitUntil(async () =>
      expect(await readText(unauthorizedPage.getByRole('main'))).toContain('No organizations to show'),
    );
  });

  test('fits a phone viewport, and follows the system theme until another is selected', async () => {
    // The Approvals view has a table only if a request has been decided.
    const requestName = await requestBudgetIncrease('denied', 'Just in case');
    const voteArgs = ['-n', 'gated', 'annotate', 'approvalrequest', requestName, 'bursar.dev/vote=deny'];
    await cluster.kubectl(voteArgs, { as: 'approver' });
    const page = await openSignedIn('approver', '?by=model', {
      viewport: { width: 340, height: 700 },
      colorScheme: 'dark',
    });
    for (const name of ['Overview', 'Budgets', 'Requests', 'Approvals']) {
      if (name !== 'Overview') await page.getByRole('navigation').getByRole('link', { name }).click();
      await page.getByRole('heading', { name, level: 1 }).waitFor();
      await page.locator('tbody').first().waitFor();
      expect(await page.evaluate(() => document.documentElement.scrollWidth), name).toBe(340);
    }
    const getBackgroundColor = () => page.evaluate(() => getComputedStyle(document.body).backgroundColor);
    expect(await getBackgroundColor()).toBe('rgb(14, 17, 22)');
    await page.getByLabel('Theme').selectOption('light');
    await page.reload();
    await waitUntil(async () => expect(await getBackgroundColor()).toBe('rgb(246, 247, 249)'));
  });

  test('shows a loading state, then an error, and recovers on retry', async () => {
    const page = await openSignedIn('approver', 'requests');
    const interceptedRoute = Promise.withResolvers();
    await page.route('**/v1/burn-downs', interceptedRoute.resolve, { times: 1 });
    await page.getByRole('link', { name: 'Budgets' }).click();
    await page.getByRole('status', { name: 'Loading' }).waitFor();
    await (await interceptedRoute.promise).abort();
    await waitUntil(async () =>
      expect(await readText(page.getByRole('alert'))).toContain('The operator cannot be reached'),
    );
    await page.getByRole('button', { name: 'Try again' }).click();
    await page.getByRole('link', { name: 'everything' }).waitFor();
  });

  // This test must be last, because it stops Redis.
  test('shows an unavailable ledger as an error, never as zero spend', async () => {
    await cluster.redis.stop();
    const page = await openSignedIn('approver', '?organization=shop');
    await waitUntil(async () =>
      expect(await readText(getRegion(page, 'Spend over time'))).toContain('cannot read Redis'),
    );
    await waitUntil(async () =>
      expect(await readText(getRegion(page, 'Budgets at risk'))).toContain('could not be loaded'),
    );
    await waitUntil(async () => expect(await readText(getRegion(page, 'Wallet'))).toContain('Unknown'));
    expect(await page.getByRole('main').innerText()).not.toContain('$');
  });
});
