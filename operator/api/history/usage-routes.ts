import * as z from 'zod';
import { DIMENSIONS, DIMENSIONS_HELP, parseDimensions } from '../../../core/api/dimensions.ts';
import { type UsageReport, usageReportSchema } from '../../../core/api/usage.ts';
import { ApiError } from '../../../core/errors.ts';
import { formatUtcDay } from '../../../core/periods.ts';
import { listRetainedDays, readUsage } from '../../../ledger/reports/usage.ts';
import {
  type AuthorizedOrganizations,
  listAuthorizedOrganizations,
  organizationQuerySchema,
  type ReportDependencies,
} from '../authorization.ts';
import { mapLedgerError } from '../errors.ts';
import { defineReadRoute, type Permission, type Route } from '../route.ts';
import { ReportQueue } from './report-queue.ts';

const LIST_USAGE: Permission = { verb: 'list', resource: 'usage' };

/** A singleton, because it limits the memory of the whole process. */
const reportQueue = new ReportQueue();

const daySchema = z.iso.date('must be a day such as 2027-01-31').optional();

const usageQuerySchema = z.strictObject({
  from: daySchema.describe('The first UTC day. Default: the first day of the month of `to`.'),
  to: daySchema.describe('The last UTC day, inclusive. Default: today.'),
  by: z
    .string()
    .refine((text) => parseDimensions(text) !== undefined, `must be ${DIMENSIONS_HELP}`)
    .default('organization')
    .describe(`Comma-separated fields to group by: ${DIMENSIONS.join(', ')}. Empty for only the total.`),
});

export const ORGANIZATION_USAGE_ROUTE: Route<ReportDependencies> = defineReadRoute({
  id: 'getUsage',
  path: '/v1/organizations/{org}/usage',
  summary: "An organization's spend and tokens over a range of days",
  permission: LIST_USAGE,
  query: usageQuerySchema,
  response: usageReportSchema,
  handle: ({ org, query }, dependencies) =>
    buildUsageReport(query, dependencies, async () => ({ names: [org], isClusterWide: false })),
});

export const ALL_USAGE_ROUTE: Route<ReportDependencies> = defineReadRoute({
  id: 'getAllUsage',
  path: '/v1/usage',
  summary: 'Spend and tokens wherever the caller may list usage; a cluster-wide permission includes deleted namespaces',
  query: usageQuerySchema.extend(organizationQuerySchema.shape),
  response: usageReportSchema,
  handle: (context, dependencies) =>
    buildUsageReport(context.query, dependencies, (days) =>
      listAuthorizedOrganizations(context, dependencies, LIST_USAGE, () =>
        mapLedgerError(dependencies.log, dependencies.organizations.listNamesForDays(dependencies.ledger, days)),
      ),
    ),
});

async function buildUsageReport(
  query: z.output<typeof usageQuerySchema>,
  { ledger, log }: ReportDependencies,
  listOrganizations: (days: string[]) => Promise<AuthorizedOrganizations>,
): Promise<UsageReport> {
  const { to = formatUtcDay(Date.now()), from = `${to.slice(0, 7)}-01` } = query;
  if (from > to) throw new ApiError('invalid_request', `from: must not be after ${to}`, { param: 'from' });
  const days = listRetainedDays(from, to);
  const by = parseDimensions(query.by) ?? [];
  const { names, isClusterWide } = await listOrganizations(days);
  const usage = await reportQueue.run((maxRows) =>
    mapLedgerError(log, readUsage(ledger.redis, { organizations: names, days, by, maxRows })),
  );
  return { from, to, by, ...usage, all_organizations: isClusterWide };
}
