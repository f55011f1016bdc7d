/** Measures the sidecar's peak memory with thousands of open streams. */

import { setTimeout as sleep } from 'node:timers/promises';
import { getCaEnv } from './certificates.ts';
import { runLoad } from './load.ts';
import { countOpenFiles, createMemoryCgroup, printTable, readMemoryMb } from './processes.ts';
import { startBenchRedis, startBursar, startStreamProvider, writeConfig } from './servers.ts';
import { STREAM_LOAD } from './workloads.ts';

export async function benchOpenStreams(): Promise<void> {
  // Each count is about the most that the sidecar accepts under that limit. 384 MB is the chart's default.
  printTable(
    ['Open streams', 'Peak MB'],
    [
      ['5,200, with a 384 MB limit', await measurePeakMb(5200, false, createMemoryCgroup(384))],
      ['2,300 with TLS to the provider, with a 384 MB limit', await measurePeakMb(2300, true, createMemoryCgroup(384))],
      ['2,900, with a 256 MB limit', await measurePeakMb(2900, false, createMemoryCgroup(256))],
      ['1,275 with TLS, with a 256 MB limit', await measurePeakMb(1275, true, createMemoryCgroup(256))],
    ],
  );
}

/** Each stream lasts 16 s, so each connection starts a new one twice in the run. One core can sustain that rate. */
async function measurePeakMb(connections: number, tls: boolean, commandPrefix: string[]): Promise<number> {
  const [provider, redis] = [await startStreamProvider(250, 64, tls), await startBenchRedis()];
  const bursar = await startBursar(writeConfig(provider.port, { tls }), redis, { commandPrefix, caEnv: getCaEnv(tls) });
  const loadResult = runLoad(bursar.port, { ...STREAM_LOAD, connections }, 40);
  // On a slow core, thousands of TLS handshakes can take as long as a whole stream.
  await sleep(30_000);
  const wereAllOpen = countOpenFiles(bursar.pid) >= 2 * connections;
  await loadResult;
  if (!wereAllOpen) throw new Error(`invalid run: fewer than ${connections} streams were open after 30 s`);
  const peakRssMb = Math.round(readMemoryMb(bursar.pid, 'VmHWM'));
  for (const server of [provider, bursar, redis]) await server.stop();
  return peakRssMb;
}
