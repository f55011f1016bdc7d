/** Benchmarks the operator, its webhook and API, and the CLI with 10,000 resources. `npm run bench:cluster` */

import { request } from 'node:https';
import { loadavg } from 'node:os';
import { text } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { parseArgs } from 'node:util';
import { DIMENSIONS } from '../../core/api/dimensions.ts';
import { DAY_MS, formatUtcDay } from '../../core/periods.ts';
import { type Cluster, startCluster } from '../harness/cluster.ts';
import { buildPod } from '../harness/cluster-objects.ts';
import { startPodSidecar } from '../harness/cluster-sidecar.ts';
import { requireSuccess, runProcess } from '../harness/process.ts';
import { startProvider } from '../harness/provider.ts';
import { computeMedian, OUTPUT_DIRECTORY, printTable, readCpuSeconds, readMemoryMb } from './processes.ts';
import { RESOURCES_PER_NAMESPACE, seedResources, waitForAllStatuses } from './seed-resources.ts';
import { DAY_COUNT, ORGANIZATIONS, ROWS_PER_DAY, seedUsageRows } from './seed-usage.ts';

const BUNDLE_PATH = 'dist/bursar.js';
const MEMORY_LIMIT_MB = 512;
const IDLE_SECONDS = 20;
const REQUEST_COUNT = 50;
const COMMAND_RUNS = 3;
const CONCURRENT_REPORTS = 6;
const [NAMESPACE] = ORGANIZATIONS;

const rows: string[][] = [];
function recordResult(label: string, value: string): void {
  rows.push([label, value]);
  console.error(`${label}: ${value}`);
}

async function measureLatency(
  label: string,
  rounds: number,
  action: (round: number) => Promise<unknown>,
): Promise<void> {
  const samplesMs = [];
  for (let round = 0; round < rounds; round++) {
    const startedAt = performance.now();
    await action(round);
    samplesMs.push(performance.now() - startedAt);
  }
  recordResult(label, `median ${computeMedian(samplesMs).toFixed(0)} ms, max ${Math.max(...samplesMs).toFixed(0)} ms`);
}

async function benchStartup(cluster: Cluster, namespaces: string[]): Promise<void> {
  const startedAt = performance.now();
  const { pid } = await cluster.operators.start();
  const formatElapsed = () =>
    `${((performance.now() - startedAt) / 1000).toFixed(1)} s, ${readCpuSeconds(pid)} s of CPU`;
  recordResult('Operator, start to ready', formatElapsed());
  await waitForAllStatuses(cluster, namespaces);
  recordResult('Operator, start to every status written', formatElapsed());
  const startupCpuSeconds = readCpuSeconds(pid);
  await sleep(IDLE_SECONDS * 1000);
  recordResult(
    'Operator, idle',
    `${(((readCpuSeconds(pid) - startupCpuSeconds) / IDLE_SECONDS) * 1000).toFixed(0)} millicores`,
  );
}

async function benchInjection({ api }: Cluster): Promise<void> {
  const admitPod = async (inject: string, expectedSidecars: number) => {
    const pod = buildPod('app', { metadata: { labels: { 'bursar.dev/inject': inject } } });
    const { spec } = await api.create(`/api/v1/namespaces/${NAMESPACE}/pods?dryRun=All`, pod);
    if ((spec.initContainers?.length ?? 0) !== expectedSidecars)
      throw new Error(`expected ${expectedSidecars} sidecars`);
  };
  await measureLatency('Admitting a pod, without injection', REQUEST_COUNT, () => admitPod('disabled', 0));
  await measureLatency('Admitting a pod, with injection', REQUEST_COUNT, () => admitPod('enabled', 1));
}

async function benchApi({ operators, operatorCa, getToken }: Cluster): Promise<void> {
  const headers = { authorization: `Bearer ${getToken('admin')}`, 'content-type': 'application/json' };
  const sendRequest = async (method: string, path: string, body?: object) => {
    const response = await new Promise((resolve, reject) =>
      request(`${operators.url}/v1/organizations${path}`, { method, headers, ca: operatorCa }, resolve)
        .on('error', reject)
        .end(JSON.stringify(body)),
    );
    const responseBody = await text(response);
    if (response.statusCode !== 200) throw new Error(`${method} ${path} did not return 200: ${responseBody}`);
  };
  const budgetsPath = `/${NAMESPACE}/budgets`;
  await measureLatency('API, list organizations', REQUEST_COUNT, () => sendRequest('GET', ''));
  await measureLatency("API, list an organization's Budgets", REQUEST_COUNT, () => sendRequest('GET', budgetsPath));
  await measureLatency('API, get a Budget', REQUEST_COUNT, () => sendRequest('GET', `${budgetsPath}/budget-0`));
  await measureLatency('API, put a Budget', REQUEST_COUNT, (round) =>
    sendRequest('PUT', `${budgetsPath}/budget-0`, { spec: { amount: 2000 + round, period: 'month' } }),
  );
}

const runBursar = (cluster: Cluster, command: string) =>
  runProcess(process.execPath, [BUNDLE_PATH, ...command.split(' ')], { KUBECONFIG: cluster.getKubeconfig('admin') });

async function benchCommands(cluster: Cluster): Promise<void> {
  const sidecar = await startPodSidecar(cluster, NAMESPACE, 'app');
  for (let index = 0; index < REQUEST_COUNT; index++) {
    const response = await sidecar.postChat({ max_tokens: 1 });
    if (response.status !== 200) throw new Error(await response.text());
  }
  for (const command of [`status -n ${NAMESPACE}`, 'status -A', 'approvals -A', 'requests', 'doctor', 'top --once']) {
    await measureLatency(`\`bursar ${command}\``, COMMAND_RUNS, async () => {
      const result = await runBursar(cluster, command);
      // No kubelet runs the pods here, so `doctor` may correctly report an error.
      if (command !== 'doctor' || !/^ok +operator/m.test(result.stdout)) requireSuccess(result);
    });
  }
  await sidecar.stop();
}

async function benchReports(cluster: Cluster, from: string): Promise<void> {
  const rowCount = ORGANIZATIONS.length * DAY_COUNT * ROWS_PER_DAY;
  const runReport = async () => {
    const csv = requireSuccess(await runBursar(cluster, `report --from=${from} --by=${DIMENSIONS} -o csv`));
    if (csv.split('\n').length <= rowCount) throw new Error(`the report has fewer than ${rowCount} rows`);
  };
  await measureLatency(`${CONCURRENT_REPORTS} concurrent reports of ${rowCount} rows`, 1, () =>
    Promise.all(Array.from({ length: CONCURRENT_REPORTS }, runReport)),
  );
}

const { values } = parseArgs({
  options: { namespaces: { type: 'string', default: '100' }, profile: { type: 'boolean' } },
});
const namespaces = ORGANIZATIONS.slice(0, Number(values.namespaces));
if (String(namespaces.length) !== values.namespaces || namespaces.length === 0)
  throw new Error(`--namespaces must be from 1 to ${ORGANIZATIONS.length}, got "${values.namespaces}"`);

const operatorNodeFlags = values.profile ? ['--cpu-prof', `--cpu-prof-dir=${OUTPUT_DIRECTORY}`] : [];
const upstream = await startProvider();
const cluster = await startCluster({ operatorNodeFlags, values: { operator: { leaseSeconds: 15 } } });
try {
  await cluster.operators.running[0].stop();
  await seedResources(cluster, namespaces, upstream.origin);
  await benchStartup(cluster, namespaces);
  await benchInjection(cluster);
  await benchApi(cluster);
  const days = Array.from({ length: DAY_COUNT }, (_, daysAgo) => formatUtcDay(Date.now() - daysAgo * DAY_MS));
  await seedUsageRows(cluster, days);
  await benchCommands(cluster);
  const [operator] = cluster.operators.running;
  const readPeakMb = () => readMemoryMb(operator.pid, 'VmHWM');
  recordResult('Operator, peak RSS before the reports', `${readPeakMb().toFixed(0)} MiB`);
  await benchReports(cluster, days[DAY_COUNT - 1]);
  recordResult(
    'Operator, peak RSS after the reports',
    `${readPeakMb().toFixed(0)} MiB (the chart's limit is ${MEMORY_LIMIT_MB})`,
  );
  if (readPeakMb() >= MEMORY_LIMIT_MB) process.exitCode = 1;
  await operator.stop();
  printTable(
    [`${namespaces.length * RESOURCES_PER_NAMESPACE} resources in ${namespaces.length} namespaces`, 'Measured'],
    rows,
  );
  console.error(`load average ${loadavg()[0].toFixed(1)}`);
} finally {
  await Promise.all([cluster.stop(), upstream.stop()]);
}
