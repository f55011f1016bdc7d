/** `npm run chaos -- [--calls 100000] [--rate 500] [--seed N]` */

import { parseArgs } from 'node:util';
import { runChaos } from './chaos.ts';

const defaults = { calls: 100_000, rate: 500, seed: Math.floor(Math.random() * 2 ** 31) };
const options = Object.fromEntries(
  Object.entries(defaults).map(([name, value]) => [name, { type: 'string', default: String(value) } as const]),
);
const { values } = parseArgs({ options });
const [requestCount, perSecond, seed] = [values.calls, values.rate, values.seed].map(Number);
if (![requestCount, perSecond, seed].every((value) => Number.isInteger(value) && value > 0)) {
  console.error('--calls, --rate and --seed must be positive integers');
  process.exit(2);
}
// The servers are stopped by exit handlers.
for (const signal of ['SIGINT', 'SIGTERM']) process.on(signal, () => process.exit(1));

console.log(`${requestCount} requests at up to ${perSecond} a second, seed ${seed}`);
const { violations, faults, outcomes, counts, charged } = await runChaos({
  seed,
  requestCount,
  perSecond,
  maxFaultIntervalMs: 8000,
});
for (const [title, countsByName] of Object.entries({ Faults: faults, Requests: outcomes, 'At the provider': counts })) {
  console.log(`\n${title}`);
  for (const [name, count] of Object.entries(countsByName)) console.log(`${String(count).padStart(8)}  ${name}`);
}
console.log(`\n$${charged} charged, ${violations.length} violations`);
for (const violation of violations.slice(0, 20)) console.error(violation);
process.exit(violations.length > 0 ? 1 : 0);
