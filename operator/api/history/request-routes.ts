/** Routes for recent requests and current spend rates. */

import pMap from 'p-map';
import * as z from 'zod';
import {
  type RequestEntry,
  type RequestList,
  requestEntrySchema,
  requestListSchema,
  requestPageSchema,
  type TopSpenders,
  topSpendersSchema,
} from '../../../core/api/usage.ts';
import { ApiError } from '../../../core/errors.ts';
import { toNano } from '../../../core/money.ts';
import { REQUEST_ID_HELP, REQUEST_ID_PATTERN } from '../../../core/request-id.ts';
import { type Namespace, type RequestQuery, readRecords, readRequests } from '../../../ledger/reports/requests.ts';
import { readSpendRates } from '../../../ledger/reports/spend-rates.ts';
import { CONCURRENCY } from '../../services/organizations/organizations.ts';
import {
  listAuthorizedOrganizations,
  type OrganizationQueryContext,
  organizationQuerySchema,
  type ReportDependencies,
} from '../authorization.ts';
import { createNotFoundError, mapLedgerError } from '../errors.ts';
import { defineReadRoute, type Permission, type Route } from '../route.ts';

const LIST_REQUESTS: Permission = { verb: 'list', resource: 'requests' };
const GET_REQUESTS: Permission = { verb: 'get', resource: 'requests' };

/** The number of records that one request searches for failures, divided among the organizations. */
const MAX_SCANNED_RECORDS = 100_000;

function buildIntegerSchema(min: number, max: number): z.ZodNumber {
  const message = `must be a whole number from ${min} to ${max}`;
  return z.coerce.number(message).int(message).min(min, message).max(max, message) as unknown as z.ZodNumber;
}

const listFields = {
  failed: z.stringbool('must be true or false').default(false).describe('List only failed requests.'),
  limit: buildIntegerSchema(1, 1000).default(50),
};
const requestIdSchema = z.string().regex(REQUEST_ID_PATTERN, `must be ${REQUEST_ID_HELP}`);

export const ORGANIZATION_REQUESTS_ROUTES: Route<ReportDependencies>[] = [
  defineReadRoute({
    id: 'listRequests',
    path: '/v1/organizations/{org}/requests',
    summary: "An organization's latest admitted requests",
    permission: LIST_REQUESTS,
    query: z.strictObject({ ...listFields, before: requestIdSchema.optional().describe("A page's `next`.") }),
    response: requestPageSchema,
    async handle({ org, query }, dependencies) {
      const [namespace] = getNamespaces(dependencies, [org]);
      if (!namespace) throw createNotFoundError();
      return mapLedgerError(dependencies.log, readRequests(dependencies.ledger.redis, namespace, query));
    },
  }),
  defineReadRoute({
    id: 'getRequest',
    path: '/v1/organizations/{org}/requests/{id}',
    summary: 'One request, with its attempts, usage and cost',
    permission: GET_REQUESTS,
    response: requestEntrySchema,
    handle: ({ org, name }, dependencies) => findRequest(dependencies, getNamespaces(dependencies, [org]), name),
  }),
];

export const ALL_REQUESTS_ROUTES: Route<ReportDependencies>[] = [
  defineReadRoute({
    id: 'listAllRequests',
    path: '/v1/requests',
    summary: 'The latest admitted requests, wherever the caller may list requests',
    query: organizationQuerySchema.extend(listFields),
    response: requestListSchema,
    async handle(context, dependencies): Promise<RequestList> {
      const { namespaces, isClusterWide } = await listAuthorizedNamespaces(context, dependencies, LIST_REQUESTS);
      const query: RequestQuery = { ...context.query, maxScanned: MAX_SCANNED_RECORDS / namespaces.length };
      const items: RequestEntry[] = [];
      let hasMore = false;
      // Merging each page on arrival keeps at most `limit` records. A request id starts with its timestamp.
      const mergePage = async (namespace: Namespace): Promise<void> => {
        const page = await readRequests(dependencies.ledger.redis, namespace, query);
        items.push(...page.items);
        const dropped = items.sort((a, b) => (a.request_id < b.request_id ? 1 : -1)).splice(query.limit);
        hasMore ||= dropped.length > 0 || page.next !== null;
      };
      await mapLedgerError(dependencies.log, pMap(namespaces, mergePage, CONCURRENCY));
      return { items, more: hasMore, all_organizations: isClusterWide };
    },
  }),
  defineReadRoute({
    id: 'findRequest',
    path: '/v1/requests/{id}',
    summary: 'One request, from any organization in which the caller may get requests',
    query: organizationQuerySchema,
    response: requestEntrySchema,
    async handle(context, dependencies) {
      const { namespaces } = await listAuthorizedNamespaces(context, dependencies, GET_REQUESTS);
      return findRequest(dependencies, namespaces, context.name);
    },
  }),
  defineReadRoute({
    id: 'getTopSpenders',
    path: '/v1/top',
    summary: "Each workload's current spend rate, wherever the caller may list requests",
    query: organizationQuerySchema.extend({
      window: buildIntegerSchema(10, 3600).default(300).describe('In seconds.'),
    }),
    response: topSpendersSchema,
    async handle(context, dependencies): Promise<TopSpenders> {
      const { ledger, log } = dependencies;
      const windowSeconds = context.query.window;
      const { namespaces, isClusterWide } = await listAuthorizedNamespaces(context, dependencies, LIST_REQUESTS);
      const readRates = (namespace: Namespace) =>
        readSpendRates(ledger.redis, namespace, Date.now(), windowSeconds * 1000);
      const compareDesc = (a: string, b: string): number => Number(toNano(b) - toNano(a));
      const items = (await mapLedgerError(log, pMap(namespaces, readRates, CONCURRENCY))).flat();
      items.sort((a, b) => compareDesc(a.cost_per_hour, b.cost_per_hour) || compareDesc(a.cost_today, b.cost_today));
      return { window_seconds: windowSeconds, items, all_organizations: isClusterWide };
    },
  }),
];

function getNamespaces({ store }: ReportDependencies, names: string[]): Namespace[] {
  return names.flatMap((name) => store.namespaces.get(name)?.metadata ?? []);
}

async function listAuthorizedNamespaces(
  context: OrganizationQueryContext,
  dependencies: ReportDependencies,
  permission: Permission,
): Promise<{ namespaces: Namespace[]; isClusterWide: boolean }> {
  const { names, isClusterWide } = await listAuthorizedOrganizations(context, dependencies, permission);
  return { namespaces: getNamespaces(dependencies, names), isClusterWide };
}

async function findRequest(
  { ledger, log }: ReportDependencies,
  namespaces: Namespace[],
  id: string,
): Promise<RequestEntry> {
  if (!REQUEST_ID_PATTERN.test(id)) throw new ApiError('not_found', `a request id is ${REQUEST_ID_HELP}`);
  const records = pMap(namespaces, (namespace) => readRecords(ledger.redis, namespace, [id]), CONCURRENCY);
  const [record] = (await mapLedgerError(log, records)).flat();
  if (record) return record;
  const hint =
    "rejected requests are only in the sidecar's log, and an organization keeps its latest 100,000 for 7 days";
  throw new ApiError('not_found', `there is no request ${id} that you may read; ${hint}`);
}
