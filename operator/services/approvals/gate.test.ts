import { describe, expect, test } from 'vitest';
import { buildChange, computeDigest } from './change.ts';
import { decideRequest } from './decision.ts';
import { describeDifference, listDifferences } from './differences.ts';
import { classifyChange } from './effect.ts';
import { matchPolicies, parsePolicy } from './gate.ts';
import { findBypassedPolicies } from './relabelling.ts';

const buildManifest = (kind, spec, metadata = {}) =>
  spec && { kind, metadata: { name: 'sample', namespace: 'shop', uid: 'u', generation: 1, ...metadata }, spec };
const buildPolicy = (spec) =>
  parsePolicy(buildManifest('ApprovalPolicy', { approvers: { groups: ['finance'] }, ...spec }));
const requester = { username: 'requester', groups: [] };

const BASE_SPECS = {
  Budget: { amount: 100, period: 'month' },
  RateLimit: { tokens: { limit: 600, per: 'minute' } },
  Wallet: { credits: [{ id: 'a', amount: 10 }] },
  ApiKey: { sha256: 'a'.repeat(64), models: ['a', 'b'], constraints: { regions: ['eu'], require: ['zdr'] } },
  Provider: { type: 'openai' },
  ApprovalPolicy: { rules: [{ kinds: ['Budget'] }], approvers: { groups: ['finance'], required: 2 } },
};

describe('classifyChange', () => {
  test.for([
    ['Budget', {}, 'None'],
    ['Budget', { amount: '99.5' }, 'Tightening'],
    ['Budget', { amount: '100.00', warnAt: [99], timeZone: 'UTC' }, 'Tightening'],
    ['Budget', { amount: '100.000000001' }, 'Loosening'],
    ['Budget', { amount: 'lots' }, 'Loosening'],
    ['Budget', { amount: 1, period: 'total' }, 'Loosening'],
    ['Budget', { timeZone: 'Europe/Berlin' }, 'Loosening'],
    ['Budget', { selector: { matchLabels: { a: 'b' } } }, 'Loosening'],
    ['Budget', { models: ['a'] }, 'Loosening'],
    ['RateLimit', { tokens: { limit: 600, per: 'hour' }, requests: { limit: 9, per: 'second' } }, 'Tightening'],
    ['RateLimit', { tokens: { limit: 601, per: 'day' } }, 'Loosening'],
    ['RateLimit', { tokens: { limit: 1, per: 'second' } }, 'Loosening'],
    ['RateLimit', { tokens: undefined, requests: { limit: 1, per: 'day' } }, 'Loosening'],
    ['Wallet', { credits: [] }, 'Tightening'],
    ['Wallet', { credits: [{ id: 'a', amount: 11 }] }, 'Loosening'],
    ['Wallet', { credits: undefined, unlimited: true }, 'Loosening'],
    ['Wallet', { outageAllowance: 1 }, 'Loosening'],
    ['ApiKey', { revoked: true, models: ['a'], expiresAt: '2030-01-01T00:00:00Z' }, 'Tightening'],
    ['ApiKey', { revoked: true, sha256: 'b'.repeat(64) }, 'Loosening'],
    ['ApiKey', { constraints: { regions: ['eu'] } }, 'Loosening'],
    ['Provider', { priceMultiplier: 0.5 }, 'Loosening'],
    ['ApprovalPolicy', { approvers: { groups: ['finance'], required: 3 } }, 'Tightening'],
    ['ApprovalPolicy', { approvers: { groups: ['finance', 'team'], required: 3 } }, 'Loosening'],
    ['ApprovalPolicy', { exempt: { groups: ['team'] } }, 'Loosening'],
  ])('%s with %j is %s', ([kind, edit, effect]) => {
    expect(
      classifyChange(
        buildChange(buildManifest(kind, BASE_SPECS[kind]), buildManifest(kind, { ...BASE_SPECS[kind], ...edit })),
      ),
    ).toBe(effect);
  });

  test('only creating a limit or policy is Tightening, and no deletion is', () => {
    const listTighteningKinds = (toChange) =>
      Object.keys(BASE_SPECS).filter(
        (kind) => classifyChange(toChange(buildManifest(kind, BASE_SPECS[kind]))) === 'Tightening',
      );
    expect(listTighteningKinds((resource) => buildChange(undefined, resource))).toEqual([
      'Budget',
      'RateLimit',
      'ApprovalPolicy',
    ]);
    expect(listTighteningKinds((resource) => buildChange(resource, undefined))).toEqual([]);
  });

  test('removing an owner is Tightening, so that an orphaning deletion can finish', () => {
    const owned = buildManifest('Budget', BASE_SPECS.Budget, { ownerReferences: [{ uid: 'owner' }] });
    expect(classifyChange(buildChange(owned, buildManifest('Budget', BASE_SPECS.Budget)))).toBe('Tightening');
  });
});

test('an invalid policy blocks Loosening changes except to policies', () => {
  const context = { policies: [buildPolicy({ rules: [] })], namespaceLabels: {} };
  const listRequired = (kind) =>
    matchPolicies(buildChange(buildManifest(kind, BASE_SPECS[kind]), undefined), requester, context).required;
  expect([listRequired('Budget').length, listRequired('ApprovalPolicy').length]).toEqual([1, 0]);
});

test('relabelling a namespace out of a ClusterBudget bypasses only policies that gate ClusterBudgets', () => {
  const clusterBudgets = [{ name: 'company', namespaceSelector: { matchLabels: { capped: 'yes' } } }];
  const listBypassed = (kind) => [
    ...findBypassedPolicies(
      { capped: 'yes' },
      {},
      [buildPolicy({ rules: [{ kinds: [kind] }] })],
      clusterBudgets,
    ).values(),
  ];
  expect([listBypassed('ClusterBudget'), listBypassed('Budget')]).toEqual([['ClusterBudget company'], []]);
});

test('the digest of a change ignores key order and annotations, but includes the reason', () => {
  const computeBudgetDigest = (spec, annotations?, reason?) =>
    computeDigest(
      buildChange(buildManifest('Budget', BASE_SPECS.Budget), buildManifest('Budget', spec, { annotations }), reason),
    );
  const first = computeBudgetDigest({ amount: 500, period: 'month' });
  expect(computeBudgetDigest({ period: 'month', amount: 500 }, { sent: 'today' })).toBe(first);
  expect(computeBudgetDigest({ period: 'month', amount: 500 }, {}, 'again')).not.toBe(first);
});

test('listDifferences returns every changed field', () => {
  const credits = [...BASE_SPECS.Wallet.credits, { id: 'b', amount: 5 }];
  const after = buildManifest('Wallet', { credits }, { labels: { 'a.b/c': 'd' } });
  expect(
    listDifferences(buildChange(buildManifest('Wallet', BASE_SPECS.Wallet), after)).map(describeDifference),
  ).toEqual(['spec.credits[1]: (none) -> {"id":"b","amount":5}', 'metadata.labels["a.b/c"]: (none) -> "d"']);
});

describe('an approved Budget increase', () => {
  const [before, after] = [100, 500].map((amount) => buildManifest('Budget', { amount, period: 'month' }));
  const votes = [{ username: 'approver-1', groups: ['finance'], vote: 'approve' }];
  const spec = { ...buildChange(before, after), requester, votes, expiresAt: '2027-06-01T00:00:00Z' };
  const context = { policies: [buildPolicy({ rules: [{ kinds: ['Budget'] }] })], namespaceLabels: {} };

  test.for([
    ['is written', before, '2027-05-31', 'Applied', true],
    ['is not written after its expiry', before, '2027-06-01', 'Expired', undefined],
    [
      'is not written twice',
      buildManifest('Budget', after.spec, { generation: 2 }),
      '2027-06-02',
      'Applied',
      undefined,
    ],
    [
      'is not applied to a target that was changed and reverted',
      buildManifest('Budget', before.spec, { generation: 3 }),
      '2027-05-31',
      'Stale',
      undefined,
    ],
    [
      'is not applied to a recreated target',
      buildManifest('Budget', before.spec, { uid: 'new' }),
      '2027-05-31',
      'Stale',
      undefined,
    ],
    ['does not recreate a deleted target', undefined, '2027-05-31', 'Stale', undefined],
  ])('%s', ([, target, day, phase, needsWrite]) => {
    const decision = decideRequest(spec, target, context, new Date(day));
    expect([decision.phase, decision.needsWrite]).toEqual([phase, needsWrite]);
  });
});
