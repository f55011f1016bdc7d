/** Measures the sidecar's resident memory, and the startup time of the commands. */

import { spawnSync } from 'node:child_process';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { buildManifest } from '../harness/resources.ts';
import { runLoad } from './load.ts';
import { computeMedian, PROXY_CORE, printTable, ROOT_DIRECTORY, readMemoryMb } from './processes.ts';
import { startBenchRedis, startBursar, startStaticProvider, writeConfig } from './servers.ts';
import { startStubConfigFeed } from './stub-config-feed.ts';
import { CHAT_LOAD } from './workloads.ts';

export async function benchMemory(): Promise<void> {
  const [provider, redis] = [await startStaticProvider(), await startBenchRedis()];
  const secret = { env: 'PROVIDER_KEY' };
  const commonSpec = { baseUrl: `http://127.0.0.1:${provider.port}`, region: 'us-east-1' };
  const cloudProviders = [
    buildManifest('Provider', 'gemini', { ...commonSpec, type: 'gemini', credentials: secret }),
    buildManifest('Provider', 'vertex', { ...commonSpec, type: 'vertex', credentials: secret }),
    buildManifest('Provider', 'bedrock', {
      ...commonSpec,
      type: 'bedrock',
      awsCredentials: { accessKeyId: secret, secretAccessKey: secret },
    }),
  ];
  let bursar = await startBursar(writeConfig(provider.port, { extraManifests: cloudProviders }), redis);
  const rows = [];
  const recordMemory = (title, field) => rows.push([title, Math.round(readMemoryMb(bursar.pid, field))]);
  await sleep(3000);
  recordMemory('Idle 3 s after start, with Gemini, Vertex and Bedrock configured too', 'VmRSS');
  await bursar.stop();
  bursar = await startBursar(writeConfig(provider.port), redis);
  await sleep(3000);
  recordMemory('Idle 3 s after start', 'VmRSS');
  await sleep(17_000);
  recordMemory('Idle 20 s after start', 'VmRSS');
  let requestCount = 0;
  for (const targetCount of [200_000, 1_000_000]) {
    while (requestCount < targetCount)
      requestCount += (await runLoad(bursar.port, { ...CHAT_LOAD, connections: 64 }, 5)).requests;
    recordMemory(`Peak under chat load, after ${requestCount.toLocaleString('en')} requests`, 'VmHWM');
  }
  await sleep(20_000);
  recordMemory('Idle 20 s after the load', 'VmRSS');
  recordMemory('File-backed part (the Node binary)', 'RssFile');
  await bursar.stop();

  for (const server of [redis, provider]) await server.stop();
  printTable(['Resident memory', 'MB'], rows);
}

export async function benchStartup(): Promise<void> {
  const redis = await startBenchRedis();
  const [smallConfig, largeConfig] = [writeConfig(1), writeConfig(1, { large: true })];
  const feed = await startStubConfigFeed(smallConfig, redis);
  const measureMedianMs = async (action: () => unknown, runCount = 7) => {
    const samplesMs = [];
    for (let run = 0; run < runCount; run++) {
      const startedAt = performance.now();
      const server = await action();
      samplesMs.push(performance.now() - startedAt);
      await server?.stop?.();
    }
    return computeMedian(samplesMs);
  };
  const createNodeAction =
    (...args: string[]) =>
    () => {
      const { status, stderr } = spawnSync('taskset', ['-c', PROXY_CORE, process.execPath, ...args], {
        env: { PATH: process.env.PATH },
      });
      if (status !== 0) throw new Error(`${args.join(' ')} failed: ${stderr}`);
    };
  const createBursarAction = (...args: string[]) => createNodeAction(join(ROOT_DIRECTORY, 'dist/bursar.js'), ...args);
  const baselineMs = await measureMedianMs(createNodeAction('-e', '0'), 21);
  const measureRow = async (title, action, runCount?) => {
    const medianMs = await measureMedianMs(action, runCount);
    return [title, Math.round(medianMs), (medianMs / baselineMs).toFixed(1)];
  };
  printTable(
    ['Startup', 'ms', 'Ratio to `node -e 0`'],
    [
      ['`node -e 0`', Math.round(baselineMs), 1],
      await measureRow('`bursar sidecar --operator`, to ready', feed.startSidecar),
      await measureRow('`bursar sidecar --config`, to ready', () => startBursar(smallConfig, redis)),
      await measureRow(
        '`bursar sidecar --config` with 10,200 resources, to ready',
        () => startBursar(largeConfig, redis),
        3,
      ),
      await measureRow('`bursar check`', createBursarAction('check', smallConfig)),
      await measureRow('`bursar key create`', createBursarAction('key', 'create', 'app')),
      await measureRow('`bursar --help`', createBursarAction('--help')),
    ],
  );
  await redis.stop();
}
