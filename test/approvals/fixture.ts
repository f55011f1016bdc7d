import { text } from 'node:stream/consumers';
import { Agent, request } from 'undici';
import { afterAll, beforeAll, expect } from 'vitest';
import { type Cluster, startCluster } from '../harness/cluster.ts';
import { buildResource } from '../harness/cluster-objects.ts';
import { BURSAR_CLI } from '../harness/cluster-operators.ts';
import { waitUntil } from '../harness/poll.ts';
import { runProcess } from '../harness/process.ts';
import { startIssuer } from './issuer.ts';

export let cluster: Cluster;
export let issuer: Awaited<ReturnType<typeof startIssuer>>;
let dispatcher: Agent;

export const OPERATOR_USERNAME = 'system:serviceaccount:bursar-system:bursar';

const WEBHOOK_CONFIGURATION_PATH = '/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations/bursar';

const USERS = {
  // Also in the approvers' group, so that only the self-approval rule rejects this user's vote.
  requester: ['team', 'finance'],
  'approver-1': ['finance', 'unrelated'],
  'approver-2': ['finance'],
  'approver-3': ['finance'],
  auditor: ['security'],
  responder: ['team', 'on-call'],
  viewer: [],
  'unauthorized-user': [],
};

/** Starts a cluster with an OIDC issuer and the ApprovalPolicy `finance` for the current test file. */
export function useApprovalsCluster() {
  beforeAll(async () => {
    issuer = await startIssuer();
    const oidc = { issuer: issuer.url, audience: 'bursar', caBundle: issuer.ca, usernamePrefix: '', groupsPrefix: '' };
    cluster = await startCluster({ users: USERS, values: { managementApi: { oidc } } });
    dispatcher = new Agent({ connect: { ca: cluster.operatorCa } });
    await createResource(buildPolicy('finance', { gated: 'yes' }, { exempt: { groups: ['on-call'] } }));
    // The leader adds the policy's label to the webhooks' match conditions asynchronously.
    await waitUntil(async () => {
      const { webhooks } = await cluster.api.get(WEBHOOK_CONFIGURATION_PATH);
      return JSON.stringify(webhooks.map(({ matchConditions }) => matchConditions)).includes('gated');
    });
  });
  afterAll(async () => {
    await cluster?.stop();
    issuer?.stop();
  });
}

export const buildPolicy = (name: string, matchLabels: object, spec = {}) =>
  buildResource('ApprovalPolicy', name, {
    namespaceSelector: { matchLabels },
    rules: [{ kinds: ['Budget', 'Wallet', 'RateLimit', 'ApiKey'] }],
    approvers: { groups: ['finance'], required: 2 },
    ...spec,
  });

export const buildBudget = (namespace: string, amount: number | string, spec = {}, metadata = {}) => {
  const manifest = buildResource('Budget', `${namespace}/monthly`, { amount, period: 'month', ...spec });
  return { ...manifest, metadata: { ...manifest.metadata, ...metadata } };
};

export function buildPath(plural: string, namespace?: string, name?: string) {
  return `/apis/bursar.dev/v1alpha1${namespace ? `/namespaces/${namespace}` : ''}/${plural}${name ? `/${name}` : ''}`;
}

/** Creates the resource as admin. Approval policies apply to admin too. */
export function createResource(manifest) {
  const plural = `${manifest.kind.toLowerCase().replace('policy', 'policie')}s`;
  return cluster.api.create(buildPath(plural, manifest.metadata.namespace), manifest);
}

export function bindRole(namespace: string, role: string, kind: 'User' | 'Group', ...names: string[]) {
  return cluster.api.create(`/apis/rbac.authorization.k8s.io/v1/namespaces/${namespace}/rolebindings`, {
    metadata: { generateName: 'binding-' },
    roleRef: { apiGroup: 'rbac.authorization.k8s.io', kind: 'ClusterRole', name: role },
    subjects: names.map((name) => ({ kind, name })),
  });
}

let teamCount = 0;

/** Creates a namespace and binds the chart's roles in it. The default `labels` match the policy `finance`. */
export async function createTeam(labels: Record<string, string> = { gated: 'yes' }) {
  const namespace = `team-${++teamCount}`;
  await cluster.createNamespace(namespace, labels);
  await bindRole(namespace, 'bursar-requester', 'Group', 'team');
  await bindRole(namespace, 'bursar-approver', 'Group', 'finance', 'security');
  await bindRole(namespace, 'bursar-view', 'User', 'viewer');
  await waitUntil(async () => expect((await callApi('viewer', 'GET', `${namespace}/budgets`)).status).toBe(200));
  return namespace;
}

/** Creates a team namespace with the Budget `monthly` of $100. */
export async function createTeamWithBudget(labels?: Record<string, string>) {
  const namespace = await createTeam(labels);
  await createResource(buildBudget(namespace, 100));
  return namespace;
}

export const runKubectl = (user: string, namespace: string, args: string[], manifest?: object) =>
  cluster.tryKubectl(['-n', namespace, ...args, ...(manifest ? ['-f', '-'] : [])], {
    as: user,
    input: manifest && JSON.stringify(manifest),
  });

export const runBursar = (user: string, args: string[], input?: string) =>
  runProcess(
    process.execPath,
    [BURSAR_CLI, ...args],
    { HOME: cluster.directory, KUBECONFIG: cluster.getKubeconfig(user) },
    input,
  );

/** Asserts that kubectl failed with approval_required, and returns the ApprovalRequest's name. */
export async function expectApprovalRequired(pending: ReturnType<typeof runKubectl>) {
  const { code, stderr } = await pending;
  expect({ code, stderr }).toEqual({ code: 1, stderr: expect.stringContaining('approval_required') });
  return /ApprovalRequest (\S+)/.exec(stderr)[1];
}

export const requestBudgetIncrease = (namespace: string, amount = 500, metadata = {}) =>
  expectApprovalRequired(runKubectl('requester', namespace, ['apply'], buildBudget(namespace, amount, {}, metadata)));

export const castVote = (user: string, namespace: string, name: string, choice = 'approve', ...extraArgs: string[]) =>
  runKubectl(user, namespace, [
    'annotate',
    '--overwrite',
    'approvalrequest',
    name,
    `bursar.dev/vote=${choice}`,
    ...extraArgs,
  ]);

/** Casts two approving votes concurrently. */
export async function approveRequest(namespace: string, name: string) {
  const votes = await Promise.all(['approver-1', 'approver-2'].map((user) => castVote(user, namespace, name)));
  expect(votes).toMatchObject([{ code: 0 }, { code: 0 }]);
}

export const getRequest = (namespace: string, name: string) =>
  cluster.api.get(buildPath('approvalrequests', namespace, name));
export const listRequests = async (namespace: string) =>
  (await cluster.api.get(buildPath('approvalrequests', namespace))).items;
export const findBudget = (namespace: string) => cluster.api.find(buildPath('budgets', namespace, 'monthly'));

export const waitForStatus = (namespace: string, name: string, status: object) =>
  waitUntil(async () => {
    const request = await getRequest(namespace, name);
    expect(request.status).toMatchObject(status);
    return request;
  });

export async function listEventMessages(namespace: string, reason: string) {
  const { items } = await cluster.api.get(`/api/v1/namespaces/${namespace}/events?fieldSelector=reason=${reason}`);
  return items.map(({ message }) => message);
}

/** Calls the management API as a user, or with a token. A relative path is under /v1/organizations. */
export async function callApi(caller: string | { token?: string }, method: string, path: string, body?: unknown) {
  const token = typeof caller === 'string' ? cluster.getToken(caller) : caller.token;
  const response = await request(cluster.operators.url + (path.startsWith('/') ? path : `/v1/organizations/${path}`), {
    dispatcher,
    method,
    headers: { 'content-type': 'application/json', ...(token && { authorization: `Bearer ${token}` }) },
    body: typeof body === 'string' ? body : JSON.stringify(body),
  });
  const responseText = await text(response.body);
  const isJson = response.headers['content-type']?.includes('json');
  return {
    status: response.statusCode,
    headers: response.headers,
    body: isJson ? JSON.parse(responseText) : responseText,
  };
}
