import { expect, test } from 'vitest';
import { filterStaleResources } from './activity.ts';

const ALL_KINDS = ['Wallet', 'Budget', 'RateLimit', 'ApiKey'];
const SPEND_KINDS = ['Wallet', 'Budget'];
const buildSidecars = (...versions) => versions.map((configVersion, index) => ({ id: `pod-${index}`, configVersion }));
const base = { nowMs: 60_000, sidecars: buildSidecars('a', 'b'), activity: '5' };

test.for([
  ['only lease renewals', base, { ...base, nowMs: 119_999, sidecars: buildSidecars('b', 'a') }, []],
  ['a charge', base, { ...base, activity: '6' }, SPEND_KINDS],
  ['a minute boundary, where a period may start', base, { ...base, nowMs: 120_000 }, SPEND_KINDS],
  ['a sidecar loads a newer config', base, { ...base, sidecars: buildSidecars('b', 'b') }, ALL_KINDS],
  ['a new sidecar', base, { ...base, sidecars: buildSidecars('a', 'b', 'b') }, ALL_KINDS],
  ['an edit', undefined, base, ALL_KINDS],
  ['Redis becomes unavailable', base, undefined, ALL_KINDS],
])('selects the stale statuses after %s', ([, previous, current, expectedKinds]) => {
  const resources = ALL_KINDS.map((kind) => ({ stored: { kind } }));
  expect(filterStaleResources(resources, previous, current).map(({ stored }) => stored.kind)).toEqual(expectedKinds);
});
