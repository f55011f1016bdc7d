import * as z from 'zod';
import { createResourceSchema, modelPatternsSchema, stringListSchema } from './fields.ts';

const allowListSchema = stringListSchema.min(1, 'must not be empty; omit it to allow all').optional();

const specSchema = z.strictObject({
  sha256: z
    .string()
    .max(64)
    .regex(
      /^[0-9a-fA-F]{64}$/,
      'must be the SHA-256 of the key, as 64 hex digits; `bursar key create NAME` generates one',
    )
    .describe('The SHA-256 of the whole key, in hex.'),
  models: modelPatternsSchema
    .optional()
    .describe('Patterns of the model names that the key may request. Default: all.'),
  revoked: z.boolean().default(false).describe('Rejects requests that use the key.'),
  expiresAt: z.iso
    .datetime({ offset: true, error: 'must be a date and time with a zone, such as 2027-06-30T00:00:00Z' })
    .optional()
    .describe('When the key expires.'),
  strict: z
    .boolean()
    .default(false)
    .describe('Skips an endpoint that does not support a request parameter, instead of dropping the parameter.'),
  constraints: z
    .strictObject({
      providers: allowListSchema.describe('The only Providers that may serve its requests.'),
      regions: allowListSchema.describe('The only regions that may serve its requests.'),
      require: stringListSchema.optional().describe('Traits that a Provider must have.'),
    })
    .optional()
    .describe('Restrictions on where its requests are routed. Request headers can only narrow them.'),
});

export const apiKeySchema = createResourceSchema('ApiKey', specSchema).describe(
  'An API key that identifies a caller. It stores only a hash, so it is safe to commit.',
);
export type ApiKey = z.output<typeof apiKeySchema>;
