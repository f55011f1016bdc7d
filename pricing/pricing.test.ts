import { calcPrice, findProvider } from '@pydantic/genai-prices';
import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { formatUsd } from '../core/money.ts';
import { priceSchema } from '../crds/resources/price.ts';
import { BILLING_UNITS } from './billing-units.ts';
import * as catalogue from './catalogue.ts';
import { findPricing } from './pricing.ts';
import { NO_USAGE } from './usage.ts';

const NOW_MS = Date.parse('2027-01-02T12:00:00Z');

function getPricing(endpoint, provider = {}) {
  return findPricing({ type: 'openai', priceMultiplier: '1', ...provider }, endpoint, 'chat', catalogue);
}
const formatCost = (pricing, usage, atMs = NOW_MS) =>
  formatUsd(pricing.computeCostNanoUsd({ ...NO_USAGE, ...usage }, atMs));

test("every price field is the first of some billing unit's rateFields", () => {
  const primaryFields = Object.values(BILLING_UNITS).map(({ rateFields }) => rateFields[0]);
  expect(new Set(primaryFields)).toEqual(new Set(Object.keys(priceSchema.shape)));
});

test('cache writes are charged once, at their own rate', () => {
  const price = { input: '5', cacheWrite: '6.25', output: '25' };
  expect(formatCost(getPricing({ model: 'm', price }), { input: 6, cacheWrite: 159_217, output: 2745 })).toBe(
    '1.06376125',
  );
});

test('a cost is rounded up once per request', () => {
  expect(
    formatCost(getPricing({ model: 'm', price: { input: '0.0001', output: '0.0001' } }), { input: 1, output: 1 }),
  ).toBe('0.000000001');
});

test('above a threshold of total input tokens, the higher rates apply to the whole request', () => {
  const gpt = getPricing({ model: 'gpt-5.4' });
  expect(formatCost(gpt, { input: 272_000, output: 1000 })).toBe('0.695');
  expect(formatCost(gpt, { input: 272_000, cacheRead: 2, output: 1000 })).toBe('1.382501');
});

test('prices depend on the time of day and on the catalogue that matches the base URL', () => {
  const deepseek = getPricing({ model: 'deepseek-chat' }, { baseUrl: 'https://api.deepseek.com/v1' });
  expect([NOW_MS, NOW_MS + 8 * 3_600_000].map((atMs) => formatCost(deepseek, { input: 1e6 }, atMs))).toEqual([
    '0.27',
    '0.135',
  ]);
});

test('a service tier reported in a response is charged, and applies to later holds', () => {
  const gpt = getPricing({ model: 'gpt-5.4' });
  const bound = { inputTokens: 1000, outputTokens: 0 };
  expect(formatUsd(gpt.computeMaxCostNanoUsd(bound, NOW_MS))).toBe('0.0025');
  expect(formatCost(gpt, { input: 1000, priceContext: { service_tier: 'flex' } })).toBe('0.00125');
  expect(formatUsd(gpt.computeMaxCostNanoUsd(bound, NOW_MS))).toBe('0.0025');
  expect(formatCost(gpt, { input: 1000, priceContext: { service_tier: 'priority' } })).toBe('0.005');
  expect(formatUsd(gpt.computeMaxCostNanoUsd(bound, NOW_MS))).toBe('0.005');
});

test('a catalogue entry with no prices is unknown, not free', () => {
  const { id } = findProvider({ providerId: 'openrouter' }).models.find(
    ({ prices }) => Object.keys(prices).length === 0,
  );
  expect(getPricing({ model: id }, { catalogue: 'openrouter' })).toBeUndefined();
});

test('for every catalogue model the cost matches calcPrice and never exceeds the maximum cost', () => {
  const models = ['openai', 'anthropic', 'google', 'aws', 'x-ai'].flatMap((providerId) =>
    findProvider({ providerId })
      .models.map(({ id }) => ({ id, providerId, pricing: getPricing({ model: id }, { catalogue: providerId }) }))
      .filter(({ pricing }) => pricing),
  );
  expect(models.length).toBeGreaterThan(200);
  const tokenCountArbitrary = fc.nat(200_000);
  fc.assert(
    fc.property(
      fc.constantFrom(...models),
      tokenCountArbitrary,
      tokenCountArbitrary,
      tokenCountArbitrary,
      tokenCountArbitrary,
      (model, input, cacheRead, cacheWrite, output) => {
        const inputTokens = input + cacheRead + cacheWrite;
        const expected = calcPrice(
          {
            input_tokens: inputTokens,
            cache_read_tokens: cacheRead,
            cache_write_tokens: cacheWrite,
            output_tokens: output,
          },
          model.id,
          { providerId: model.providerId, timestamp: new Date(NOW_MS) },
        );
        const actual = model.pricing.computeCostNanoUsd({ input, cacheRead, cacheWrite, output }, NOW_MS);
        expect(Number(actual) / 1e9).toBeCloseTo(expected.total_price, 7);
        expect(actual).toBeLessThanOrEqual(
          model.pricing.computeMaxCostNanoUsd({ inputTokens, outputTokens: output }, NOW_MS),
        );
      },
    ),
    { numRuns: 3000 },
  );
});

test('a search is charged at list price unless the price has its own rate', () => {
  const price = { input: '1', output: '1' };
  expect(formatCost(getPricing({ model: 'm', price }), { searches: 2 })).toBe('0.02');
  expect(formatCost(getPricing({ model: 'm', price: { ...price, perSearch: '0' } }), { searches: 2 })).toBe('0');
});
