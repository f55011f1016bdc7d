import { describe, expect, test } from 'vitest';
import { waitUntil } from '../harness/poll.ts';
import {
  callApi,
  cluster,
  getRegion,
  IS_SKIPPED,
  MARKUP,
  openConsole,
  openSignedIn,
  readText,
  requestBudgetIncrease,
  signInAtIssuer,
  useConsole,
} from './fixture.ts';

useConsole();

const GATED_NAMESPACE_PATH = '/apis/bursar.dev/v1alpha1/namespaces/gated';
const getBudgetAmount = async (name: string) =>
  (await cluster.api.get(`${GATED_NAMESPACE_PATH}/budgets/${name}`)).spec.amount;
const getRequestCard = (page, name: string) => page.getByRole('article', { name: `Change Budget “${name}”` });

describe.skipIf(IS_SKIPPED)('approvals in the console', () => {
  test('an approver reads the change, approves it by keyboard, and sees it applied', async () => {
    await requestBudgetIncrease('raised', 'For the launch');
    const page = await openSignedIn('approver', 'approvals');
    const card = getRequestCard(page, 'raised');
    await waitUntil(async () =>
      expect(await readText(card.getByRole('row').last())).toBe('spec.amount $100.00 $250.00'),
    );
    await waitUntil(async () =>
      expect(await readText(card.getByRole('listitem'))).toMatch(/^requester asked .* For the launch$/),
    );
    await waitUntil(async () => expect(await readText(page.getByRole('navigation'))).toContain('1 waiting'));

    await card.getByLabel('Reason').fill('Agreed');
    await page.keyboard.press('Tab');
    await page.keyboard.press('Enter');
    await waitUntil(async () => expect(await readText(card)).toMatch(/Applied .* approver approved .* Agreed/));
    await waitUntil(async () => expect(await readText(page.getByRole('navigation'))).not.toContain('waiting'));
    expect(await getBudgetAmount('raised')).toBe(250);
    await card.getByRole('link', { name: 'See the budget' }).click();
    await waitUntil(async () => expect(await readText(getRegion(page, 'Left'))).toContain('of $250.00 a month'));
  });

  test('a denial needs a reason, and changes nothing', async () => {
    const id = await requestBudgetIncrease('denied', 'Just in case');
    const page = await openSignedIn('approver', `approvals/gated/${id}`);
    await page.getByRole('button', { name: 'Deny' }).click();
    await waitUntil(async () => expect(await readText(page.getByRole('alert'))).toContain('Give a reason'));
    await page.keyboard.type('Not this quarter');
    await page.getByRole('button', { name: 'Deny' }).click();
    await waitUntil(async () =>
      expect(await readText(getRequestCard(page, 'denied'))).toMatch(/Denied .* approver denied .* Not this quarter/),
    );
    expect(await getBudgetAmount('denied')).toBe(100);
    await page.getByRole('link', { name: 'Approvals' }).click();
    await waitUntil(async () =>
      expect(await readText(getRegion(page, 'Decided'))).toContain('“denied” gated requester Denied'),
    );
  });

  test('a viewer cannot approve, nor can a token without the scope, and a user without roles sees nothing', async () => {
    const id = await requestBudgetIncrease('watched', 'More, please');
    const page = await openSignedIn('viewer', 'approvals');
    await waitUntil(async () =>
      expect(await readText(getRequestCard(page, 'watched'))).toContain(
        'You cannot vote: that takes the ClusterRole bursar-approver',
      ),
    );
    expect(await page.getByRole('main').getByRole('button').count()).toBe(0);
    const vote = await callApi(page, 'viewer', `/v1/organizations/gated/approval-requests/${id}/approve`, 'POST');
    expect(vote).toMatchObject({ status: 403, error: { code: 'permission' } });
    expect(await callApi(page, 'unauthorized-user', '/v1/approval-requests')).toEqual({ status: 200, items: [] });

    const readerPage = await openConsole(`approvals/gated/${id}`);
    await signInAtIssuer(readerPage, { sub: 'controller', groups: ['finance'], scope: 'bursar:read' });
    await waitUntil(async () =>
      expect(await readText(getRequestCard(readerPage, 'watched'))).toContain(
        'your token lacks the scope bursar:approve',
      ),
    );
    expect((await cluster.api.get(`${GATED_NAMESPACE_PATH}/approvalrequests/${id}`)).spec.votes ?? []).toEqual([]);
  });

  test('markup in names, values and reasons is rendered as text', async () => {
    const id = await requestBudgetIncrease('marked', MARKUP, { note: MARKUP });
    const page = await openConsole(`approvals/gated/${id}`);
    await signInAtIssuer(page, { sub: MARKUP, groups: ['finance'] });
    await page.getByLabel('Reason').fill(MARKUP);
    await page.getByRole('button', { name: 'Approve' }).click();
    await waitUntil(async () => expect(await readText(getRequestCard(page, 'marked'))).toContain('Applied'));
    await waitUntil(async () => expect(await readText(page.locator('ins').last())).toBe(MARKUP));
    expect(await page.locator('blockquote, .name').allInnerTexts()).toEqual([
      MARKUP,
      'requester',
      MARKUP,
      MARKUP,
      MARKUP,
    ]);
    expect(await page.locator('main img, main b').count()).toBe(0);
  });
});
