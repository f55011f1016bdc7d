/** `npm run bench [-- NAME…]`: runs the named parts and workloads, or all of them. Requires Linux and two cores. */

import { execFileSync, spawnSync } from 'node:child_process';
import { cpus } from 'node:os';
import { parseArgs } from 'node:util';
import { findProgram } from '../harness/programs.ts';
import { benchAbuse } from './abuse.ts';
import { benchCpu, benchLatency } from './cpu.ts';
import { benchMemory, benchStartup } from './footprint.ts';
import { benchOpenStreams } from './open-streams.ts';
import { installPortkey } from './servers.ts';
import { WORKLOADS } from './workloads.ts';

const { values, positionals: names } = parseArgs({
  allowPositionals: true,
  options: {
    rounds: { type: 'string', default: '3' },
    seconds: { type: 'string', default: '8' },
    alone: { type: 'boolean', default: false },
    isolated: { type: 'boolean', default: false },
  },
});
const runOptions = { rounds: Number(values.rounds), seconds: Number(values.seconds), bursarOnly: values.alone };
const PARTS = {
  latency: () => benchLatency(runOptions),
  memory: benchMemory,
  'open-streams': benchOpenStreams,
  abuse: benchAbuse,
  start: benchStartup,
};
const validNames = [...WORKLOADS.map(({ name }) => name), ...Object.keys(PARTS)];
if (names.some((name) => !validNames.includes(name)))
  throw new Error(`invalid NAME in "${names.join(' ')}"; expected any of: ${validNames.join(', ')}`);
const isSelected = (name: string) => names.length === 0 || names.includes(name);

if (!values.isolated) {
  installPortkey();
  for (const program of ['redis-server', 'nginx', 'wrk'] as const) await findProgram(program);
  // Portkey listens on every interface, so everything runs in a network namespace that has only loopback.
  const unshareFlags = process.getuid?.() === 0 ? ['--net'] : ['--net', '--map-root-user'];
  const selfCommand = [process.execPath, ...process.argv.slice(1), '--isolated'];
  const { status } = spawnSync('unshare', [...unshareFlags, 'prlimit', '--nofile=16384', ...selfCommand], {
    stdio: 'inherit',
  });
  process.exit(status ?? 1);
}

execFileSync('ip', ['link', 'set', 'lo', 'up']);
console.log(`${cpus()[0].model}, ${cpus().length} cores, Node ${process.version}\n`);
const workloads = WORKLOADS.filter(({ name }) => isSelected(name));
if (workloads.length > 0) await benchCpu(workloads, runOptions);
for (const [name, runPart] of Object.entries(PARTS)) if (isSelected(name)) await runPart();
