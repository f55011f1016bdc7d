import * as z from 'zod';
import { createResourceSchema, decimalSchema, shortStringSchema } from './fields.ts';

const creditSchema = z.strictObject({
  id: shortStringSchema.describe('A unique id for the top-up, such as 2027-q1.'),
  amount: decimalSchema.describe('The amount in USD.'),
});

const specSchema = z
  .strictObject({
    credits: z
      .array(creditSchema)
      .max(500)
      .refine((credits) => new Set(credits.map(({ id }) => id)).size === credits.length, 'must each have their own id')
      .optional()
      .describe('Every top-up so far. The balance is their sum minus all charges.'),
    unlimited: z.boolean().optional().describe('Disables the balance check; only Budgets and RateLimits apply.'),
    outageAllowance: decimalSchema
      .optional()
      .describe(
        'USD that each sidecar may spend without limit checks while Redis is unavailable. It is charged after recovery. Default: 0.',
      ),
  })
  .refine(
    ({ credits, unlimited = false }) => unlimited !== (credits !== undefined),
    'must have either credits or "unlimited: true"',
  );

export const walletSchema = createResourceSchema('Wallet', specSchema).describe(
  "A namespace's prepaid funds. Without a Wallet, every paid request is rejected.",
);
export type Wallet = z.output<typeof walletSchema>;
