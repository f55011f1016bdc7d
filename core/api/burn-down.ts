/** Management API schemas for a budget's spend history and forecast. Money is a decimal string of USD. */

import * as z from 'zod';
import type { Period } from '../periods.ts';
import type { LabelSelector } from '../selectors.ts';
import { budgetSpendSchema } from './resources.ts';

/** The fields of a Budget's spec that API clients read. The schema itself is in crds/. */
interface BudgetSpec {
  amount: string | number;
  period: Period;
  timeZone: string;
  warnAt: number[];
  action: 'Block' | 'Warn';
  scope: 'Organization' | 'Key' | 'Pod';
  selector?: LabelSelector | undefined;
  models?: string[] | undefined;
}

const { startsAt, resetsAt, spenders } = budgetSpendSchema.shape;

export function createBurnDownSchemas(specSchema: z.ZodType<BudgetSpec>) {
  const summarySchema = z.object({
    organization: z.string().describe('Empty for a ClusterBudget.'),
    name: z.string(),
    spec: specSchema.describe("The effective spec. A ClusterBudget's selector is its namespaceSelector."),
    spent: z.string().describe('Spend in this period. With a scope of Key or Pod, the largest counter.'),
    remaining: z.string().describe('spec.amount minus spent, and at least 0.'),
    exhausted: z
      .boolean()
      .describe('With action Block, true from 99%, or from 50% after a rejected request; with Warn, from 100%.'),
    startsAt,
    resetsAt,
    readAt: z.string(),
    forecast: z
      .object({
        since: z.string().describe('costPerHour is measured from this time until readAt.'),
        costPerHour: z.string(),
        runsOutAt: z.string().nullable().describe('Null if the period ends first, or the spend rate is 0.'),
      })
      .nullable()
      .describe('Null until there is a minute of history in this period.'),
  });
  const detailSchema = summarySchema.extend({
    readings: z
      .array(z.object({ at: z.string(), spent: z.string() }))
      .describe('Samples of spent in this period, oldest first. The last is the current value.'),
    spenders,
  });
  return { summarySchema, detailSchema };
}

type BurnDownSchemas = ReturnType<typeof createBurnDownSchemas>;
export type BurnDownSummary = z.output<BurnDownSchemas['summarySchema']>;
export type BurnDown = z.output<BurnDownSchemas['detailSchema']>;
