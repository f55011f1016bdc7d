import * as z from 'zod';
import { baseStatusSchema } from '../status.ts';
import { GATEABLE_KINDS, subjectsSchema } from './approval-policy.ts';
import { createResourceSchema, stringMapSchema } from './fields.ts';

/** Set on an ApprovalRequest to vote. The webhook moves it into `spec.votes`. */
export const VOTE_ANNOTATION = 'bursar.dev/vote';
/** The reason for a change, on a gated resource, or for a vote, on an ApprovalRequest. */
export const REASON_ANNOTATION = 'bursar.dev/reason';
export const MAX_REASON_LENGTH = 1000;

const identitySchema = z.strictObject({
  username: z.string().describe('The user name from the API server or the OIDC issuer.'),
  groups: z.array(z.string()).describe("The user's groups that an ApprovalPolicy referenced at the time."),
});

const resourceContentSchema = z.strictObject({
  labels: stringMapSchema.optional().describe("The target's labels."),
  annotations: stringMapSchema.optional().describe("The target's annotations."),
  ownerReferences: z.array(z.unknown()).optional().describe("The target's owners."),
  spec: z.unknown().describe("The target's spec."),
});

const voteSchema = identitySchema.extend({
  vote: z.enum(['approve', 'deny']).describe('The decision.'),
  reason: z.string().optional().describe('The reason for the vote.'),
  at: z.string().describe('When the vote was cast.'),
});

const specSchema = z.strictObject({
  operation: z.enum(['Create', 'Update', 'Delete']).describe('The operation to perform on the target.'),
  target: z
    .strictObject({
      kind: z.enum(GATEABLE_KINDS).describe("The target's kind."),
      name: z.string().describe("The target's name."),
      namespace: z.string().optional().describe("The target's namespace, unless it is cluster-scoped."),
      uid: z.string().optional().describe("The target's UID when the change was requested."),
      generation: z.int().optional().describe("The target's generation when the change was requested."),
    })
    .describe('The resource to change.'),
  summary: z.string().describe('A one-line summary of the change.'),
  before: resourceContentSchema.optional().describe('The target before the change. Absent for a creation.'),
  after: resourceContentSchema.optional().describe('The target after the change. Absent for a deletion.'),
  requester: identitySchema.describe('The user who requested the change.'),
  reason: z
    .string()
    .optional()
    .describe(`The reason for the change, from the target's ${REASON_ANNOTATION} annotation.`),
  fieldManager: z.string().optional().describe("The requester's field manager, under which the change is written."),
  managedFields: z
    .array(z.unknown())
    .optional()
    .describe('For a server-side apply, the fields that the field manager will own.'),
  expiresAt: z.string().describe('When the request expires.'),
  votes: z.array(voteSchema).optional().describe('The votes so far, as the webhook recorded them.'),
});

const policyVoteCountSchema = subjectsSchema.extend({
  name: z.string().describe('The name of the ApprovalPolicy.'),
  required: z.int().describe('The number of approvals that the policy requires.'),
  approvedBy: z.array(z.string()).describe('The users whose approvals count toward the policy.'),
});

export const approvalRequestStatusSchema = baseStatusSchema.extend({
  phase: z
    .enum(['Pending', 'Applied', 'Denied', 'Expired', 'Stale'])
    .optional()
    .describe('Every phase except Pending is final.'),
  message: z.string().optional().describe('What the request is waiting for, or why it ended.'),
  approvals: z.string().optional().describe('Approvals given and required, summed over all policies, such as 1/2.'),
  policies: z
    .array(policyVoteCountSchema)
    .optional()
    .describe('Each policy that must be satisfied, with its approvers.'),
  decidedAt: z.string().optional().describe('When the request reached a final phase.'),
});

export const approvalRequestSchema = createResourceSchema('ApprovalRequest', specSchema).describe(
  'A change that is awaiting approval. Only the operator creates one.',
);

export type RequestSpec = z.output<typeof specSchema>;
export type RequestStatus = z.output<typeof approvalRequestStatusSchema>;
export type Phase = NonNullable<RequestStatus['phase']>;
export type ResourceContent = z.output<typeof resourceContentSchema>;
export type Identity = z.output<typeof identitySchema>;
export type Vote = z.output<typeof voteSchema>;
export type PolicyVoteCount = z.output<typeof policyVoteCountSchema>;
