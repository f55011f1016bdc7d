import { expect, test } from 'vitest';
import { redactMessage } from './redact.ts';

test.each([
  ['Incorrect API key provided: sk-proj-****abcd', 'Incorrect API key provided: [redacted]'],
  ['the key made-up-secret is wrong', 'the key [redacted] is wrong'],
  ['limit reached in organization org-Ab12Cd on tokens', 'limit reached in organization [redacted] on tokens'],
  ['User: arn:aws:iam::123456789012:user/app is not authorized', 'User: [redacted] is not authorized'],
  ['denied on projects/my-project/locations/us', 'denied on [redacted]/locations/us'],
  ['metadata.user_id must be under 256 characters', 'metadata.user_id must be under 256 characters'],
])('%s', (message, expected) => {
  expect(redactMessage(message, { apiKey: 'made-up-secret' })).toBe(expected);
});
