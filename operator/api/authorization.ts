/** RBAC and scope checks. The operator uses its own service account, so every read and write must be authorized here. */

import pMap from 'p-map';
import * as z from 'zod';
import { ApiError } from '../../core/errors.ts';
import { API_GROUP, namespaceNameSchema } from '../../crds/resources/fields.ts';
import type { KubeClient } from '../../kube/client.ts';
import type { Dependencies } from '../dependencies.ts';
import { CONCURRENCY } from '../services/organizations/organizations.ts';
import { createNotFoundError } from './errors.ts';
import type { ApiRequestContext, Caller, Permission, Scope } from './route.ts';

/** Any of these in a namespace makes the caller a member, who may learn that the namespace exists. */
const MEMBER_PERMISSIONS: Permission[] = [
  { verb: 'list', resource: 'budgets' },
  { verb: 'list', resource: 'approvalrequests' },
];

export const organizationQuerySchema = z.strictObject({
  organization: namespaceNameSchema.optional().describe('Default: all that the caller may read.'),
});
export type OrganizationQueryContext = ApiRequestContext<z.output<typeof organizationQuerySchema>>;

export type ReportDependencies = Dependencies<'kube' | 'ledger' | 'log' | 'organizations' | 'store'>;

export interface AuthorizedOrganizations {
  names: string[];
  isClusterWide: boolean;
}

/** Without `namespace`, checks for a cluster-wide permission. */
export async function isAuthorized(
  kube: KubeClient,
  { username, groups, uid, extra }: Caller,
  permission: Permission,
  namespace?: string,
  name?: string,
): Promise<boolean> {
  const resourceAttributes = { group: API_GROUP, ...permission, namespace, name };
  const review = { spec: { user: username, groups, uid, extra, resourceAttributes } };
  const path = '/apis/authorization.k8s.io/v1/subjectaccessreviews';
  const { status } = await kube.create<{ status: { allowed: boolean } }>(path, review);
  return status.allowed;
}

export async function isMember(kube: KubeClient, caller: Caller, namespace?: string): Promise<boolean> {
  for (const permission of MEMBER_PERMISSIONS) if (await isAuthorized(kube, caller, permission, namespace)) return true;
  return false;
}

export function hasScope({ scopes }: Caller, scope: Scope | undefined): boolean {
  return !scope || !scopes || scopes.includes(scope);
}

export function requireScope(caller: Caller, scope: Scope | undefined): void {
  if (hasScope(caller, scope)) return;
  throw new ApiError('insufficient_scope', `the token lacks the scope ${scope}`, {
    headers: ['WWW-Authenticate', `Bearer error="insufficient_scope", scope="${scope}"`],
  });
}

/** Without `permission`, a member gets 403 whether or not the resource exists, and a non-member gets 404. */
export async function requirePermission(
  kube: KubeClient,
  { caller, org, name }: Pick<ApiRequestContext, 'caller' | 'org' | 'name'>,
  permission: Permission,
): Promise<void> {
  const { verb, resource } = permission;
  if (await isAuthorized(kube, caller, permission, org, name)) return;
  const isVisible =
    (await isMember(kube, caller, org)) || (await isAuthorized(kube, caller, { verb: 'get', resource }, org, name));
  if (!isVisible) throw createNotFoundError();
  throw new ApiError('permission', `${caller.username} may not ${verb} ${resource}.${API_GROUP} in ${org}`);
}

/** A deleted namespace has no RoleBindings, so only a cluster-wide permission covers it. */
export async function listAuthorizedOrganizations(
  context: OrganizationQueryContext,
  { kube, organizations, store }: Dependencies<'kube' | 'organizations' | 'store'>,
  permission: Permission,
  listCandidates: () => string[] | Promise<string[]> = () => organizations.listNames(),
): Promise<AuthorizedOrganizations> {
  const { caller } = context;
  const { organization } = context.query;
  if (organization) {
    await requirePermission(kube, { ...context, org: organization }, permission);
    if (store.namespaces.get(organization) || (await listCandidates()).includes(organization)) {
      return { names: [organization], isClusterWide: false };
    }
    throw new ApiError('not_found', `there is no organization "${organization}"`, { param: 'organization' });
  }

  const candidates = await listCandidates();
  if (await isAuthorized(kube, caller, permission)) return { names: candidates, isClusterWide: true };
  const existing = candidates.filter((name) => store.namespaces.get(name));
  const isAllowed = await pMap(existing, (name) => isAuthorized(kube, caller, permission, name), CONCURRENCY);
  const names = existing.filter((_, index) => isAllowed[index]);
  if (names.length > 0) return { names, isClusterWide: false };
  // An empty response could be mistaken for zero spend.
  const message = `${caller.username} may not ${permission.verb} ${permission.resource}.${API_GROUP}`;
  throw new ApiError('permission', `${message} in any organization; bind the role bursar-view`);
}
