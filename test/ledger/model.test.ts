/** Model-based test of the Lua scripts on a real Redis. Set SEED to reproduce a run, and RUNS for the run count. */

import * as fc from 'fast-check';
import { afterAll, afterEach, beforeAll, expect, test, vi } from 'vitest';
import { connectRedis, waitForFirstConnection } from '../../ledger/redis/connection.ts';
import { SCRIPTS } from '../../ledger/scripts/index.ts';
import { startRedis } from '../harness/redis.ts';
import { IDEMPOTENCY_KEYS, ModelSimulation, network } from './model-simulation.ts';

vi.mock('../../ledger/scripts/run-script.ts', async (importOriginal) => {
  const real = await importOriginal<typeof import('../../ledger/scripts/run-script.ts')>();
  const runScript: typeof real.runScript = async (...parameters) => {
    const { fault } = network;
    const send = () => real.runScript(...parameters);
    network.fault = 'none';
    if (fault === 'lose-request') network.delayed.push(send);
    const reply = fault === 'lose-request' ? undefined : await send();
    if (fault === 'repeat') await send();
    if (fault.startsWith('lose')) throw new Error('injected network failure');
    return reply;
  };
  return { ...real, runScript };
});

const SOURCES = { ...SCRIPTS };

/** Patches the scripts to read the time from a key instead of Redis' clock, and replaces `original` with `mutation`. */
function loadScripts(original = '', mutation = '') {
  expect(Object.values(SOURCES).join()).toContain(original);
  for (const [name, lua] of Object.entries(SOURCES)) {
    const clock = "{ 0, call('GET', prefix .. 'clock') * 1000 }";
    SCRIPTS[name] = lua.replace("call('TIME')", clock).replace(original, mutation);
  }
}

let server: Awaited<ReturnType<typeof startRedis>>;
beforeAll(async () => {
  server = await startRedis();
  // Disables the reply timeout, so that only injected faults make a ledger unavailable.
  vi.spyOn(performance, 'now').mockReturnValue(1);
});
afterEach(() => void Object.assign(SCRIPTS, SOURCES));
afterAll(() => server.stop());

const createNatArbitrary = (max: number) => fc.noBias(fc.nat(max));
const sidecar = createNatArbitrary(1);
const fault = fc.constantFrom('none', 'none', 'none', 'none', 'lose-reply', 'lose-request', 'repeat');
const configArbitrary = fc.record({
  credits: fc.constantFrom(60, 200, 1000, 1000),
  amount: fc.constantFrom(20, 50, 100),
  period: fc.constantFrom('hour', 'day', 'day', 'month', 'total'),
  timeZone: fc.constantFrom('UTC', 'America/New_York', 'Australia/Lord_Howe', 'America/Santiago'),
  scope: fc.constantFrom('Organization', 'Key'),
  action: fc.constantFrom('Block', 'Block', 'Warn'),
});
const defineStep = (weight: number, name: string, input: fc.Arbitrary<unknown> = fc.constant(undefined)) => ({
  weight,
  arbitrary: fc.tuple(fc.constant(name), input),
});
const stepArbitrary = fc.oneof(
  defineStep(
    12,
    'admit',
    fc.record({
      sidecar,
      caller: fc.constantFrom('key/a', 'key/b'),
      hold: fc.constantFrom(0, 5, 10, 10, 20),
      tokens: createNatArbitrary(400),
      key: fc.constantFrom(undefined, undefined, ...IDEMPOTENCY_KEYS),
      fingerprint: fc.constantFrom('same', 'same', 'same', 'other'),
      delaySteps: fc.constantFrom(0, 0, 0, 0, 0, 0, 0, 1000),
      fault,
    }),
  ),
  defineStep(
    10,
    'endRequest',
    fc.record({
      requestIndex: createNatArbitrary(9),
      action: fc.constantFrom('succeed', 'succeed', 'succeed', 'fail', 'release', 'disconnect', 'disconnect', 'stream'),
      cost: createNatArbitrary(15),
      tokens: createNatArbitrary(500),
      fault,
    }),
  ),
  defineStep(3, 'sendHeartbeat', fc.record({ sidecar, fault })),
  defineStep(3, 'advanceClock', fc.constantFrom(1, 250, 500, 1000, 6000, 23_000, 24_000)),
  defineStep(2, 'expireLease', fc.record({ sidecar })),
  defineStep(2, 'editLimits', configArbitrary),
  defineStep(2, 'deliverDelayed'),
  defineStep(2, 'replicate'),
  defineStep(2, 'takeCheckpoint'),
  defineStep(2, 'loseData', fc.record({ isTotalLoss: fc.boolean() })),
);
/** Shortly before each zone's DST transition, and before a month ends. Far in the future, so that no key expires. */
const startArbitrary = fc.constantFrom(
  '2127-03-09T04:00Z',
  '2127-11-02T03:30Z',
  '2127-04-05T13:00Z',
  '2127-09-07T02:00Z',
  '2127-10-31T23:00Z',
);
/** The largest unit makes the Wallet about a billion dollars, with all digits significant. */
const unitArbitrary = fc.constantFrom(1n, 999_999_999n, 999_999_937_000_003n);

/** The most recently generated test case. */
let lastCase: unknown[];

async function checkProperty(parameters) {
  const redis = connectRedis({ url: server.url }, () => {});
  await waitForFirstConnection(redis);
  const stepsArbitrary = fc.array(stepArbitrary, { minLength: 1, maxLength: 60, size: 'max' });
  const arbitraries = [startArbitrary, unitArbitrary, configArbitrary, stepsArbitrary] as const;
  const property = fc.asyncProperty(...arbitraries, async (start, unit, config, steps) => {
    lastCase = [start, unit, config, steps];
    Object.assign(network, { fault: 'none', delayed: [] });
    const simulation = new ModelSimulation(redis as never, Date.parse(start), unit);
    try {
      await simulation.start(server.url, config);
      for (const [name, input] of steps) {
        await simulation[name](input);
        await simulation.compareState();
      }
      await simulation.compareHistory();
    } finally {
      await Promise.all(simulation.ledgers.map((ledger) => ledger.close(0)));
      await redis.flushall();
    }
  });
  await fc.assert(property, parameters).finally(() => redis.disconnect());
}

const seed = Number(process.env.SEED ?? Math.floor(Math.random() * 2 ** 31));

test(`the scripts agree with the model (SEED=${seed})`, { timeout: 3_600_000 }, async () => {
  console.log(`model-based test: SEED=${seed}`);
  loadScripts();
  await checkProperty({ seed, numRuns: Number(process.env.RUNS ?? 100) });
});

test.each([
  ['a repeated batch runs again', 'if lastSequence >= sequence then', 'if false then'],
  ['lost batches are not detected', 'if lastSequence < confirmedSequence then', 'if false then'],
  ['other holds are ignored', '< 0 then\n        isContended = true', '< 0 then\n        isContended = false'],
  ['the last nano-dollar is rejected', 'remainingNanos < 0 then', 'remainingNanos <= 0 then'],
  ['an estimate is not subtracted', 'dollars - oldDollars, nanos - oldNanos', 'dollars, nanos'],
  ['money passes through a float', 'if #amount <= 11 then', 'if true then'],
  ["a late settle releases a retry's lock", " and ownerId == id then call('DEL'", " then call('DEL'"],
  ['an ended period still admits', 'or nowMs >= caps.endsAtMs', ''],
  [
    'a reaped hold stays held',
    "applyCounterDelta(account, held, charged, '0', cost)",
    'applyCounterDelta(account, held, charged, held, cost)',
  ],
  ['a restore resets sequence numbers', "'sequence', sequence)\n  expireLease", "'sequence', 0)\n  expireLease"],
])('detects a mutation: %s', async (_, original, mutation) => {
  loadScripts(original, mutation);
  const failure = await checkProperty({ seed: 1, numRuns: 400, endOnFailure: true }).catch((error) => error);
  expect(failure?.cause?.name).toBe('AssertionError');
  // The same steps pass without the mutation.
  loadScripts();
  await checkProperty({ numRuns: 1, endOnFailure: true, examples: [lastCase] });
});
