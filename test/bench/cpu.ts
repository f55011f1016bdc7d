/** Measures CPU time per request for Bursar, Portkey and nginx, and the latency that Bursar and Portkey add. */

import { setTimeout as sleep } from 'node:timers/promises';
import { formatOrigin, getCaEnv } from './certificates.ts';
import { type Load, runLoad } from './load.ts';
import { computeMedian, printTable, readCpuSeconds, type ServerProcess } from './processes.ts';
import {
  startBenchRedis,
  startBursar,
  startNginxProxy,
  startPortkey,
  startStaticProvider,
  startStreamProvider,
  writeConfig,
} from './servers.ts';
import { CHAT_LOAD, type Workload } from './workloads.ts';

export interface RunOptions {
  rounds: number;
  seconds: number;
  /** Skips Portkey and nginx. */
  bursarOnly: boolean;
}

const STREAM_DURATION_MS = 1280;
const PLAIN_CHAT_LOAD = { ...CHAT_LOAD, headers: undefined, getCounterHeader: undefined };

function buildPortkeyLoad(load: Load, provider: ServerProcess, providerName = 'openai', tls = false): Load {
  const routingHeaders = {
    'x-portkey-provider': providerName,
    'x-portkey-custom-host': `${formatOrigin(provider.port, tls)}/v1`,
  };
  return { ...load, headers: { ...load.headers, ...routingHeaders } };
}

/** Waits for the requests that wrk left open, so that their CPU time counts in the right run. Returns CPU seconds. */
async function readCpuWhenIdle({ pid }: ServerProcess): Promise<number> {
  const cpuSecondsBefore = readCpuSeconds(pid);
  await sleep(200);
  return readCpuSeconds(pid) - cpuSecondsBefore < 0.015
    ? readCpuSeconds(pid)
    : readCpuWhenIdle({ pid } as ServerProcess);
}

async function measureWorkload(
  workload: Workload,
  { rounds, seconds, bursarOnly }: RunOptions,
): Promise<(string | number)[]> {
  const isStream = workload.frameCount !== undefined;
  const load = { connections: 64, ...workload };
  const { tls, largeConfig } = workload;
  const caEnv = getCaEnv(tls);
  const provider = await (isStream
    ? startStreamProvider(STREAM_DURATION_MS / workload.frameCount, workload.frameCount, tls)
    : startStaticProvider(tls));
  const redis = await startBenchRedis();
  const config = writeConfig(provider.port, { large: largeConfig, tls });
  const proxies = new Map([['bursar', { load, server: await startBursar(config, redis, { caEnv }) }]]);
  if (!bursarOnly && workload.portkey !== false) {
    proxies.set('portkey', {
      load: buildPortkeyLoad(load, provider, workload.portkey, tls),
      server: await startPortkey(caEnv),
    });
  }
  if (!bursarOnly && workload.nginx)
    proxies.set('nginx', { load, server: await startNginxProxy(provider.port, !isStream) });

  if (workload.compareWithPlainChat) {
    proxies.set('plain', {
      load: { ...load, ...PLAIN_CHAT_LOAD },
      server: await startBursar(writeConfig(provider.port), redis),
    });
  }

  const samples = { bursar: [], plain: [], portkey: [], nginx: [], redis: [], rate: [] };
  // Streams still open at the end of a run use CPU but are not counted, so stream runs are longer to limit that error.
  const runSeconds = isStream ? 3 * seconds : seconds;
  for (const { server, load } of proxies.values()) {
    await runLoad(server.port, { ...load, connections: 1 }, 1).catch(() => {});
    await runLoad(server.port, load, seconds);
  }
  // Interleave the proxies' runs, so that a temporary slowdown of the machine affects all of them.
  for (let round = 0; round < rounds; round++) {
    for (const [name, { server, load }] of proxies) {
      const [cpuSecondsBefore, redisCpuSecondsBefore] = [await readCpuWhenIdle(server), readCpuSeconds(redis.pid)];
      const { requests } = await runLoad(server.port, load, runSeconds);
      samples[name].push(((readCpuSeconds(server.pid) - cpuSecondsBefore) * 1e6) / requests);
      await readCpuWhenIdle(server);
      if (name !== 'bursar') continue;
      samples.redis.push(((readCpuSeconds(redis.pid) - redisCpuSecondsBefore) * 1e6) / requests);
      samples.rate.push(requests / runSeconds);
    }
  }
  for (const server of [...[...proxies.values()].map(({ server }) => server), redis, provider]) await server.stop();

  const formatMedian = (name) =>
    samples[name].length === 0 ? '' : Number(computeMedian(samples[name]).toPrecision(3));
  const formatRatio = (numerator, denominator, digits) => {
    const ratios = samples[numerator]
      .map((cpuUs, round) => cpuUs / samples[denominator][round])
      .filter(Number.isFinite);
    const [medianRatio, minRatio, maxRatio] = [computeMedian(ratios), Math.min(...ratios), Math.max(...ratios)];
    return medianRatio
      ? `${medianRatio.toFixed(digits)} (${minRatio.toFixed(digits)}–${maxRatio.toFixed(digits)})`
      : '';
  };
  const ratios = [formatRatio('portkey', 'bursar', 1), formatRatio('bursar', 'plain', 2)];
  return [
    workload.title,
    formatMedian('bursar'),
    formatMedian('portkey'),
    ...ratios,
    ...['nginx', 'redis', 'rate'].map(formatMedian),
  ];
}

export async function benchCpu(workloads: Workload[], runOptions: RunOptions): Promise<void> {
  const rows = [];
  for (const workload of workloads) {
    rows.push(await measureWorkload(workload, runOptions));
    console.error(rows.at(-1).join('  '));
  }
  printTable(
    [
      'Workload',
      'Bursar µs',
      'Portkey µs',
      'Portkey / Bursar',
      'Bursar / plain chat',
      'nginx µs',
      'Redis µs',
      'Requests/s',
    ],
    rows,
  );
}

export async function benchLatency({ rounds, seconds }: RunOptions): Promise<void> {
  const load = { ...CHAT_LOAD, connections: 1 };
  const [provider, redis] = [await startStaticProvider(), await startBenchRedis()];
  const proxies = [
    { title: 'Bursar', load, server: await startBursar(writeConfig(provider.port), redis), overheadsUs: [] },
    { title: 'Portkey', load: buildPortkeyLoad(load, provider), server: await startPortkey(), overheadsUs: [] },
  ];
  for (const { server, load } of proxies) {
    await runLoad(server.port, { ...load, connections: 64 }, seconds);
    await runLoad(server.port, load, seconds);
  }
  for (let round = 0; round < rounds; round++) {
    const direct = await runLoad(provider.port, load, 1);
    for (const { server, load, overheadsUs } of proxies) {
      const { p50Us, p99Us } = await runLoad(server.port, load, seconds);
      overheadsUs.push([p50Us - direct.p50Us, p99Us - direct.p99Us]);
    }
  }
  printTable(
    ['Added latency at one connection', 'p50 µs', 'p99 µs'],
    proxies.map(({ title, overheadsUs }) => [
      title,
      computeMedian(overheadsUs.map(([p50]) => p50)),
      computeMedian(overheadsUs.map(([, p99]) => p99)),
    ]),
  );
  for (const server of [...proxies.map(({ server }) => server), redis, provider]) await server.stop();
}
