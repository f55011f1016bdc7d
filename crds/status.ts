/** Schemas of the `status` that the operator writes. */

import * as z from 'zod';

const conditionSchema = z.object({
  type: z.string().describe('The condition type, such as Accepted or Enforced.'),
  status: z.enum(['True', 'False', 'Unknown']).describe('Whether the condition is true.'),
  reason: z.string().describe('A CamelCase reason for the status.'),
  message: z.string().describe('The cause, and how to fix it.'),
  observedGeneration: z.int().describe('The metadata.generation that the condition describes.'),
  lastTransitionTime: z.string().describe('When the status last changed.'),
});

export type Condition = z.output<typeof conditionSchema>;

export const baseStatusSchema = z.object({
  conditions: z.array(conditionSchema).optional().describe('The current conditions of the resource.'),
});

export const limitStatusSchema = baseStatusSchema.extend({
  sidecars: z
    .string()
    .optional()
    .describe('Live sidecars that run this generation, out of all live sidecars, such as 2/2.'),
  acceptedSpec: z
    .unknown()
    .optional()
    .describe('The last valid spec. It remains enforced while the current spec is invalid.'),
});

export const budgetStatusSchema = limitStatusSchema.extend({
  spent: z.string().optional().describe('USD charged in this period. With a scope of Key or Pod, the largest counter.'),
  used: z.string().optional().describe('Spend as a percentage of the amount, such as 42%.'),
  resetsAt: z.string().optional().describe('When the next period starts.'),
  threshold: z
    .int()
    .optional()
    .describe('The highest warnAt percentage that spend has reached; 100 once the budget is exhausted.'),
});

export const clusterBudgetStatusSchema = budgetStatusSchema.extend({
  spent: z
    .string()
    .optional()
    .describe('USD charged to namespaces in this period while they matched namespaceSelector.'),
  period: z.string().optional().describe('The period that spent covers, such as month:2027-01.'),
  namespaces: z.int().optional().describe('The number of organizations that match namespaceSelector.'),
  blocking: z.boolean().optional().describe('Whether all paid requests in the selected namespaces are being rejected.'),
});

export const walletStatusSchema = limitStatusSchema.extend({
  balance: z.string().optional().describe('Credits minus charges in USD, or "unlimited".'),
  spent: z.string().optional().describe('USD charged so far.'),
});

export type LimitStatus = z.output<typeof limitStatusSchema>;
export type BudgetStatus = z.output<typeof budgetStatusSchema>;
export type ClusterBudgetStatus = z.output<typeof clusterBudgetStatusSchema>;
export type WalletStatus = z.output<typeof walletStatusSchema>;
