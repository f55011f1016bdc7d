import type { RequestEntry, RequestList } from '../../core/api/usage.ts';
import type { ClusterOptions } from '../cluster/client.ts';
import { QueryClient } from '../cluster/query-client.ts';
import { formatDuration, formatNumber, formatRoundedUsd } from '../format.ts';
import { formatTable, printJson, printLines } from '../output.ts';

export async function showRequests(options: ClusterOptions & { failed?: boolean; limit: number }): Promise<void> {
  const queryClient = new QueryClient(options);
  const parameters = { failed: String(options.failed ?? false), limit: String(options.limit) };
  const requestList = await queryClient.query<RequestList>({ operation: 'listAllRequests', parameters });
  queryClient.warnIfPartial(requestList);
  if (options.output) return printJson(requestList);

  if (requestList.items.length === 0) {
    console.error(`No ${options.failed ? 'failed ' : ''}requests ${queryClient.cluster.namespacePhrase}.`);
  } else {
    printLines(
      formatTable(requestList.items, {
        ID: ({ request_id }) => request_id,
        AGE: ({ created_at }) => formatDuration(Date.now() - Date.parse(created_at)),
        ORGANIZATION: ({ organization }) => organization,
        WORKLOAD: ({ workload }) => workload,
        MODEL: ({ model }) => model,
        PROVIDER: ({ provider }) => provider,
        COST: ({ cost, estimated }) => (estimated ? '~' : '') + formatRoundedUsd(cost),
        RESULT: formatResult,
      }),
    );
  }
  if (!options.failed) return;
  if (requestList.more && requestList.items.length < options.limit)
    console.error('Only the latest requests were searched.');
  console.error(
    'Requests rejected by a limit or for an invalid key are not recorded; bursar doctor shows exhausted limits.',
  );
}

export async function showRequest(id: string, options: ClusterOptions): Promise<void> {
  const request = await new QueryClient(options).query<RequestEntry>({ operation: 'findRequest', id });
  if (options.output) return printJson(request);
  const { usage, attempts } = request;
  const cacheUsage = `${formatNumber(usage.cache_read)} cache read, ${formatNumber(usage.cache_write)} cache write`;
  const fields = {
    Request: request.request_id,
    Time: request.created_at,
    Organization: request.organization,
    Caller: request.caller,
    Workload: request.workload,
    Model: `${request.model} (${request.provider_model} at ${request.provider})`,
    Result: formatResult(request),
    Tokens: `${formatNumber(usage.input)} input, ${cacheUsage}, ${formatNumber(usage.output)} output`,
    Cost: `$${request.cost}${request.estimated ? ' (estimated)' : ''}`,
  };
  const attemptLines = formatTable(attempts, {
    ATTEMPT: (attempt) => attempts.indexOf(attempt) + 1,
    PROVIDER: ({ provider }) => provider,
    MODEL: ({ model }) => model,
    STATUS: ({ status }) => status ?? undefined,
    OUTCOME: ({ outcome }) => outcome,
    DURATION: ({ duration_ms }) => `${formatNumber(duration_ms)} ms`,
  });
  printLines([
    ...Object.entries(fields).map(([label, value]) => `${label}:`.padEnd(15) + value),
    ...(attempts.length > 0 ? ['', ...attemptLines] : []),
  ]);
}

function formatResult({ status, code }: RequestEntry): string {
  return code ? `${status} ${code}` : String(status);
}
