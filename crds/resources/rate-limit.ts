import * as z from 'zod';
import { createResourceSchema, limitFields } from './fields.ts';

const bucketSchema = z.strictObject({
  limit: z.int().min(1).max(1_000_000_000_000).describe("The bucket's capacity, refilled evenly over the interval."),
  per: z.enum(['second', 'minute', 'hour', 'day']).describe('The refill interval.'),
});

const specSchema = z
  .strictObject({
    requests: bucketSchema.optional().describe('A token bucket of requests.'),
    tokens: bucketSchema.optional().describe('A token bucket of input and output tokens.'),
    ...limitFields,
  })
  .refine(({ requests, tokens }) => requests || tokens, 'must have requests, tokens or both');

export const rateLimitSchema = createResourceSchema('RateLimit', specSchema).describe(
  'A cap on requests or tokens over time.',
);
export type RateLimit = z.output<typeof rateLimitSchema>;
