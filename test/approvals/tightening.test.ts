/** Property test on a real sidecar and ledger: a change that needs no approval never admits a rejected request. */

import { hash } from 'node:crypto';
import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { CONFIG_SCHEMAS } from '../../crds/kinds.ts';
import { buildChange } from '../../operator/services/approvals/change.ts';
import { matchPolicies } from '../../operator/services/approvals/gate.ts';
import { waitUntil } from '../harness/poll.ts';
import { buildCompletion, sendJson } from '../harness/provider.ts';
import {
  API_KEY,
  buildApiKey,
  buildBudget,
  buildManifest,
  buildModel,
  buildProvider,
  buildWallet,
} from '../harness/resources.ts';
import { useTestHarness } from '../harness/sidecar.ts';

const harness = useTestHarness();
const OTHER_KEY = 'another-test-key';
const { constantFrom, record } = fc;
const generateOptional = (arbitrary) => fc.option(arbitrary, { nil: undefined, freq: 3 });
const generateSubset = (...items) => generateOptional(fc.subarray(items, { minLength: 1 }));

// Requests cost from $0.0002 to $0.06, so the amounts lie around that range.
const amountArbitrary = constantFrom(0, 0.001, '0.004', 0.01, '0.010', 0.05, 1);
const generateBucket = (...limits) =>
  generateOptional(record({ limit: constantFrom(...limits), per: constantFrom('second', 'minute', 'hour', 'day') }));
const limitFields = {
  action: constantFrom('Block', 'Block', 'Block', 'Warn'),
  scope: constantFrom('Organization', 'Key', 'Pod'),
  selector: constantFrom(undefined, undefined, { matchLabels: { app: 'a' } }, { matchLabels: { app: 'b' } }),
  models: constantFrom(undefined, undefined, ['smart'], ['s*', 'cheap'], ['cheap']),
};

/** The fields of each kind. `labels` goes in its metadata. */
const FIELDS = {
  Budget: {
    amount: amountArbitrary,
    period: constantFrom('day', 'month', 'total'),
    timeZone: constantFrom('UTC', 'Pacific/Auckland'),
    warnAt: constantFrom([10], [80]),
    ...limitFields,
  },
  RateLimit: { requests: generateBucket(1, 2, 3, 100), tokens: generateBucket(10, 99, 100, 1000), ...limitFields },
  Wallet: {
    credits: generateOptional(
      fc.uniqueArray(record({ id: constantFrom('a', 'b'), amount: amountArbitrary }), { selector: ({ id }) => id }),
    ),
  },
  ApiKey: {
    sha256: constantFrom(API_KEY, API_KEY, 'a-third-key').map((key) => hash('sha256', key)),
    labels: constantFrom({ app: 'a' }, { app: 'a' }, { app: 'stopped' }, {}),
    revoked: constantFrom(false, false, true),
    strict: fc.boolean(),
    expiresAt: generateOptional(
      constantFrom('2001-01-01T00:00:00Z', '2101-01-01T00:00:00Z', '2201-01-01T00:00:00+02:00'),
    ),
    models: generateSubset('smart', 'cheap', 's*'),
    constraints: generateOptional(
      record({
        providers: generateSubset('main', 'eu'),
        regions: generateSubset('us', 'eu'),
        require: generateSubset('zdr'),
      }),
    ),
  },
};
const NAMES = { Budget: 'limit', RateLimit: 'limit', Wallet: 'wallet', ApiKey: 'app' };

function buildEditedManifest(kind, { labels, ...spec }) {
  const completeSpec = kind === 'Wallet' && !spec.credits ? { unlimited: true } : spec;
  return JSON.parse(JSON.stringify(buildManifest(kind, NAMES[kind], completeSpec, labels)));
}

const policy = { name: 'all', rules: [{ kinds: Object.keys(FIELDS), when: 'Loosening' }], approvers: { required: 1 } };
const isAllowedWithoutApproval = ({ old, next }) =>
  matchPolicies(buildChange(old, next), { username: 'requester', groups: [] }, { policies: [policy] }).required
    .length === 0;

/** Generates pairs of valid manifests that differ in one or two fields, and whose change needs no approval. */
function generateAllowedEdits(kind) {
  const editedFields = fc.subarray(Object.keys(FIELDS[kind]), { minLength: 1, maxLength: kind === 'Wallet' ? 1 : 2 });
  return fc
    .tuple(record(FIELDS[kind]), record(FIELDS[kind]), editedFields)
    .map(([old, next, fields]) => ({
      old: buildEditedManifest(kind, old),
      next: buildEditedManifest(kind, { ...old, ...Object.fromEntries(fields.map((field) => [field, next[field]])) }),
    }))
    .filter(({ old, next }) => [old, next].every((candidate) => CONFIG_SCHEMAS[kind].safeParse(candidate).success))
    .filter((pair) => JSON.stringify(pair.old) !== JSON.stringify(pair.next) && isAllowedWithoutApproval(pair));
}

const requestArbitrary = record({
  key: constantFrom(API_KEY, API_KEY, OTHER_KEY),
  model: constantFrom('smart', 'smart', 'cheap'),
  maxTokens: constantFrom(10, 100, 3000),
});
const generateScenario = (kind) =>
  record({
    edit: generateAllowedEdits(kind),
    history: fc.array(requestArbitrary, { minLength: 1, maxLength: 3 }),
    idleMs: constantFrom(0, 2000, 70_000, 4_000_000),
    probe: requestArbitrary,
  });

/** Cases that are rarely generated: each uses 3,000 tokens, idles, and then lowers the limit. */
const bucketExamples = [
  [{ limit: 100, per: 'minute' }, { limit: 99, per: 'minute' }, 70_000],
  [{ limit: 1000, per: 'hour' }, { limit: 10, per: 'hour' }, 4_000_000],
].map(([old, next, idleMs]) => {
  const largeRequest = { key: API_KEY, model: 'smart', maxTokens: 3000 };
  const edit = {
    old: buildEditedManifest('RateLimit', { tokens: old }),
    next: buildEditedManifest('RateLimit', { tokens: next }),
  };
  return [{ edit, history: [largeRequest], idleMs, probe: largeRequest }];
});

/** Also rarely generated: an ApiKey loses the label that an exhausted Budget selects. */
const [stoppedKey, unlabelledKey] = [{ app: 'stopped' }, {}].map((labels) => buildApiKey('app', API_KEY, {}, labels));
const smallRequest = { key: API_KEY, model: 'smart', maxTokens: 10 };
const keyExamples = [[{ edit: { old: stoppedKey, next: unlabelledKey }, history: [], idleMs: 0, probe: smallRequest }]];

test.for(Object.keys(FIELDS))(
  'a change to a %s that needs no approval admits no previously rejected request',
  { timeout: 300_000 },
  async (kind) => {
    const sidecar = await harness.startSidecar((origin) => [
      buildProvider('main', origin, { region: 'us' }),
      buildProvider('eu', origin, { region: 'eu', traits: ['zdr'] }),
      buildModel('cheap', ['eu']),
      buildWallet(),
      buildApiKey('app', API_KEY, {}, { app: 'a' }),
      buildApiKey('other', OTHER_KEY, {}, { app: 'b' }),
      buildBudget('stop', 0, { selector: { matchLabels: { app: 'stopped' } } }),
    ]);
    sidecar.upstream.handler = (response, { json }) =>
      sendJson(response, 200, buildCompletion('Hi', { prompt_tokens: 2, completion_tokens: json.max_tokens }));
    const { redis } = harness;
    const prefix = `bursar:v1:{${sidecar.namespace}}:`;
    const listStateKeys = async () =>
      (await redis.keys(`${prefix}[bw]*`)).filter((key) => /^(budget|bucket|wallet)/.test(key.slice(prefix.length)));
    const restoreState = async (state) => {
      for (const key of await listStateKeys()) await redis.del(key);
      for (const [key, dump] of state) await redis.restore(key, 0, dump);
    };

    /** Resolves with false once the request is rejected, or with true once it is charged. */
    const tryRequest = async ({ key, model, maxTokens }) => {
      const headers = { authorization: `Bearer ${key}` };
      const response = await sidecar.postChat({ model, max_tokens: maxTokens }, headers);
      await response.arrayBuffer();
      // On an overloaded machine the ledger can time out, which is unrelated to the limits.
      fc.pre(response.status !== 503);
      expect([200, 401, 402, 404, 422, 429]).toContain(response.status);
      const path = `/v1/requests/${response.headers.get('x-request-id')}`;
      const isCharged = async () => (await (await sidecar.get(path, headers)).json()).status === 200;
      if (response.ok) await waitUntil(isCharged, { intervalMs: 5 });
      return response.ok;
    };

    let rejectionCount = 0;
    const checkProperty = async ({ edit, history, idleMs, probe }) => {
      fc.pre(isAllowedWithoutApproval(edit));
      await restoreState([]);
      await sidecar.apply(edit.old);
      for (const request of history) await tryRequest(request);
      // Redis' clock cannot be moved, so buckets are backdated instead.
      for (const key of await redis.keys(`${prefix}bucket:*`)) {
        const [used, updatedAtMs, ...rest] = (await redis.get(key))?.split(' ') ?? [];
        if (used) await redis.set(key, [used, updatedAtMs - idleMs, ...rest].join(' '));
      }
      const state = await Promise.all((await listStateKeys()).map(async (key) => [key, await redis.dumpBuffer(key)]));

      // The old spec is probed second, so that bucket refill in the meantime can only make it more permissive.
      await sidecar.apply(edit.next);
      const isAdmittedAfterEdit = await tryRequest(probe);
      await restoreState(state);
      await sidecar.apply(edit.old);
      if (await tryRequest(probe)) return;
      rejectionCount++;
      expect(isAdmittedAfterEdit).toBe(false);
    };
    const examples = { RateLimit: bucketExamples, ApiKey: keyExamples }[kind] ?? [];
    await fc.assert(fc.asyncProperty(generateScenario(kind), checkProperty), {
      numRuns: Number(process.env.RUNS ?? 120),
      examples,
    });
    // Without any rejection, the property would hold vacuously.
    expect(rejectionCount).toBeGreaterThan(0);
  },
);
