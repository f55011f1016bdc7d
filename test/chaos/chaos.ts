/** One chaos run: sends requests while injecting faults, waits for every hold to end, and audits the ledger. */

import { setTimeout as sleep } from 'node:timers/promises';
import type { Redis } from 'ioredis';
import { formatUsd, toNano } from '../../core/money.ts';
import { parseRequestIdTimeMs } from '../../core/request-id.ts';
import { toRequestRecord } from '../../ledger/records.ts';
import { getKeyPrefix } from '../../ledger/redis/keys.ts';
import { waitUntil } from '../harness/poll.ts';
import { Topology } from '../harness/redis-topologies.ts';
import { buildApiKey, buildBudget, buildModel, buildProvider, buildWallet } from '../harness/resources.ts';
import { auditRecords } from './audit.ts';
import { API_KEY_COUNT, sendRequests } from './clients.ts';
import { startUnreliableProvider } from './provider.ts';
import { getSeededRandom } from './random.ts';
import { type System, startSystem } from './system.ts';

export interface ChaosOptions {
  seed: number;
  requestCount: number;
  perSecond: number;
  maxFaultIntervalMs: number;
}

const PREFIX = getKeyPrefix('default');
/** Every twentieth ApiKey is subject to a Budget that is exhausted about halfway through the run. */
const getTightBudgetNanoUsd = (requestCount: number) => BigInt(requestCount) * 25_000n;

export async function runChaos(options: ChaosOptions) {
  const { seed, requestCount, perSecond } = options;
  const upstream = await startUnreliableProvider(seed);
  const topology = new Topology();
  let system: System | undefined;
  try {
    system = await startSystem(topology, [
      buildProvider('main', upstream.origin),
      buildModel('smart', ['main']),
      buildWallet(1_000_000),
      buildBudget('all', 1_000_000),
      buildBudget('tight', formatUsd(getTightBudgetNanoUsd(requestCount)), {
        selector: { matchLabels: { tight: 'true' } },
      }),
      ...Array.from({ length: API_KEY_COUNT }, (_, index) =>
        buildApiKey(`key-${index}`, `key-${index}`, {}, { tight: String(index % 20 === 0) }),
      ),
    ]);
    const requestsPromise = sendRequests(seed, requestCount, perSecond, system.ports);
    const [requests, faults] = await Promise.all([
      requestsPromise,
      injectFaults(system, options, () => upstream.log.size, requestsPromise),
    ]);
    const redis = await system.getMasterClient();
    await waitUntil(async () => (await redis.hget(`${PREFIX}wallet`, 'held')) === '0');
    const records = await readRecords(redis);
    const { violations, counts } = auditRecords({ ...system, requests, records, dispatches: upstream.log });
    const chargedNanoUsd = records.reduce((sum, { cost }) => sum + toNano(cost), 0n);
    violations.push(...(await checkTotals(redis, chargedNanoUsd, getTightBudgetNanoUsd(requestCount))));
    return {
      violations,
      counts,
      faults,
      outcomes: countByName(requests.map(({ outcome }) => outcome)),
      charged: formatUsd(chargedNanoUsd),
    };
  } finally {
    await system?.stop();
    await Promise.all([topology.stop(), upstream.stop()]);
  }
}

/** Injects each kind of fault in rotation, until 90% of the requests are dispatched and every kind has occurred. */
async function injectFaults(
  system: System,
  { seed, requestCount, maxFaultIntervalMs }: ChaosOptions,
  getDispatchCount: () => number,
  requestsPromise: Promise<unknown>,
) {
  const kinds = Object.keys(system.faults);
  const injectedFaults: string[] = [];
  let isFinished = false;
  void requestsPromise.finally(() => {
    isFinished = true;
  });
  while (injectedFaults.length < kinds.length || (!isFinished && getDispatchCount() < requestCount * 0.9)) {
    await sleep((0.2 + 0.8 * getSeededRandom(seed, 'fault interval', injectedFaults.length)) * maxFaultIntervalMs);
    const kind = kinds[injectedFaults.length % kinds.length];
    await system.faults[kind](getSeededRandom(seed, kind, injectedFaults.length));
    await system.waitForRecovery();
    injectedFaults.push(kind);
    // The audit needs every record, so delete the index through which the ledger evicts all but the latest 100,000.
    const redis = await system.getMasterClient();
    for (const list of await scanKeys(redis, '*:requests')) await redis.unlink(list);
  }
  return countByName(injectedFaults);
}

async function checkTotals(redis: Redis, chargedNanoUsd: bigint, tightCapNanoUsd: bigint) {
  const violations: string[] = [];
  for (const name of ['wallet', 'budget:all:total', 'budget:tight:total']) {
    const [spent, held] = (await redis.hmget(PREFIX + name, 'spent', 'held')).map((amount) => BigInt(amount ?? 0));
    const isExpected = name.includes('tight') ? spent <= tightCapNanoUsd : spent === chargedNanoUsd;
    if (!isExpected || held !== 0n)
      violations.push(`${name} has ${spent} spent and ${held} held; records sum to ${chargedNanoUsd}`);
  }
  const lockKeys = await scanKeys(redis, '*:answer:*');
  const states = await Promise.all(lockKeys.map((key) => redis.getrange(key, 0, 6)));
  return violations.concat(
    lockKeys.flatMap((key, index) => (states[index] === 'running' ? `${key} is still locked` : [])),
  );
}

async function readRecords(redis: Redis) {
  const keys = await scanKeys(redis, '*:request:*');
  const stored = await redis.mget(keys);
  return keys
    .map((key) => key.split(':').at(-1))
    .map((id, index) => toRequestRecord(id, parseRequestIdTimeMs(id), stored[index]));
}

async function scanKeys(redis: Redis, pattern: string): Promise<string[]> {
  return [...new Set<string>((await redis.scanStream({ match: PREFIX + pattern, count: 2000 }).toArray()).flat())];
}

function countByName(names: string[]) {
  return Object.fromEntries([...Map.groupBy(names, String)].map(([name, occurrences]) => [name, occurrences.length]));
}
