/** Executes the CLI's Queries. See core/api/query.ts for the protocol. */

import { encodeQueryResult, type Query, type QueryResult } from '../../core/api/query.ts';
import { ApiError, quoteTruncated } from '../../core/errors.ts';
import type { Dependencies } from '../dependencies.ts';
import { type AdmissionRequest, type AdmissionResponse, createRejection, serveWebhook } from '../services/webhook.ts';
import { DOCTOR_ROUTE, type DoctorDependencies } from './doctor/route.ts';
import { ALL_REQUESTS_ROUTES } from './history/request-routes.ts';
import { ALL_USAGE_ROUTE } from './history/usage-routes.ts';
import { EMPTY_QUERY_SCHEMA, parseInput } from './input.ts';

/** Each of these is read-only and authorizes the caller in its handler. */
const QUERY_ROUTES = [ALL_USAGE_ROUTE, ...ALL_REQUESTS_ROUTES, DOCTOR_ROUTE];

export function serveQueries(dependencies: DoctorDependencies & Dependencies<'app' | 'authority' | 'metrics'>): void {
  const executeQuery = async ({ object, userInfo }: AdmissionRequest<Query>): Promise<QueryResult> => {
    const { operation, id, parameters } = (object as Query).spec;
    const route = QUERY_ROUTES.find((candidate) => candidate.id === operation);
    if (!route) {
      const message = `the operator does not support the operation ${quoteTruncated(operation)}`;
      throw new ApiError('not_found', `${message}; use the same version of bursar as the operator`);
    }
    const caller = { groups: [], ...userInfo };
    const query = parseInput(route.query ?? EMPTY_QUERY_SCHEMA, parameters ?? {});
    return { body: await route.handle({ caller, org: '', name: id ?? '', query, body: undefined }, dependencies) };
  };

  const reviewQuery = async (request: AdmissionRequest<Query>): Promise<AdmissionResponse> => {
    const value = await executeQuery(request).catch(toErrorResult).then(encodeQueryResult);
    return { allowed: true, patch: [{ op: 'add', path: '/answer', value }] };
  };
  serveWebhook(dependencies, 'dry-run-only', requireDryRun);
  serveWebhook(dependencies, 'queries', reviewQuery);
}

function requireDryRun({ dryRun }: AdmissionRequest<unknown>): AdmissionResponse {
  return dryRun ? { allowed: true } : createRejection('a Query is never stored; send it as a server-side dry run');
}

function toErrorResult(error: unknown): QueryResult {
  if (!(error instanceof ApiError)) throw error;
  return { error: { code: error.code, message: error.message } };
}
