import { expect, test } from 'vitest';
import { ApiError } from './errors.ts';

test('an ApiError is an Error without stack frames, and other errors still capture a stack trace', () => {
  const error = new ApiError('not_found', 'no such model');
  expect(error).toBeInstanceOf(Error);
  expect([error.name, error.stack]).toEqual(['ApiError', 'ApiError: no such model']);
  expect(new Error('other').stack).toContain('errors.test.ts');
});
