/** Times the console's first page load from the built operator, with an empty cache. `npm run bench:console` */

import { loadavg } from 'node:os';
import type { Browser } from 'playwright-core';
import { DAY_MS, formatUtcDay } from '../../core/periods.ts';
import { startBrowser } from '../harness/browser.ts';
import { type Cluster, startCluster } from '../harness/cluster.ts';
import { buildResource } from '../harness/cluster-objects.ts';
import { DAY_COUNT, ORGANIZATIONS, ROWS_PER_DAY, reportLatency, seedUsageRows } from './seed-usage.ts';

const ROUNDS = 7;
const TARGET_MS = 1000;

interface PageTimings {
  /** Time until the page showed its first value from the ledger. */
  firstValueMs: number;
  /** Time until the page had drawn all four charts, with nothing still loading. */
  completeMs: number;
}

/** Runs in the page, where `performance.now()` counts from the start of navigation. */
function observePageLoad(token: string): void {
  sessionStorage.setItem('bursar.token', token);
  window.pageTimings = new Promise<PageTimings>((resolve, reject) => {
    let firstValueMs: number;
    const pollPage = (): void => {
      const errorAlert = document.querySelector('[role=alert]');
      if (document.querySelector('.figure')?.textContent.startsWith('$')) firstValueMs ??= performance.now();
      const isComplete = document.querySelectorAll('canvas').length === 4 && !document.querySelector('.skeleton');
      if (errorAlert) reject(new Error(errorAlert.textContent));
      else if (isComplete) resolve({ firstValueMs, completeMs: performance.now() });
      else requestAnimationFrame(pollPage);
    };
    pollPage();
  });
}

async function measurePageLoad(browser: Browser, cluster: Cluster, query: string): Promise<PageTimings> {
  const page = await browser.newPage({ ignoreHTTPSErrors: true });
  await page.addInitScript(observePageLoad, cluster.getToken('admin'));
  await page.goto(`${cluster.operators.url}/console/${query}`);
  return page.evaluate(() => window.pageTimings).finally(() => page.close());
}

const browser = await startBrowser();
const cluster = await startCluster({ values: { operator: { leaseSeconds: 15 } } });
try {
  for (const name of ORGANIZATIONS) await cluster.createNamespace(name);
  await cluster.apply(
    ORGANIZATIONS.flatMap((name) => [
      buildResource('Wallet', `${name}/wallet`, { unlimited: true }),
      ...['day', 'week', 'month'].map((period) =>
        buildResource('Budget', `${name}/${period}`, { amount: 1000, period }),
      ),
    ]),
  );
  await seedUsageRows(
    cluster,
    Array.from({ length: DAY_COUNT }, (_, daysAgo) => formatUtcDay(Date.now() - daysAgo * DAY_MS)),
  );
  // Wait for the initial status of the 400 new resources, so that writing it does not slow the page loads.
  await cluster.operators.running[0].waitUntilReady(async () => {
    const { items } = await cluster.api.get('/apis/bursar.dev/v1alpha1/budgets');
    return items.every(({ status }) => status?.spent !== undefined);
  });

  const rowCount = ORGANIZATIONS.length * DAY_COUNT * ROWS_PER_DAY;
  console.log(`Console overview: ${ORGANIZATIONS.length} organizations with 3 budgets each, ${rowCount} daily rows`);
  const views = { 'one organization': `?organization=${ORGANIZATIONS[0]}`, 'all organizations': '' };
  for (const [name, query] of Object.entries(views)) {
    const samples: PageTimings[] = [];
    for (let round = 0; round < ROUNDS; round++) samples.push(await measurePageLoad(browser, cluster, query));
    const getSamplesMs = (metric: keyof PageTimings): number[] => samples.map((sample) => sample[metric]);
    reportLatency(`${name}, first value`, getSamplesMs('firstValueMs'));
    if (!reportLatency(`${name}, complete`, getSamplesMs('completeMs'), TARGET_MS)) process.exitCode = 1;
  }
  console.log(`  load average ${loadavg()[0].toFixed(1)}`);
} finally {
  await Promise.all([browser.close(), cluster.stop()]);
}
