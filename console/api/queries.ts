/** Query hooks for the management API. An empty `organization` means every organization that the user may read. */

import { type UseQueryOptions, type UseQueryResult, useQuery } from '@tanstack/preact-query';
import type { BurnDown, BurnDownSummary } from '../../core/api/burn-down.ts';
import type { Dimension } from '../../core/api/dimensions.ts';
import type {
  Access,
  ApprovalRequestResponse,
  CallerInfo,
  OrganizationList,
  WalletSpend,
} from '../../core/api/resources.ts';
import type { RequestEntry, RequestList, TopSpenders, UsageReport } from '../../core/api/usage.ts';
import { callApi } from './client.ts';

export type Query<Data> = UseQueryResult<Data>;

export interface DateRange {
  from: string;
  to: string;
}

const REFETCH_INTERVAL_MS = 15_000;
/** Long, because a usage report reads every row in its date range from the Redis that sidecars depend on. */
const USAGE_REFETCH_INTERVAL_MS = 60_000;
/** Short, because an approved change is applied almost immediately and the approver is waiting for the result. */
const PENDING_REFETCH_INTERVAL_MS = 1500;

export function buildApiPath(organization: string, ...segments: string[]): string {
  const scope = organization ? ['organizations', organization] : [];
  return `/v1/${[...scope, ...segments].map(encodeURIComponent).join('/')}`;
}

type QueryOptions<Body, Data> = Pick<UseQueryOptions<Body, Error, Data>, 'refetchInterval' | 'select'>;

function useApiQuery<Body, Data = Body>(path: string, query = {}, options?: QueryOptions<Body, Data>): Query<Data> {
  const parameters = Object.entries<string>(query).filter(([, value]) => value !== '');
  const url = parameters.length > 0 ? `${path}?${new URLSearchParams(parameters)}` : path;
  const queryFn = (): Promise<Body> => callApi(url);
  return useQuery({ queryKey: [url], queryFn, refetchInterval: REFETCH_INTERVAL_MS, ...options });
}

export const useCurrentUser = (): Query<CallerInfo> => useApiQuery('/v1/me');
export const useOrganizations = (): Query<OrganizationList> => useApiQuery('/v1/organizations');
export const useAccess = (organization: string): Query<Access> => useApiQuery(buildApiPath(organization, 'access'));

export const useUsage = (organization: string, { from, to }: DateRange, by: Dimension[]): Query<UsageReport> =>
  useApiQuery('/v1/usage', { organization, from, to, by: by.join() }, { refetchInterval: USAGE_REFETCH_INTERVAL_MS });
export const useLiveSpenders = (organization: string): Query<TopSpenders> => useApiQuery('/v1/top', { organization });

export const useWallets = (organization: string): Query<{ items: { spend: WalletSpend | null }[] }> =>
  useApiQuery(buildApiPath(organization, 'wallets'));
export const useBudgets = (organization: string): Query<{ items: BurnDownSummary[] }> =>
  useApiQuery('/v1/burn-downs', { organization });
/** If `organization` is empty, `name` is the name of a ClusterBudget. */
export const useBurnDown = (organization: string, name: string): Query<BurnDown> =>
  useApiQuery(buildApiPath(organization, 'burn-downs', name));

export const useRequests = (organization: string, failed: boolean, limit: number): Query<RequestList> =>
  useApiQuery('/v1/requests', { organization, failed: String(failed), limit: String(limit) });
export const useRequest = (id: string): Query<RequestEntry> => useApiQuery(buildApiPath('', 'requests', id));

/** Filters in the browser, so that all organizations share one cached response. */
export function useApprovals(organization: string): Query<ApprovalRequestResponse[]> {
  const select = ({ items }: { items: ApprovalRequestResponse[] }): ApprovalRequestResponse[] =>
    items.filter(({ metadata }) => !organization || metadata.namespace === organization);
  return useApiQuery('/v1/approval-requests', {}, { select });
}

export function useApproval(organization: string, id: string): Query<ApprovalRequestResponse> {
  const refetchInterval = ({ state: { data } }: { state: { data?: ApprovalRequestResponse } }): number | false =>
    data !== undefined && isPending(data) && PENDING_REFETCH_INTERVAL_MS;
  return useApiQuery(buildApiPath(organization, 'approval-requests', id), {}, { refetchInterval });
}

export function isPending({ status }: ApprovalRequestResponse): boolean {
  return (status?.phase ?? 'Pending') === 'Pending';
}
