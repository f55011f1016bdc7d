import { setTimeout as sleep } from 'node:timers/promises';
import type { TopSpenders } from '../../core/api/usage.ts';
import type { ClusterOptions } from '../cluster/client.ts';
import { QueryClient } from '../cluster/query-client.ts';
import { formatDuration, formatNumber, formatPercent, formatRoundedUsd } from '../format.ts';
import { formatTable, printJson, printLines } from '../output.ts';

const REFRESH_INTERVAL_MS = 3000;

export async function showTop(options: ClusterOptions & { window: number; once?: boolean }): Promise<void> {
  const queryClient = new QueryClient(options);
  const fetchTopSpenders = (): Promise<TopSpenders> =>
    queryClient.query({ operation: 'getTopSpenders', parameters: { window: String(options.window) } });
  const initialResult = await fetchTopSpenders();
  if (options.output || options.once || !process.stdout.isTTY) {
    queryClient.warnIfPartial(initialResult);
    return options.output ? printJson(initialResult) : printLines(formatTopSpenders(initialResult));
  }

  for (let lines = formatTopSpenders(initialResult); ;) {
    console.clear();
    queryClient.warnIfPartial(initialResult);
    printLines(lines.slice(0, (process.stdout.rows || Number.POSITIVE_INFINITY) - 2));
    await sleep(REFRESH_INTERVAL_MS);
    // Keep polling after an error, because users watch this command during outages.
    lines = await fetchTopSpenders().then(formatTopSpenders, (error) => [`error: ${error.message}`]);
  }
}

function formatTopSpenders({ window_seconds, items }: TopSpenders): string[] {
  const time = `${new Date().toISOString().slice(11, 19)} UTC`;
  if (items.length === 0) return [`Nothing has been spent today, as of ${time}.`];
  const lines = formatTable(items, {
    ORGANIZATION: ({ organization }) => organization,
    WORKLOAD: ({ workload }) => workload,
    'COST/HOUR': ({ cost_per_hour }) => formatRoundedUsd(cost_per_hour),
    'REQUESTS/MIN': ({ requests_per_minute }) => formatNumber(requests_per_minute),
    FAILED: ({ failed_share }) => formatPercent(failed_share),
    TODAY: ({ cost_today }) => formatRoundedUsd(cost_today),
  });
  return [`Rates over the ${formatDuration(window_seconds * 1000)} before ${time}`, '', ...lines];
}
