import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { matchesModel, matchesSelector } from './selectors.ts';

test('a pattern matches the same names as the equivalent regular expression', () => {
  const createStringArbitrary = (...characters) => fc.string({ unit: fc.constantFrom(...characters), maxLength: 6 });
  fc.assert(
    fc.property(createStringArbitrary('a', 'b', '*'), createStringArbitrary('a', 'b'), (pattern, name) => {
      expect(matchesModel([pattern], name)).toBe(new RegExp(`^${pattern.replaceAll('*', '.*')}$`).test(name));
    }),
    { numRuns: 2000 },
  );
  expect(matchesModel(['gpt-4.1'], 'gpt-401')).toBe(false);
});

test.each([
  ['In', ['a'], [true, false, false]],
  ['NotIn', ['a'], [false, true, true]],
  ['Exists', undefined, [true, true, false]],
  ['DoesNotExist', undefined, [false, false, true]],
])('the operator %s selects as in Kubernetes', (operator, values, expected) => {
  const selector = { matchExpressions: [{ key: 'constructor', operator, values }] };
  expect([{ constructor: 'a' }, { constructor: 'b' }, {}].map((labels) => matchesSelector(selector, labels))).toEqual(
    expected,
  );
});
