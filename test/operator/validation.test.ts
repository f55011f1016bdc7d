import { describe, expect, test } from 'vitest';
import { buildResource } from '../harness/cluster-objects.ts';
import { cluster, useOperatorCluster } from './fixture.ts';

useOperatorCluster();

const applyDryRun = (kind, spec) =>
  cluster.tryKubectl(['apply', '--dry-run=server', '-f', '-'], {
    input: JSON.stringify(buildResource(kind, 'sample', spec)),
  });
const buildBudgetSpec = (fields) => ({ amount: 1, period: 'month', ...fields });
const endpoints = [{ provider: 'openai', model: 'gpt' }];
const secretRef = { name: 'openai', key: 'apiKey' };

describe.concurrent('kubectl apply', () => {
  test.for([
    ['Budget', buildBudgetSpec({ amount: 250 })],
    ['Budget', buildBudgetSpec({ amount: 250.5 })],
    [
      'Budget',
      buildBudgetSpec({ amount: '250.50', timeZone: 'Europe/Berlin', selector: { matchLabels: { app: 'a' } } }),
    ],
    ['Wallet', { credits: [{ id: '2027-q1', amount: 0.5 }] }],
    ['Wallet', { unlimited: true }],
    ['RateLimit', { tokens: { limit: 200_000, per: 'minute' } }],
    ['ApiKey', { sha256: 'a'.repeat(64), expiresAt: '2027-06-30T00:00:00Z' }],
    ['Provider', { type: 'azure', baseUrl: 'https://a.example', credentials: { secretRef }, priceMultiplier: 0.85 }],
    ['Provider', { type: 'bedrock', region: 'us-east-1', timeout: '1h30m' }],
    ['Model', { endpoints: [{ ...endpoints[0], price: { input: 0.2, output: '0.60' } }] }],
  ])('accepts a %s with %j', async ([kind, spec]) => {
    expect(await applyDryRun(kind, spec)).toMatchObject({ code: 0, stderr: '' });
  });

  test.for([
    ['Budget', buildBudgetSpec({ amount: 'lots' }), /spec\.amount: must be a plain number .* such as 250/],
    ['Budget', buildBudgetSpec({ amount: -5 }), /spec\.amount.* greater than or equal to 0/],
    ['Budget', buildBudgetSpec({ amount: '-5' }), /spec\.amount: must be a plain number from 0/],
    ['Budget', buildBudgetSpec({ amount: { usd: 5 } }), /spec\.amount: must be a plain number/],
    ['Budget', buildBudgetSpec({ timeZone: 'Mars/Olympus' }), /spec\.timeZone: must be an IANA time zone, such as/],
    ['Budget', buildBudgetSpec({ period: 'monthly' }), /spec\.period.* supported values: "hour", "day"/],
    ['Budget', buildBudgetSpec({ amout: 5 }), /unknown field "spec\.amout"/],
    ['Budget', { period: 'day' }, /spec\.amount: Required/],
    ['Wallet', {}, /must have either credits or "unlimited: true"/],
    [
      'Wallet',
      { credits: [1, 2].map((amount) => ({ id: 'a', amount })) },
      /spec\.credits: must each have their own id/,
    ],
    ['RateLimit', {}, /must have requests, tokens or both/],
    ['ApiKey', { sha256: 'sk-secret' }, /spec\.sha256.* 64 hex digits/],
    ['ApiKey', { sha256: 'a'.repeat(64), expiresAt: 'June' }, /spec\.expiresAt: must be a date and time/],
    ['Provider', { type: 'azure' }, /spec\.baseUrl.* is required for azure/],
    ['Provider', { type: 'bedrock' }, /spec\.region.* is required for bedrock/],
    ['Provider', { type: 'openai', credentials: { env: 'KEY' } }, /spec\.credentials\.env.* use secretRef/],
    ['Provider', { type: 'openai', baseUrl: 'api.example' }, /spec\.baseUrl: must be an http or https URL/],
    ['Provider', { type: 'openai', timeout: 'soon' }, /spec\.timeout.* must be a duration such as 30s/],
    [
      'Model',
      { endpoints: [{ ...endpoints[0], price: { input: 1 } }] },
      /spec\.endpoints\[0\]\.price: must have input and output/,
    ],
  ])('rejects a %s with %j', async ([kind, spec, message]) => {
    expect(await applyDryRun(kind, spec)).toMatchObject({ code: 1, stderr: expect.stringMatching(message) });
  });
});

test('kubectl explain describes fields', async () => {
  expect(await cluster.kubectl(['explain', 'budget.spec.amount'])).toContain('USD per period.');
});
