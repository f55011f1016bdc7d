import * as z from 'zod';
import { parseDurationMs } from '../../core/duration.ts';
import { createResourceSchema, durationSchema, labelSelectorSchema, stringListSchema } from './fields.ts';

/** The CRD's enum. crds/kinds.ts checks at compile time that it matches the kinds' `gateable` flags. */
export const GATEABLE_KINDS = [
  'Wallet',
  'Budget',
  'RateLimit',
  'ApiKey',
  'Provider',
  'Model',
  'ClusterBudget',
  'ApprovalPolicy',
] as const;

export type GateableKind = (typeof GATEABLE_KINDS)[number];

const MAX_EXPIRY_MS = parseDurationMs('2160h');

export const subjectsSchema = z.strictObject({
  users: stringListSchema.optional().describe('User names, as `kubectl auth whoami` shows them.'),
  groups: stringListSchema.optional().describe('Group names. Any member of a group matches.'),
});

export type Subjects = z.output<typeof subjectsSchema>;

const ruleSchema = z.strictObject({
  kinds: z.array(z.enum(GATEABLE_KINDS)).min(1).max(20).describe('The kinds whose changes require approval.'),
  when: z
    .enum(['Loosening', 'Always'])
    .default('Loosening')
    .describe(
      'Loosening requires approval unless a change is provably tighter; Always requires it for tighter changes too.',
    ),
});

const approversSchema = subjectsSchema
  .extend({ required: z.int().min(1).max(20).default(1).describe('The number of approvals required.') })
  .refine(
    ({ users, groups = [], required }) => groups.length > 0 || new Set(users).size >= required,
    'must name a group, or at least as many users as are required',
  );

const specSchema = z.strictObject({
  namespaceSelector: labelSelectorSchema
    .optional()
    .describe('The namespaces that the policy covers. Default: all. Rules on cluster-scoped kinds ignore it.'),
  rules: z.array(ruleSchema).min(1).max(20).describe('A change that matches any rule requires approval.'),
  approvers: approversSchema.describe('The users and groups that may vote. The requester cannot vote.'),
  exempt: subjectsSchema
    .optional()
    .describe('The users and groups whose changes need no approval. Each exempt change is recorded.'),
  expiresAfter: durationSchema
    .refine(
      (text) => parseDurationMs(text) >= 1000 && parseDurationMs(text) <= MAX_EXPIRY_MS,
      'must be from 1s to 2160h',
    )
    .default('72h')
    .describe('How long an ApprovalRequest stays pending before it expires.'),
});

export const approvalPolicySchema = createResourceSchema('ApprovalPolicy', specSchema).describe(
  'Defines which changes require approval, and who may approve them.',
);
export type ApprovalPolicy = z.output<typeof approvalPolicySchema>;
