import { expect, test } from 'vitest';
import { findCataloguePricing } from '../../../pricing/catalogue.ts';

const SONNET = 'anthropic.claude-sonnet-4-5-20250929-v1:0';
const ARN = 'arn:aws:bedrock:us-east-1';

test.each([
  ...['', 'us.', 'eu.', 'apac.', 'jp.', 'us-gov.'].map((prefix) => ['bedrock', prefix + SONNET, `regional.${SONNET}`]),
  ['bedrock', `global.${SONNET}`, `global.${SONNET}`],
  ['bedrock', `${ARN}::foundation-model/${SONNET}`, `regional.${SONNET}`],
  ['bedrock', `${ARN}:123456789012:inference-profile/global.${SONNET}`, `global.${SONNET}`],
  ['bedrock', 'us.amazon.nova-pro-v1:0', 'amazon.nova-pro-v1:0'],
  ['bedrock', `${ARN}:123456789012:application-inference-profile/a1b2c3`, undefined],
  ['gemini', 'models/gemini-2.5-flash', 'gemini-2.5-flash'],
  ['vertex', 'gemini-2.0-flash-001', 'gemini-2.0-flash'],
  ['vertex', 'google/gemini-2.5-pro', 'gemini-2.5-pro'],
  ['vertex', 'publishers/google/models/gemini-2.5-pro', 'gemini-2.5-pro'],
  ['vertex', 'endpoints/1234567890', undefined],
])('%s prices %s as %s', (type, model, expectedCatalogueId) => {
  expect(findCataloguePricing({ type, priceMultiplier: '1' } as never, model, 'chat')?.catalogueId).toBe(
    expectedCatalogueId,
  );
});
