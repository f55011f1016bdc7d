import { Redis } from 'ioredis';
import { describe, expect, test } from 'vitest';
import { DAY_MS } from '../../core/periods.ts';
import { BudgetHistory } from '../../ledger/reports/budget-history.ts';
import { waitUntil } from '../harness/poll.ts';
import {
  callApi,
  cluster,
  getRegion,
  IS_SKIPPED,
  MARKUP,
  openSignedIn,
  readText,
  smartRequestId,
  useConsole,
} from './fixture.ts';

useConsole();

const formatDate = (ms: number) => new Date(ms).toLocaleDateString('en-US', { dateStyle: 'medium', timeZone: 'UTC' });

describe.skipIf(IS_SKIPPED)('spend in the console', () => {
  test("the overview shows the ledger's totals, and its chart is keyboard accessible", async () => {
    const page = await openSignedIn('approver');
    await waitUntil(async () => expect(await readText(getRegion(page, 'Last 30 days'))).toContain('$5.00 3 requests'));
    await getRegion(page, 'Top spenders').getByRole('link', { name: 'shop' }).click();
    await waitUntil(async () => expect(await readText(getRegion(page, 'Wallet'))).toContain('$995.00 of $1,000.00'));
    await waitUntil(async () => expect(await readText(getRegion(page, 'Spending now'))).toContain('Pod/checkout'));

    await page.getByLabel('Group').selectOption('model');
    expect(new URL(page.url()).search).toBe('?organization=shop&by=model');
    await waitUntil(async () =>
      expect(await readText(getRegion(page, 'Top spenders').locator('tbody'))).toBe(
        `${MARKUP} 1 $3.00 60% small 2 $2.00 40%`,
      ),
    );
    const chart = page.getByRole('slider', { name: 'Spend per day by model' });
    const { items } = await callApi(page, 'approver', `/v1/usage?by=day&from=2020-01-01`);
    await chart.press('Home');
    await waitUntil(async () => expect(await readText(chart)).toContain('Total $0.00'));
    await chart.press('End');
    // If midnight has passed since the requests, their spend is on the previous day.
    if (!(await chart.innerText()).includes(formatDate(Date.parse(items[0].day)))) await chart.press('ArrowLeft');
    await waitUntil(async () =>
      expect(await chart.getAttribute('aria-valuetext')).toContain(`${MARKUP} $3.00, small $2.00, Total $5.00`),
    );
    await page.keyboard.press('Tab');
    await page.keyboard.press('Enter');
    await waitUntil(async () =>
      expect(await readText(getRegion(page, 'Spend over time').getByRole('table'))).toContain('$3.00 $2.00 $5.00'),
    );
  });

  test('each budget has the history of its own counter', async () => {
    const page = await openSignedIn('approver', 'budgets');
    const expected = {
      'organizations/shop/burn-downs/everything': '5',
      'organizations/shop/burn-downs/cheap-only': '2',
      'organizations/shop/burn-downs/other-app': '0',
      'organizations/shop/burn-downs/per-caller': '5',
      'burn-downs/company': '5',
    };
    for (const [path, spent] of Object.entries(expected)) {
      // The last reading is the live value. The previous one was recorded by the operator.
      await waitUntil(async () =>
        expect((await callApi(page, 'approver', `/v1/${path}`)).readings?.at(-2)?.spent).toBe(spent),
      );
      expect((await callApi(page, 'viewer', `/v1/${path}`)).status).toBe(404);
    }
    const { items } = await callApi(page, 'viewer', '/v1/burn-downs');
    expect(new Set(items.map(({ organization }) => organization))).toEqual(new Set(['gated']));

    await page.reload();
    await waitUntil(async () =>
      expect(await readText(page.getByRole('row').nth(1))).toContain(
        'advisory shop $4.00 in total $5.00 125% Exceeded',
      ),
    );
    await waitUntil(async () =>
      expect(await readText(page.getByRole('row', { name: 'other-app' }))).toContain(
        'app=search $20.00 in total $0.00 0%',
      ),
    );
    await page.getByRole('link', { name: 'per-caller' }).click();
    await waitUntil(async () =>
      expect(await readText(getRegion(page, 'Spend by caller'))).toContain('serviceaccount/default $5.00 $35.00'),
    );
    await page.goBack();
    await page.getByRole('link', { name: 'hourly' }).click();
    await waitUntil(async () => expect(await readText(getRegion(page, 'Resets'))).toMatch(/:00 GMT\+5:30$/));
    await page.goBack();
    await page.getByRole('link', { name: 'company' }).click();
    await waitUntil(async () => expect(await readText(getRegion(page, 'Left'))).toContain('$495.00'));
  });

  test('a budget shows the date on which it will run out', async () => {
    // $2 in the last 8 days, so the remaining $48 last 192 days.
    const redis = new Redis(cluster.redis.url);
    const counter = { name: 'cheap-only', period: 'total', timeZone: 'UTC', scope: 'Organization' };
    const sinceMs = Date.now() - 8 * DAY_MS;
    await new BudgetHistory(redis, 'shop', counter).add({ atMs: sinceMs, spentNanoUsd: 0n });
    redis.disconnect();

    const page = await openSignedIn('approver', 'budgets');
    const pendingResponse = page.waitForResponse('**/burn-downs/cheap-only');
    await page.getByRole('link', { name: 'cheap-only' }).click();
    const { readAt, forecast } = await (await pendingResponse).json();
    expect(Date.parse(forecast.runsOutAt)).toBe(sinceMs + 25 * (Date.parse(readAt) - sinceMs));
    const date = formatDate(Date.parse(forecast.runsOutAt));
    await waitUntil(async () =>
      expect(await readText(getRegion(page, 'Runs out'))).toBe(
        `Runs out ${date} at $0.25 a day, as in the last 8 days`,
      ),
    );
    await page.getByRole('button', { name: 'Show table' }).click();
    await waitUntil(async () => expect(await readText(page.getByRole('row').nth(1))).toMatch(/UTC \$50\.00$/));
    // The chart's forecast covers 90 days.
    await waitUntil(async () => expect(await readText(page.getByRole('row').last())).toMatch(/UTC \$25\.5\d$/));
  });

  test('a request is found from a pasted header, and an invalid id shows the expected format', async () => {
    const page = await openSignedIn('approver', 'requests');
    await waitUntil(async () => expect(await page.locator('tbody tr').count()).toBe(3));
    await page.getByLabel('Request id').fill(`x-request-id: ${smartRequestId} `);
    await page.keyboard.press('Enter');
    await waitUntil(async () =>
      expect(await readText(getRegion(page, 'Charge'))).toMatch(/Cost \$3\.00 Input tokens 10 .* Output tokens 20/),
    );
    await waitUntil(async () => expect(await readText(getRegion(page, 'Attempts'))).toContain(`main ${MARKUP} 200 OK`));

    for (const invalidId of ['req_123', '..', `../${MARKUP}?100%`]) {
      await page.getByRole('link', { name: 'Requests' }).click();
      await page.getByLabel('Request id').fill(invalidId);
      await page.keyboard.press('Enter');
      await waitUntil(async () =>
        expect(await readText(page.getByRole('main'))).toMatch(/request id (is "|starts with )req_/),
      );
    }
  });
});
