import { expect, test } from 'vitest';
import { createCachedLookup } from './lookup.ts';

const TABLE = {
  defaults: { maxOutputTokens: 1, supportsTools: false },
  rows: [
    [/^large/, { maxOutputTokens: 2, supportsTools: true }],
    [/-v2$/, { maxOutputTokens: 3 }],
  ],
};

test('later matching rows override earlier rows and the defaults', () => {
  const getCapabilities = createCachedLookup(TABLE);
  expect(getCapabilities('large-v2')).toEqual({ maxOutputTokens: 3, supportsTools: true });
  expect(getCapabilities('small')).toEqual({ maxOutputTokens: 1, supportsTools: false });
});

test('caches a result, and evicts it after many distinct model names', () => {
  const getCapabilities = createCachedLookup(TABLE);
  const firstResult = getCapabilities('large');
  expect(getCapabilities('large')).toBe(firstResult);
  for (let index = 0; index < 1000; index++) getCapabilities(`model-${index}`);
  expect(getCapabilities('large')).not.toBe(firstResult);
});
