import { stringify } from 'csv-stringify/sync';
import type { Dimension } from '../../core/api/dimensions.ts';
import type { UsageGroup, UsageReport } from '../../core/api/usage.ts';
import { DAY_MS, formatUtcDay } from '../../core/periods.ts';
import type { ClusterOptions } from '../cluster/client.ts';
import { QueryClient } from '../cluster/query-client.ts';
import { formatNumber, formatPercent, formatRoundedUsd } from '../format.ts';
import { formatTable, printJson, printLines } from '../output.ts';

interface ReportOptions extends ClusterOptions {
  month?: string;
  from?: string;
  to?: string;
  by?: Dimension[];
}

/** The retention of daily usage: 13 full months, counted from any day of the following month. */
const RETENTION_MS = 429 * DAY_MS;

export async function showReport(options: ReportOptions): Promise<void> {
  const queryClient = new QueryClient(options);
  const { from, to } = options.month ? getMonthRange(options.month) : options;
  const parameters = { from, to, by: options.by?.join() };
  const report = await queryClient.query<UsageReport>({ operation: 'getAllUsage', parameters });
  queryClient.warnIfPartial(report);
  const oldestRetainedDay = formatUtcDay(Date.now() - RETENTION_MS);
  if (report.from < oldestRetainedDay)
    console.error(`Days before ${oldestRetainedDay} are no longer kept, and count as zero in this report.`);

  if (options.output === 'json') printJson(report);
  else if (options.output === 'csv') process.stdout.write(formatCsv(report));
  else printLines(formatText(report));
}

function getMonthRange(month: string): { from: string; to: string } {
  const lastDay = new Date(month);
  lastDay.setUTCMonth(lastDay.getUTCMonth() + 1, 0);
  return { from: `${month}-01`, to: formatUtcDay(lastDay.getTime()) };
}

/** Omits the total row, which a spreadsheet's sum would count twice. */
function formatCsv({ by, items }: UsageReport): string {
  const countHeadings = ['requests', 'input_tokens', 'cache_read_tokens', 'cache_write_tokens', 'output_tokens'];
  const rows = items.map(({ requests, usage, cost, estimated_cost, estimated_share, ...dimensions }) => [
    ...by.map((dimension) => dimensions[dimension]),
    ...[requests, usage.input, usage.cache_read, usage.cache_write, usage.output],
    ...[cost, estimated_cost, estimated_share],
  ]);
  const headings = [...by, ...countHeadings, 'cost_usd', 'estimated_cost_usd', 'estimated_share'];
  // Model names are client input. In many locales, spreadsheets split an unquoted cell at a semicolon or a tab.
  return stringify([headings, ...rows], { escape_formulas: true, quoted_match: /[;\t\r]/ });
}

function formatText({ from, to, by, items, total }: UsageReport): string[] {
  const totalLabels = Object.fromEntries(by.map((dimension, index) => [dimension, index === 0 ? 'TOTAL' : '']));
  const rows: UsageGroup[] = [...(by.length > 0 ? items : []), { ...totalLabels, ...total }];
  const lines = formatTable(rows, {
    ...Object.fromEntries(by.map((dimension) => [dimension.toUpperCase(), (row: UsageGroup) => row[dimension]])),
    REQUESTS: ({ requests }) => formatNumber(requests),
    'TOKENS IN': ({ usage }) => formatNumber(usage.input + usage.cache_read + usage.cache_write),
    'TOKENS OUT': ({ usage }) => formatNumber(usage.output),
    COST: ({ cost }) => formatRoundedUsd(cost),
    ESTIMATED: ({ estimated_share }) => formatPercent(estimated_share),
  });
  return [`Spend from ${from} to ${to} (UTC)`, '', ...lines];
}
