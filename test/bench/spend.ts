/**
 * Times a monthly report, and the delay until an exhausted ClusterBudget blocks requests.
 * `npm run bench:spend [-- report|block] [--rounds 10]`
 */

import { readFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { parseArgs } from 'node:util';
import { formatUsd } from '../../core/money.ts';
import { formatUtcDay } from '../../core/periods.ts';
import { buildResourcePath } from '../../kube/objects.ts';
import { type Cluster, startCluster } from '../harness/cluster.ts';
import { startPodSidecar } from '../harness/cluster-sidecar.ts';
import { requireSuccess, runProcess } from '../harness/process.ts';
import { startProvider } from '../harness/provider.ts';
import { PRICE } from '../harness/resources.ts';
import { createResource, DAY_COUNT, ORGANIZATIONS, ROWS_PER_DAY, reportLatency, seedUsageRows } from './seed-usage.ts';

const BUNDLE_PATH = 'dist/bursar.js';
/** The cost of one request to the mock provider. */
const REQUEST_COST_NANO_USD = 500_000;

/** Times the built command from its start to its exit, through the API server. */
async function benchReport(cluster: Cluster, rounds: number): Promise<boolean> {
  const month = formatUtcDay(new Date().setUTCDate(0)).slice(0, 7);
  const days = Array.from({ length: DAY_COUNT }, (_, index) => `${month}-${String(index + 1).padStart(2, '0')}`);
  const totalNanoUsd = await seedUsageRows(cluster, days);

  const measureReport = async (...flags: string[]): Promise<number[]> => {
    const samplesMs = [];
    for (let round = 0; round < rounds; round++) {
      const startedAt = performance.now();
      const args = [BUNDLE_PATH, 'report', `--month=${month}`, '-o', 'csv', ...flags];
      const csv = requireSuccess(
        await runProcess(process.execPath, args, { KUBECONFIG: cluster.getKubeconfig('admin') }),
      );
      samplesMs.push(performance.now() - startedAt);
      const costs = csv
        .trim()
        .split('\n')
        .slice(1)
        .map((line) => Math.round(Number(line.split(',').at(-3)) * 1e9));
      if (costs.reduce((sum, cost) => sum + cost) !== totalNanoUsd)
        throw new Error(`the report's costs do not sum to ${totalNanoUsd} nano-dollars`);
    }
    return samplesMs;
  };
  console.log(
    `bursar report: ${ORGANIZATIONS.length} organizations, ${ORGANIZATIONS.length * DAY_COUNT * ROWS_PER_DAY} daily rows`,
  );
  const isTargetMet = reportLatency('by organization', await measureReport(), 2000);
  reportLatency('every row, as CSV', await measureReport('--by=day,organization,caller,workload,provider,model'));
  const peakKib = /VmHWM:\s+(\d+)/.exec(readFileSync(`/proc/${cluster.operators.running[0].pid}/status`, 'utf8'))?.[1];
  console.log(`  ${"operator's peak RSS".padEnd(34)}${((Number(peakKib) * 1024) / 1e6).toFixed(0)} MB`);
  return isTargetMet;
}

/** Times from the response whose charge exhausts the ClusterBudget in one namespace to the first 402 in another. */
async function benchBlock(cluster: Cluster, rounds: number): Promise<boolean> {
  const upstream = await startProvider();
  await createResource(cluster, 'Provider', undefined, 'main', { type: 'openai', baseUrl: `${upstream.origin}/v1` });
  await createResource(cluster, 'Model', undefined, 'smart', {
    endpoints: [{ provider: 'main', model: 'any', price: PRICE }],
  });
  await createResource(cluster, 'ClusterBudget', undefined, 'all', { amount: 1, period: 'total' });
  const [spender, other] = await Promise.all(
    ORGANIZATIONS.slice(0, 2).map((name) => startPodSidecar(cluster, name, 'app')),
  );
  const sendChatRequest = async (sidecar): Promise<void> => {
    const response = await sidecar.postChat({ max_tokens: 1 });
    if (response.status !== 200) throw new Error(await response.text());
  };
  // This request's hold never fits, so it spends nothing. Only the error message shows that the budget is exhausted.
  const isBlocked = async (sidecar) => /is exhausted/.test(await (await sidecar.postChat({ max_tokens: 1e7 })).text());
  const waitUntil = async (predicate): Promise<void> => {
    while (!(await predicate())) await sleep(10);
  };

  try {
    await waitUntil(async () => (await other.getLimits()).budgets.length > 0);
    // Spend in the other namespace first, so that the spender's own counter always has room for a hold.
    for (let index = 0; index < 4; index++) await sendChatRequest(other);
    const delaysMs = [];
    for (let round = 1; round <= rounds; round++) {
      const amount = formatUsd((4 + round) * REQUEST_COST_NANO_USD);
      const path = buildResourcePath('ClusterBudget', { name: 'all' });
      await cluster.api.request('PATCH', path, { spec: { amount } }, 'application/merge-patch+json');
      for (const sidecar of [spender, other]) {
        await waitUntil(
          async () => (await sidecar.getLimits()).budgets[0]?.amount === amount && !(await isBlocked(sidecar)),
        );
      }
      // The jitter puts the charge at a random phase of the operator's polling interval.
      await sleep(Math.random() * 300);
      await sendChatRequest(spender);
      const chargedAt = performance.now();
      await waitUntil(() => isBlocked(other));
      delaysMs.push(performance.now() - chargedAt);
    }
    console.log(`ClusterBudget: ${ORGANIZATIONS.length} namespaces, ${rounds} blocks`);
    return reportLatency('last charge to first 402', delaysMs, 3000);
  } finally {
    await Promise.all([spender.stop(), other.stop(), upstream.stop()]);
  }
}

const PARTS = { report: benchReport, block: benchBlock };
const { values, positionals } = parseArgs({
  allowPositionals: true,
  options: { rounds: { type: 'string', default: '10' } },
});
const rounds = Number(values.rounds);
if (!Number.isInteger(rounds) || rounds < 1)
  throw new Error(`--rounds must be a positive integer, got "${values.rounds}"`);
if (positionals.some((name) => !(name in PARTS)))
  throw new Error(`invalid part in "${positionals.join(' ')}"; expected any of: ${Object.keys(PARTS).join(', ')}`);

const cluster = await startCluster({ values: { operator: { leaseSeconds: 15 } } });
try {
  for (const name of ORGANIZATIONS) {
    await cluster.createNamespace(name);
    await createResource(cluster, 'Wallet', name, 'wallet', { unlimited: true });
  }
  for (const [name, runPart] of Object.entries(PARTS)) {
    if ((positionals.length === 0 || positionals.includes(name)) && !(await runPart(cluster, rounds)))
      process.exitCode = 1;
  }
} finally {
  await cluster.stop();
}
