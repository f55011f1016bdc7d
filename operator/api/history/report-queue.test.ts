import { setImmediate as tick } from 'node:timers/promises';
import { expect, onTestFinished, test, vi } from 'vitest';
import { TooManyRowsError } from '../../../ledger/reports/usage.ts';
import { MAX_CONCURRENT_REPORTS, ReportQueue } from './report-queue.ts';

/** Starts a report of `rowCount` rows that stays in progress until the test calls `finish` or `fail`. */
function startReport(queue: ReportQueue, rowCount: number) {
  const { promise, resolve, reject } = Promise.withResolvers();
  const report = { isReading: false, finish: () => resolve(rowCount), fail: reject };
  const outcome = queue.run(async (maxRows) => {
    if (rowCount > maxRows) throw new TooManyRowsError(maxRows);
    report.isReading = true;
    return promise;
  });
  return Object.assign(report, { outcome: outcome.catch((error) => error) });
}

test('large reports run serially, even after a failure, and a small one does not wait', async () => {
  const queue = new ReportQueue();
  const reports = [50_000, 50_000, 50_000, 100].map((rowCount) => startReport(queue, rowCount));
  const getReadingStates = () => tick().then(() => reports.map(({ isReading }) => isReading));
  expect(await getReadingStates()).toEqual([true, false, false, true]);
  reports[0].fail(new Error('Redis is unavailable'));
  expect(await getReadingStates()).toEqual([true, true, false, true]);
  for (const { finish } of reports) finish();
  const outcomes = await Promise.all(reports.map(({ outcome }) => outcome));
  expect(outcomes).toEqual([new Error('Redis is unavailable'), 50_000, 50_000, 100]);
});

test('a report over the row limit is rejected with an error that names the limit', async () => {
  expect((await startReport(new ReportQueue(), 75_001).outcome).message).toMatch(/over 75000 rows/);
});

test('a report over the concurrency limit is rejected until another ends', async () => {
  const queue = new ReportQueue();
  const [first] = Array.from({ length: MAX_CONCURRENT_REPORTS }, () => startReport(queue, 1));
  expect(await startReport(queue, 1).outcome).toMatchObject({ code: 'overloaded' });
  first.finish();
  await first.outcome;
  expect(startReport(queue, 1).isReading).toBe(true);
});

test('a report that times out in the queue is not read', async () => {
  vi.useFakeTimers({ toFake: ['performance'] });
  onTestFinished(() => void vi.useRealTimers());
  const queue = new ReportQueue();
  const [first, queued] = [startReport(queue, 50_000), startReport(queue, 50_000)];
  await tick();
  vi.advanceTimersByTime(26_000);
  first.finish();
  expect([(await queued.outcome).code, queued.isReading]).toEqual(['overloaded', false]);
});
