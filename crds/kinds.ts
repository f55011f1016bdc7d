/** The table of Bursar's resource kinds. Each entry gets a CRD (`npm run crds`), an informer and webhook validation. */

import type * as z from 'zod';
import { apiKeySchema } from './resources/api-key.ts';
import { approvalPolicySchema, type GateableKind } from './resources/approval-policy.ts';
import { approvalRequestSchema, approvalRequestStatusSchema } from './resources/approval-request.ts';
import { budgetSchema, clusterBudgetSchema } from './resources/budget.ts';
import { modelSchema } from './resources/model.ts';
import { providerSchema } from './resources/provider.ts';
import { rateLimitSchema } from './resources/rate-limit.ts';
import { walletSchema } from './resources/wallet.ts';
import * as statuses from './status.ts';

interface PrinterColumn {
  name: string;
  jsonPath: string;
  /** Default: string. */
  type?: 'integer' | 'boolean' | 'date';
  /** 1 shows the column only with `-o wide`. */
  priority?: 1;
}

/** A CEL rule on `spec`, which the API server evaluates without the webhook. */
interface ValidationRule {
  rule: string;
  message: string;
  fieldPath?: string;
}

interface KindFlags {
  /** Compiled into the sidecar config, and accepted in a config file. */
  config: boolean;
  /** Restricts usage, so an invalid resource must fail closed instead of being omitted. */
  limit: boolean;
  /** Has a spend counter in its namespace's ledger. */
  metered: boolean;
  /** Grants funds or access, which must end at deletion even if a finalizer retains the resource. */
  grant: boolean;
  /** An ApprovalPolicy can require approval for its changes. */
  gateable: boolean;
  /** Every matching resource applies, so creating one can only tighten. */
  additive: boolean;
}

export interface KindDefinition {
  schema: z.ZodObject<{ spec: z.ZodType }>;
  status: z.ZodType;
  plural: string;
  scope: 'Namespaced' | 'Cluster';
  flags: KindFlags;
  columns: PrinterColumn[];
  rules?: ValidationRule[];
}

function createConditionColumn(type: string): PrinterColumn {
  return { name: type, jsonPath: `.status.conditions[?(@.type=="${type}")].status` };
}

const limitColumns: PrinterColumn[] = [
  createConditionColumn('Enforced'),
  { name: 'Sidecars', jsonPath: '.status.sidecars' },
  { name: 'Scope', jsonPath: '.spec.scope', priority: 1 },
  { name: 'Action', jsonPath: '.spec.action', priority: 1 },
];

const budgetColumns: PrinterColumn[] = [
  { name: 'Amount', jsonPath: '.spec.amount' },
  { name: 'Period', jsonPath: '.spec.period' },
  { name: 'Spent', jsonPath: '.status.spent' },
  { name: 'Used', jsonPath: '.status.used' },
  { name: 'Resets', jsonPath: '.status.resetsAt' },
];

const referenceColumns: PrinterColumn[] = [createConditionColumn('Accepted'), createConditionColumn('ResolvedRefs')];

export const KINDS = {
  Provider: {
    schema: providerSchema,
    status: statuses.baseStatusSchema,
    plural: 'providers',
    scope: 'Cluster',
    flags: { config: true, limit: false, metered: false, grant: false, gateable: true, additive: false },
    columns: [
      { name: 'Type', jsonPath: '.spec.type' },
      { name: 'Region', jsonPath: '.spec.region' },
      ...referenceColumns,
    ],
    rules: [
      {
        rule: "self.type != 'azure' || has(self.baseUrl)",
        fieldPath: '.baseUrl',
        message: 'is required for azure, such as https://NAME.openai.azure.com',
      },
      {
        rule: "self.type != 'bedrock' || has(self.region)",
        fieldPath: '.region',
        message: 'is required for bedrock, such as us-east-1',
      },
      {
        rule: '!has(self.credentials) || !has(self.credentials.env)',
        fieldPath: '.credentials.env',
        message: "is for config files only; use secretRef, with a Secret in the operator's namespace",
      },
    ],
  },
  Model: {
    schema: modelSchema,
    status: statuses.baseStatusSchema,
    plural: 'models',
    scope: 'Cluster',
    flags: { config: true, limit: false, metered: false, grant: false, gateable: true, additive: false },
    columns: [
      { name: 'Operation', jsonPath: '.spec.operation' },
      { name: 'Provider', jsonPath: '.spec.endpoints[0].provider' },
      { name: 'Model', jsonPath: '.spec.endpoints[0].model' },
      ...referenceColumns,
    ],
  },
  Wallet: {
    schema: walletSchema,
    status: statuses.walletStatusSchema,
    plural: 'wallets',
    scope: 'Namespaced',
    flags: { config: true, limit: true, metered: true, grant: true, gateable: true, additive: false },
    columns: [
      { name: 'Balance', jsonPath: '.status.balance' },
      { name: 'Spent', jsonPath: '.status.spent' },
      ...limitColumns.filter(({ priority }) => !priority),
    ],
    rules: [
      {
        rule: 'has(self.credits) != (has(self.unlimited) && self.unlimited)',
        message: 'must have either credits or "unlimited: true"',
      },
    ],
  },
  Budget: {
    schema: budgetSchema,
    status: statuses.budgetStatusSchema,
    plural: 'budgets',
    scope: 'Namespaced',
    flags: { config: true, limit: true, metered: true, grant: false, gateable: true, additive: true },
    columns: [...budgetColumns, ...limitColumns],
  },
  ClusterBudget: {
    schema: clusterBudgetSchema,
    status: statuses.clusterBudgetStatusSchema,
    plural: 'clusterbudgets',
    scope: 'Cluster',
    flags: { config: false, limit: true, metered: false, grant: false, gateable: true, additive: true },
    columns: [
      ...budgetColumns,
      { name: 'Namespaces', jsonPath: '.status.namespaces', type: 'integer' },
      { name: 'Blocking', jsonPath: '.status.blocking', type: 'boolean' },
      ...limitColumns.filter(({ name }) => name !== 'Scope'),
    ],
  },
  RateLimit: {
    schema: rateLimitSchema,
    status: statuses.limitStatusSchema,
    plural: 'ratelimits',
    scope: 'Namespaced',
    flags: { config: true, limit: true, metered: false, grant: false, gateable: true, additive: true },
    columns: [
      { name: 'Requests', jsonPath: '.spec.requests.limit', type: 'integer' },
      { name: 'Requests-Per', jsonPath: '.spec.requests.per' },
      { name: 'Tokens', jsonPath: '.spec.tokens.limit', type: 'integer' },
      { name: 'Tokens-Per', jsonPath: '.spec.tokens.per' },
      ...limitColumns,
    ],
    rules: [{ rule: 'has(self.requests) || has(self.tokens)', message: 'must have requests, tokens or both' }],
  },
  ApiKey: {
    schema: apiKeySchema,
    status: statuses.baseStatusSchema,
    plural: 'apikeys',
    scope: 'Namespaced',
    flags: { config: true, limit: false, metered: false, grant: true, gateable: true, additive: false },
    columns: [
      { name: 'Revoked', jsonPath: '.spec.revoked', type: 'boolean' },
      { name: 'Expires', jsonPath: '.spec.expiresAt' },
      createConditionColumn('Enforced'),
    ],
  },
  ApprovalPolicy: {
    schema: approvalPolicySchema,
    status: statuses.baseStatusSchema,
    plural: 'approvalpolicies',
    scope: 'Cluster',
    flags: { config: false, limit: false, metered: false, grant: false, gateable: true, additive: true },
    columns: [
      { name: 'Required', jsonPath: '.spec.approvers.required', type: 'integer' },
      { name: 'Groups', jsonPath: '.spec.approvers.groups' },
      { name: 'Users', jsonPath: '.spec.approvers.users' },
      createConditionColumn('Accepted'),
    ],
  },
  ApprovalRequest: {
    schema: approvalRequestSchema,
    status: approvalRequestStatusSchema,
    plural: 'approvalrequests',
    scope: 'Namespaced',
    flags: { config: false, limit: false, metered: false, grant: false, gateable: false, additive: false },
    columns: [
      { name: 'Phase', jsonPath: '.status.phase' },
      { name: 'Approvals', jsonPath: '.status.approvals' },
      { name: 'Requester', jsonPath: '.spec.requester.username' },
      { name: 'Change', jsonPath: '.spec.summary' },
      { name: 'Expires', jsonPath: '.spec.expiresAt', priority: 1 },
    ],
  },
} satisfies Record<string, KindDefinition>;

export type Kind = keyof typeof KINDS;

/** The ApprovalPolicy schema cannot import this table, so the compiler checks its enum against the `gateable` flags. */
KINDS satisfies { [K in Kind | GateableKind]: { flags: { gateable: K extends GateableKind ? true : false } } };

export const KIND_NAMES = Object.keys(KINDS) as Kind[];

/** The kinds whose `Flag` is true. */
export type KindWith<Flag extends keyof KindFlags> = {
  [K in Kind]: (typeof KINDS)[K]['flags'][Flag] extends true ? K : never;
}[Kind];

export function isKind(name: string): name is Kind {
  return Object.hasOwn(KINDS, name);
}

export function hasFlag<Flag extends keyof KindFlags>(kind: string, flag: Flag): kind is KindWith<Flag> {
  return isKind(kind) && KINDS[kind].flags[flag];
}

export function isNamespaced(kind: string): boolean {
  return isKind(kind) && KINDS[kind].scope === 'Namespaced';
}

export type ConfigKind = KindWith<'config'>;
export type ConfigResource = z.output<(typeof KINDS)[ConfigKind]['schema']>;

export const CONFIG_KINDS: ConfigKind[] = KIND_NAMES.filter((kind) => hasFlag(kind, 'config'));

export const CONFIG_SCHEMAS = Object.fromEntries(CONFIG_KINDS.map((kind) => [kind, KINDS[kind].schema])) as {
  [K in ConfigKind]: (typeof KINDS)[K]['schema'];
};
