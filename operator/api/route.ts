/** A management API route. Request handling, permission checks and the OpenAPI document are all derived from it. */

import type * as z from 'zod';
import type { SCOPES } from '../../core/api/resources.ts';
import type { Identity } from '../../crds/resources/approval-request.ts';

export type Scope = (typeof SCOPES)[number];

export interface Caller extends Identity {
  uid?: string | undefined;
  extra?: Record<string, string[]> | undefined;
  /** Undefined for a Kubernetes token, which only RBAC restricts. */
  scopes?: string[] | undefined;
}

/** An RBAC verb on a resource of the group bursar.dev. The resource need not have a CRD. */
export interface Permission {
  verb: 'get' | 'list' | 'create' | 'update' | 'patch' | 'delete';
  resource: string;
}

export interface ApiRequestContext<Query = unknown, Body = unknown> {
  caller: Caller;
  /** The `{org}` path parameter, an existing namespace. Empty if the route has none. */
  org: string;
  /** The `{name}` or `{id}` path parameter. Empty if the route has none. */
  name: string;
  query: Query;
  body: Body;
}

export interface Route<Deps = never, Query = unknown, Body = unknown> {
  /** The `operationId`. */
  id: string;
  method: 'get' | 'put' | 'post' | 'delete';
  /** May contain `{org}`, and either `{name}` or `{id}`. */
  path: string;
  summary: string;
  /** The scope that an OIDC token needs. If absent, any valid token is accepted. */
  scope?: Scope;
  /** Checked in `{org}` before `handle` runs. If absent, `handle` must authorize the caller itself. */
  permission?: Permission;
  query?: z.ZodType<Query>;
  body?: z.ZodType<Body>;
  /** For the OpenAPI document only; responses are not validated. */
  response: z.ZodType;
  /** Resolves with the body of a 200 response, or throws an `ApiError`. */
  handle: (context: ApiRequestContext<Query, Body>, dependencies: Deps) => Promise<unknown>;
}

/** Infers the types of the handler's query and body from their schemas. */
export function defineRoute<Deps, Query, Body>(route: Route<Deps, Query, Body>): Route<Deps> {
  return route as Route<Deps>;
}

/** Defines a GET route that needs the scope `bursar:read`. */
export function defineReadRoute<Deps, Query>(route: Omit<Route<Deps, Query>, 'method' | 'scope'>): Route<Deps> {
  return defineRoute({ ...route, method: 'get', scope: 'bursar:read' });
}

export const PATH_PARAMETER_PATTERN: RegExp = /\{(\w+)\}/g;
