import * as z from 'zod';
import { createResourceSchema, decimalSchema, labelSelectorSchema, limitFields } from './fields.ts';

function isTimeZone(timeZone: string): boolean {
  // Intl's time zone data costs several megabytes of memory, and most budgets never need it.
  if (timeZone === 'UTC') return true;
  try {
    new Intl.DateTimeFormat('en-US', { timeZone });
    return true;
  } catch {
    return false;
  }
}

/** The fields that Budget and ClusterBudget share. */
const budgetFields = {
  amount: decimalSchema.describe('USD per period.'),
  period: z
    .enum(['hour', 'day', 'week', 'month', 'total'])
    .describe('A calendar period; weeks start on Monday, and total never resets.'),
  timeZone: z
    .string()
    .max(64)
    .refine(isTimeZone, 'must be an IANA time zone, such as UTC or Europe/Berlin')
    .default('UTC')
    .describe('The IANA time zone whose calendar the periods follow.'),
  warnAt: z
    .array(z.int().min(1).max(100))
    .max(10)
    .default([80])
    .describe('Percentages of the amount at which to warn.'),
};

export const budgetSchema = createResourceSchema(
  'Budget',
  z.strictObject({ ...budgetFields, ...limitFields }),
).describe('A cap on spend per calendar period.');
export type Budget = z.output<typeof budgetSchema>;

export const clusterBudgetSchema = createResourceSchema(
  'ClusterBudget',
  z.strictObject({
    ...budgetFields,
    action: limitFields.action,
    namespaceSelector: labelSelectorSchema.optional().describe('The namespaces whose spend is summed. Default: all.'),
  }),
).describe('A cap on what several namespaces spend together per calendar period.');
export type ClusterBudget = z.output<typeof clusterBudgetSchema>;
