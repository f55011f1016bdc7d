/** Management API schemas for usage and request history. Money is a decimal string of USD. */

import * as z from 'zod';
import { DIMENSIONS } from './dimensions.ts';

const tokenCountsSchema = z
  .object({ input: z.int(), cache_read: z.int(), cache_write: z.int(), output: z.int() })
  .describe('Token counts. The four do not overlap, and output includes reasoning.');

const usageTotalsSchema = z.object({
  requests: z.int().describe('The number of charged requests.'),
  cost: z.string(),
  estimated_cost: z.string().describe('The part of cost that no provider confirmed.'),
  estimated_share: z.number().describe('estimated_cost divided by cost, from 0 to 1.'),
  usage: tokenCountsSchema,
});

const usageGroupSchema = z.object({
  day: z.string().optional().describe('In UTC.'),
  organization: z.string().optional(),
  caller: z.string().optional().describe('key/NAME or serviceaccount/NAME.'),
  workload: z.string().optional().describe("A pod's root owner, such as Deployment/checkout; for a key, the caller."),
  provider: z.string().optional(),
  model: z.string().optional().describe("The provider's name for the model that served the requests."),
  ...usageTotalsSchema.shape,
});

const allOrganizationsSchema = z.boolean().describe('False if the response covers only some organizations.');

export const usageReportSchema = z.object({
  from: z.string().describe('The first UTC day.'),
  to: z.string().describe('The last UTC day, inclusive.'),
  by: z.array(z.enum(DIMENSIONS)),
  items: z
    .array(usageGroupSchema)
    .describe('One per group, with the fields named in `by`. Sorted by day, if named, then by descending cost.'),
  total: usageTotalsSchema,
  all_organizations: allOrganizationsSchema,
});

export const requestEntrySchema = z.object({
  request_id: z.string(),
  organization: z.string(),
  created_at: z.string(),
  status: z.int().describe('The HTTP status; 499 if the client disconnected or its sidecar was lost.'),
  code: z.string().nullable().describe('The error code, if the request failed.'),
  caller: z.string(),
  workload: z.string(),
  model: z.string().describe('The requested model name.'),
  provider: z.string(),
  provider_model: z.string(),
  cost: z.string(),
  estimated: z.boolean(),
  usage: tokenCountsSchema,
  attempts: z.array(
    z.object({
      provider: z.string(),
      model: z.string(),
      status: z.int().nullable().describe("The provider's HTTP status, or null if it sent none."),
      outcome: z.string().describe('ok, or the error code of this attempt.'),
      duration_ms: z.number(),
    }),
  ),
});

export const requestPageSchema = z.object({
  items: z.array(requestEntrySchema).describe('Most recently completed first.'),
  next: z.string().nullable().describe('The `before` of the next page; null on the last. A page may be short.'),
});

export const requestListSchema = z.object({
  items: z.array(requestEntrySchema).describe('Newest first.'),
  more: z.boolean().describe('Whether there are older requests that were not listed or not searched.'),
  all_organizations: allOrganizationsSchema,
});

const workloadSpendRateSchema = z.object({
  organization: z.string(),
  workload: z.string(),
  cost_per_hour: z.string().describe('Extrapolated from the window.'),
  requests_per_minute: z.number(),
  failed_share: z.number().describe('The fraction of requests in the window that failed, from 0 to 1.'),
  cost_today: z.string().describe('Since midnight UTC.'),
});

export const topSpendersSchema = z.object({
  window_seconds: z.int(),
  items: z.array(workloadSpendRateSchema).describe('Highest cost_per_hour first.'),
  all_organizations: allOrganizationsSchema,
});

export type UsageTotals = z.output<typeof usageTotalsSchema>;
export type UsageGroup = z.output<typeof usageGroupSchema>;
export type UsageReport = z.output<typeof usageReportSchema>;
export type RequestEntry = z.output<typeof requestEntrySchema>;
export type RequestPage = z.output<typeof requestPageSchema>;
export type RequestList = z.output<typeof requestListSchema>;
export type WorkloadSpendRate = z.output<typeof workloadSpendRateSchema>;
export type TopSpenders = z.output<typeof topSpendersSchema>;
