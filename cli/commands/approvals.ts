import type { ApprovalRequest } from '../../operator/services/approvals/change.ts';
import { describeDifference, listDifferences } from '../../operator/services/approvals/differences.ts';
import { hasEnded } from '../../operator/services/approvals/votes.ts';
import { ClusterClient, type ClusterOptions } from '../cluster/client.ts';
import { formatDuration } from '../format.ts';
import { formatTable, getNamespaceColumn, printJson, printLines } from '../output.ts';

type ApprovalsOptions = ClusterOptions & { all?: boolean };

export async function showApprovals(name: string | undefined, options: ApprovalsOptions): Promise<void> {
  const cluster = new ClusterClient(options);
  if (name) {
    if (!cluster.namespace) throw new Error('to show one request, give its namespace with -n instead of -A');
    const request = await cluster.get('ApprovalRequest', name);
    return options.output ? printJson(request) : printLines(describeRequest(request));
  }

  const getCreatedAtMs = ({ metadata }: ApprovalRequest): number => Date.parse(metadata.creationTimestamp ?? '');
  const items = (await cluster.list('ApprovalRequest'))
    .filter((request) => options.all || !hasEnded(request))
    .sort((a, b) => getCreatedAtMs(a) - getCreatedAtMs(b));
  if (options.output) return printJson({ items });
  if (items.length === 0)
    return console.error(`No ${options.all ? '' : 'pending '}requests ${cluster.namespacePhrase}.`);
  printLines(
    formatTable(items, {
      ...getNamespaceColumn(cluster.namespace),
      NAME: ({ metadata }) => metadata.name,
      PHASE: ({ status }) => status?.phase ?? 'Pending',
      APPROVALS: ({ status }) => status?.approvals,
      REQUESTER: ({ spec }) => spec.requester.username,
      AGE: (request) => formatDuration(Date.now() - getCreatedAtMs(request)),
      CHANGE: ({ spec }) => spec.summary,
    }),
  );
}

export function describeRequest({ metadata, spec, status }: ApprovalRequest): string[] {
  const { kind, name, namespace } = spec.target;
  const votes = (spec.votes ?? []).map(
    ({ username, vote, at, reason }) => `${vote} by ${username} at ${at}${reason ? `: ${reason}` : ''}`,
  );
  const fields: Record<string, string[]> = {
    Request: [metadata.name],
    Asked: [`by ${spec.requester.username} at ${metadata.creationTimestamp}`],
    Reason: spec.reason ? [spec.reason] : [],
    Change: [
      `${spec.operation} ${kind} ${name}${namespace ? ` in ${namespace}` : ''}`,
      ...listDifferences(spec).map((difference) => `  ${describeDifference(difference)}`),
    ],
    Votes: votes.length > 0 ? votes : ['none'],
    Phase: [status?.phase ? `${status.phase}: ${status.message}` : 'Pending'],
    Expires: status?.decidedAt ? [] : [spec.expiresAt],
  };
  return Object.entries(fields).flatMap(([label, lines]) =>
    lines.map((line, index) => (index === 0 ? `${label}:` : '').padEnd(10) + line),
  );
}
