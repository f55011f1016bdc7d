import { formatDiagnostic, isError } from '../../config/file/diagnostic.ts';
import { loadConfigInWorker } from '../../config/file/load-in-worker.ts';
import { readConfigFile } from '../../config/file/read.ts';
import type { SidecarConfig } from '../../config/sidecar-config.ts';
import { formatUsd } from '../../core/money.ts';

export async function checkConfigFile(file: string, { namespace }: { namespace?: string }): Promise<void> {
  const { configs, diagnostics } = await loadConfigInWorker(await readConfigFile(file), {
    namespace,
    purpose: 'check',
  });
  for (const diagnostic of diagnostics) console.error(formatDiagnostic(file, diagnostic));
  if (diagnostics.some(isError)) process.exitCode = 1;
  for (const config of configs) console.log(formatSummary(config).join('\n  '));
}

/** Lists the limits as parsed, so that the user can verify that none is missing. */
function formatSummary({ namespace, wallet, budgets, rateLimits, keys }: SidecarConfig): string[] {
  const formatDollars = (nanoUsd: string): string => `$${formatUsd(BigInt(nanoUsd))}`;
  const credits = wallet?.creditsNanoUsd ? `${formatDollars(wallet.creditsNanoUsd)} of credits` : 'unlimited';
  return [
    `Namespace ${namespace}: valid`,
    `Wallet: ${wallet ? credits : 'none'}`,
    ...budgets.map(({ name, amountNanoUsd, period, action, scope }) => {
      const periodText = period === 'total' ? 'in total' : `per ${period}`;
      return `Budget ${name}: ${formatDollars(amountNanoUsd)} ${periodText} (${action}, ${scope})`;
    }),
    ...rateLimits.map(({ name, requests, tokens, action, scope }) => {
      const buckets = Object.entries({ requests, tokens }).flatMap(([unit, bucket]) =>
        bucket ? [`${bucket.limit} ${unit} per ${bucket.per}`] : [],
      );
      return `RateLimit ${name}: ${buckets.join(', ')} (${action}, ${scope})`;
    }),
    `ApiKeys: ${keys.length}`,
  ];
}
