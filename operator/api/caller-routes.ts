/** Routes for the caller's identity, visible organizations and allowed operations. */

import {
  accessSchema,
  type CallerInfo,
  callerInfoSchema,
  organizationListSchema,
  SCOPES,
} from '../../core/api/resources.ts';
import type { Dependencies } from '../dependencies.ts';
import { hasScope, isAuthorized, isMember } from './authorization.ts';
import { createNotFoundError } from './errors.ts';
import { type Caller, defineReadRoute, defineRoute, type Route } from './route.ts';

export type CallerDependencies = Dependencies<'kube' | 'organizations' | 'store'> & { routes: readonly Route[] };

export const CALLER_ROUTES: Route<CallerDependencies>[] = [
  defineRoute({
    id: 'getCaller',
    method: 'get',
    path: '/v1/me',
    summary: 'The authenticated identity',
    response: callerInfoSchema,
    handle: async ({ caller }) => serializeCaller(caller),
  }),
  defineReadRoute({
    id: 'listOrganizations',
    path: '/v1/organizations',
    summary: 'The organizations in which the caller may list Budgets or ApprovalRequests',
    response: organizationListSchema,
    async handle({ caller }, { kube, store, organizations }) {
      // A namespace may contain only an ApprovalRequest. Those for cluster-scoped kinds are in the operator's namespace.
      const requestNamespaces = store.list('ApprovalRequest').map(({ metadata }) => metadata.namespace as string);
      const names = [...new Set([...organizations.listNames(), ...requestNamespaces])].sort();
      const isClusterWide = await isMember(kube, caller);
      const isVisible = await Promise.all(names.map((name) => isClusterWide || isMember(kube, caller, name)));
      const visible = names.filter((_, index) => isVisible[index]);
      return { items: visible.map((name) => ({ name, labels: store.namespaces.get(name)?.metadata.labels ?? {} })) };
    },
  }),
  defineRoute({
    id: 'getAccess',
    method: 'get',
    path: '/v1/organizations/{org}/access',
    summary: "The caller's identity and allowed operations in an organization",
    response: accessSchema,
    async handle({ caller, org }, { kube, routes }) {
      const isGranted = await Promise.all(
        routes.map(({ permission }) => permission && isAuthorized(kube, caller, permission, org)),
      );
      const granted = routes.filter((_, index) => isGranted[index]);
      if (granted.length === 0) throw createNotFoundError();
      const operations = granted.filter(({ scope }) => hasScope(caller, scope)).map(({ id }) => id);
      return { ...serializeCaller(caller), operations };
    },
  }),
];

function serializeCaller(caller: Caller): CallerInfo {
  const { username, groups } = caller;
  return { username, groups, scopes: SCOPES.filter((scope) => hasScope(caller, scope)) };
}
