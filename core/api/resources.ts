/** Management API schemas for callers and resources. The console imports this file, so it uses no Node API. */

import * as z from 'zod';

export const SCOPES = ['bursar:read', 'bursar:write', 'bursar:approve'] as const;

const labelsSchema = z.record(z.string(), z.string());

export const callerInfoSchema = z.object({
  username: z.string(),
  groups: z.array(z.string()),
  scopes: z.array(z.enum(SCOPES)).describe("The token's scopes. A Kubernetes token has every scope."),
});

export const organizationListSchema = z.object({
  items: z.array(z.object({ name: z.string().describe('The namespace.'), labels: labelsSchema })),
});

export const accessSchema = callerInfoSchema.extend({
  operations: z.array(z.string()).describe('The operationIds that both RBAC and the scopes allow in the organization.'),
});

/** Omits owners, finalizers and managed fields, which cannot be written through this API either. */
export const metadataSchema = z.object({
  name: z.string(),
  namespace: z.string(),
  uid: z.string(),
  resourceVersion: z.string().describe('A PUT that includes it is rejected if the resource has changed since.'),
  generation: z.int(),
  creationTimestamp: z.string(),
  deletionTimestamp: z.string().optional(),
  labels: labelsSchema.optional(),
  annotations: labelsSchema.optional(),
});

const spendFields = {
  spent: z.string().describe('USD charged to the whole organization.'),
  held: z.string().describe('USD held for in-flight requests.'),
};

export const budgetSpendSchema = z.object({
  ...spendFields,
  remaining: z.string().describe('USD left in this period. With a scope of Key or Pod, for the largest counter.'),
  startsAt: z.string().nullable().describe('The start of this period; null if the period is total.'),
  resetsAt: z.string().nullable().describe('The start of the next period; null if the period is total.'),
  spenders: z
    .array(z.object({ name: z.string(), spent: z.string() }))
    .describe('With a scope of Key or Pod, the 100 largest counters.'),
});

export const walletSpendSchema = z.object({
  ...spendFields,
  credits: z.string().nullable().describe("The sum of the Wallet's credits; null when unlimited."),
  balance: z.string().nullable().describe('Credits minus charges; null when unlimited.'),
});

export const approvalComputedFieldsSchema = z.object({
  differences: z
    .array(z.object({ field: z.string(), from: z.unknown().optional(), to: z.unknown().optional() }))
    .describe('Each field that would change. An added field has no `from`, and a removed field no `to`.'),
  voteRefusal: z
    .string()
    .nullable()
    .describe('Why the policies would reject a vote from the caller, or null. RBAC and scopes also apply.'),
});

export type CallerInfo = z.output<typeof callerInfoSchema>;
export type OrganizationList = z.output<typeof organizationListSchema>;
export type Access = z.output<typeof accessSchema>;
export type WalletSpend = z.output<typeof walletSpendSchema>;

/** The fields of an ApprovalRequest that API clients read. The schemas of `spec` and `status` are in crds/. */
export interface ApprovalRequestResponse extends z.output<typeof approvalComputedFieldsSchema> {
  metadata: z.output<typeof metadataSchema>;
  spec: {
    operation: 'Create' | 'Update' | 'Delete';
    target: { kind: string; name: string; namespace?: string };
    summary: string;
    before?: object;
    after?: object;
    requester: { username: string };
    reason?: string;
    expiresAt: string;
    votes?: { username: string; vote: 'approve' | 'deny'; reason?: string; at: string }[];
  };
  status?: {
    phase?: 'Pending' | 'Applied' | 'Denied' | 'Expired' | 'Stale';
    message?: string;
    approvals?: string;
    decidedAt?: string;
  };
}
