/** Routes that read ApprovalRequests and vote on them. */

import pMap from 'p-map';
import * as z from 'zod';
import { type ApprovalRequestResponse, approvalComputedFieldsSchema } from '../../core/api/resources.ts';
import { MAX_REASON_LENGTH, type Vote } from '../../crds/resources/approval-request.ts';
import { buildResourcePath } from '../../kube/objects.ts';
import type { Dependencies } from '../dependencies.ts';
import type { ApprovalRequest } from '../services/approvals/change.ts';
import { listDifferences } from '../services/approvals/differences.ts';
import { fetchPolicyContext, getCachedPolicyContext } from '../services/approvals/policy-context.ts';
import { castVote, findVoteError, hasEnded } from '../services/approvals/votes.ts';
import { CONCURRENCY } from '../services/organizations/organizations.ts';
import { isAuthorized } from './authorization.ts';
import { retryOnConflict } from './errors.ts';
import {
  buildResourceSchema,
  createReadRoutes,
  getItemPath,
  getResource,
  type ResourceView,
  serializeResource,
} from './resource-view.ts';
import { type Caller, defineReadRoute, defineRoute, type Route } from './route.ts';

type ApprovalDependencies = Dependencies<'kube' | 'store'>;

const MAX_ENDED_REQUESTS = 100;

const view: ResourceView<ApprovalDependencies> = {
  kind: 'ApprovalRequest',
  pathSegment: 'approval-requests',
  pathParameter: 'id',
  computedFields: approvalComputedFieldsSchema.shape,
  async serialize(stored, { caller }, { store }): Promise<ApprovalRequestResponse> {
    const request = stored as ApprovalRequest;
    const policyContext = getCachedPolicyContext(store, request.spec.target.namespace);
    const voteRefusal = findVoteError(request, caller, policyContext, new Date())?.message ?? null;
    return { ...serializeResource(request), differences: listDifferences(request.spec), voteRefusal };
  },
};

export const APPROVAL_ROUTES: Route<ApprovalDependencies>[] = [
  ...createReadRoutes(view),
  defineReadRoute({
    id: 'listAllApprovalRequests',
    path: '/v1/approval-requests',
    summary: `All pending requests that the caller may list, oldest first, then the last ${MAX_ENDED_REQUESTS} to end`,
    response: z.object({ items: z.array(buildResourceSchema(view)) }),
    async handle(context, dependencies) {
      const requests = await listApprovalRequests(context.caller, dependencies);
      return { items: await pMap(requests, (request) => view.serialize(request, context, dependencies)) };
    },
  }),
  createVoteRoute('approve', 'Approve a request; the operator applies it shortly after the last approval'),
  createVoteRoute('deny', 'Deny a request, which ends it'),
];

async function listApprovalRequests(caller: Caller, { kube, store }: ApprovalDependencies): Promise<ApprovalRequest[]> {
  const permission = { verb: 'list', resource: 'approvalrequests' } as const;
  const namespaces = new Set(store.list('ApprovalRequest').map(({ metadata }) => metadata.namespace));
  const isClusterWide = await isAuthorized(kube, caller, permission);
  const listIfAuthorized = async (namespace?: string): Promise<readonly unknown[]> =>
    isClusterWide || (await isAuthorized(kube, caller, permission, namespace))
      ? store.list('ApprovalRequest', namespace)
      : [];
  const requests = (await pMap(namespaces, listIfAuthorized, CONCURRENCY)).flat() as ApprovalRequest[];
  const getSortKey = ({ status, metadata }: ApprovalRequest): string =>
    status?.decidedAt ?? metadata.creationTimestamp ?? '';
  requests.sort((a, b) => getSortKey(a).localeCompare(getSortKey(b)));
  const pending = requests.filter((request) => !hasEnded(request));
  return [...pending, ...requests.filter(hasEnded).slice(-MAX_ENDED_REQUESTS).reverse()];
}

function createVoteRoute(vote: Vote['vote'], summary: string): Route<ApprovalDependencies> {
  return defineRoute({
    id: `${vote}ApprovalRequest`,
    method: 'post',
    path: `${getItemPath(view)}/${vote}`,
    summary,
    scope: 'bursar:approve',
    permission: { verb: 'patch', resource: 'approvalrequests' },
    body: z.strictObject({ reason: z.string().max(MAX_REASON_LENGTH).optional().describe('Stored with the vote.') }),
    response: buildResourceSchema(view),
    async handle(context, { kube, store }) {
      const updated = await retryOnConflict(async () => {
        const request = await getResource<ApprovalRequest>(kube, 'ApprovalRequest', context);
        const policyContext = await fetchPolicyContext(kube, request.spec.target.namespace);
        const votes = castVote(request, context.caller, { ...context.body, vote }, policyContext, new Date());
        const path = buildResourcePath('ApprovalRequest', request.metadata);
        return kube.replace<ApprovalRequest>(path, { ...request, spec: { ...request.spec, votes } });
      });
      return view.serialize(updated, context, { kube, store });
    },
  });
}
