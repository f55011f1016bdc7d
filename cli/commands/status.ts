/** `bursar status`: prints an organization's limits from the status of their resources. */

import type { BucketConfig, LimitConfig } from '../../config/sidecar-config.ts';
import { matchesSelector } from '../../core/selectors.ts';
import { hasFlag, isNamespaced, KIND_NAMES, type KindWith } from '../../crds/kinds.ts';
import { hasStatus } from '../../kube/client.ts';
import type { KubeObject } from '../../kube/objects.ts';
import { hasEnded } from '../../operator/services/approvals/votes.ts';
import { ClusterClient, type ClusterOptions, type Resource } from '../cluster/client.ts';
import { type Columns, formatTable, getNamespaceColumn, printJson, printLines } from '../output.ts';

type LimitKind = KindWith<'limit'>;

const LIMIT_KINDS = KIND_NAMES.filter((kind) => hasFlag(kind, 'limit'));

const BUDGET_COLUMNS: Columns<Resource<'Budget' | 'ClusterBudget'>> = {
  AMOUNT: ({ spec }) => formatExactUsd(spec.amount),
  PERIOD: ({ spec }) => spec.period,
  SPENT: ({ status }) => formatExactUsd(status?.spent),
  USED: ({ status }) => status?.used,
  RESETS: ({ status }) => status?.resetsAt,
};

const COLUMNS_BY_KIND: { [K in LimitKind]: Columns<Resource<K>> } = {
  Wallet: {
    BALANCE: ({ status }) => formatExactUsd(status?.balance),
    SPENT: ({ status }) => formatExactUsd(status?.spent),
  },
  Budget: { ...BUDGET_COLUMNS, SCOPE: ({ spec }) => formatScope(spec), ACTION: ({ spec }) => spec.action },
  ClusterBudget: {
    ...BUDGET_COLUMNS,
    NAMESPACES: ({ status }) => status?.namespaces,
    ACTION: ({ spec, status }) => (status?.blocking ? `${spec.action} (blocking now)` : spec.action),
  },
  RateLimit: {
    REQUESTS: ({ spec }) => formatRate(spec.requests),
    TOKENS: ({ spec }) => formatRate(spec.tokens),
    SCOPE: ({ spec }) => formatScope(spec),
    ACTION: ({ spec }) => spec.action,
  },
};

export async function showStatus(options: ClusterOptions): Promise<void> {
  const cluster = new ClusterClient(options);
  const [wallets, budgets, rateLimits, clusterBudgets, requests] = await Promise.all([
    cluster.list('Wallet'),
    cluster.list('Budget'),
    cluster.list('RateLimit'),
    // A user who may not list these two kinds still gets the other sections.
    ignoreForbidden(listMatchingClusterBudgets(cluster)),
    ignoreForbidden(cluster.list('ApprovalRequest')),
  ]);
  const pendingRequests = (requests ?? []).filter((request) => !hasEnded(request));
  if (options.output) return printJson({ wallets, budgets, clusterBudgets, rateLimits, pendingRequests });

  const limits = { Wallet: wallets, Budget: budgets, ClusterBudget: clusterBudgets ?? [], RateLimit: rateLimits };
  const pendingCount = pendingRequests.length;
  const pendingPhrase = `${pendingCount} ${pendingCount > 1 ? 'changes wait' : 'change waits'}`;
  const namespaceFlag = cluster.namespace ? `-n ${cluster.namespace}` : '-A';
  const sections = [
    wallets.length > 0 ? [] : [`No Wallet ${cluster.namespacePhrase}, so every paid request is rejected.`],
    ...LIMIT_KINDS.map((kind) => formatSection(kind, limits[kind], cluster.namespace)),
    pendingCount > 0 ? [`${pendingPhrase} for approval: bursar approvals ${namespaceFlag}`] : [],
  ];
  printLines(sections.flatMap((lines) => (lines.length > 0 ? ['', ...lines] : [])).slice(1));
  if (!clusterBudgets) console.error('ClusterBudgets are left out: you may not list them, or get the namespace.');
}

function formatSection<K extends LimitKind>(kind: K, rows: Resource<K>[], namespace: string | undefined): string[] {
  if (rows.length === 0) return [];
  const heading = kind.replace(/\B[A-Z]/g, ' $&').toUpperCase();
  return formatTable<Resource<K>>(rows, {
    ...(isNamespaced(kind) && getNamespaceColumn(namespace)),
    [heading]: ({ metadata }) => metadata.name,
    ...COLUMNS_BY_KIND[kind],
    ENFORCED: formatEnforcement,
  });
}

/** Returns the ClusterBudgets that select the client's namespace, or all of them with `-A`. */
async function listMatchingClusterBudgets(cluster: ClusterClient): Promise<Resource<'ClusterBudget'>[]> {
  const budgets = await cluster.list('ClusterBudget');
  // After an invalid edit, `status.acceptedSpec` is still the spec that is enforced.
  const selectors = budgets.map(
    ({ spec, status }) => ((status?.acceptedSpec ?? spec) as typeof spec).namespaceSelector,
  );
  if (!cluster.namespace || !selectors.some(Boolean)) return budgets;
  const namespace = await cluster.kube
    .find<KubeObject>(`/api/v1/namespaces/${encodeURIComponent(cluster.namespace)}`)
    .catch((error) => Promise.reject(cluster.mapError(error)));
  if (!namespace) return [];
  return budgets.filter((_, index) => matchesSelector(selectors[index], namespace.metadata.labels ?? {}));
}

function ignoreForbidden<Value>(request: Promise<Value>): Promise<Value | null> {
  return request.catch((error) => (hasStatus(error, 403) ? null : Promise.reject(error)));
}

function formatExactUsd(amount: string | number | undefined): string | undefined {
  return amount === undefined || amount === 'unlimited' ? amount : `$${amount}`.replace('$-', '-$');
}

function formatRate(bucket: BucketConfig | undefined): string | undefined {
  return bucket && `${bucket.limit}/${bucket.per}`;
}

function formatScope({ scope, selector, models }: Omit<LimitConfig, 'name'>): string {
  return [scope, selector && 'by label', models?.join(' ')].filter(Boolean).join(', ');
}

function formatEnforcement({ status }: Resource<LimitKind>): string | undefined {
  const enforced = status?.conditions?.find(({ type }) => type === 'Enforced');
  return enforced?.status === 'True' ? `yes (${status?.sidecars})` : enforced?.reason;
}
