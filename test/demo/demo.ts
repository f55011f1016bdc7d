/** `npm run cluster -- --demo`: a few organizations with budgets, live traffic and changes that wait for approval. */

import { once, setMaxListeners } from 'node:events';
import { Redis } from 'ioredis';
import { startSimulator } from '../../cli/dev/simulator.ts';
import type { Cluster } from '../harness/cluster.ts';
import { startIngress } from '../harness/cluster-ingress.ts';
import { buildResource, buildRoleBinding } from '../harness/cluster-objects.ts';
import { createErrorHandler, startProvider } from '../harness/provider.ts';
import { BUDGETS, ORGANIZATIONS, PRICES, WORKLOADS } from './company.ts';
import { HISTORY_DAYS, roundUpAmount, seedBudget, seedUsage, simulateCharges } from './seed-history.ts';
import { FAILING_MODEL, startWorkload } from './traffic.ts';

export const DEMO_USERS = { requester: [], 'approver-1': ['finance'], 'approver-2': ['finance'], viewer: [] };

export interface Demo {
  consoleUrl: string;
  /** Sign-in instructions to print for the user. */
  instructions: string;
  stop(): Promise<void>;
}

export async function startDemo(cluster: Cluster): Promise<Demo> {
  const simulator = await startSimulator();
  const failingProvider = await startProvider((response, received) => {
    // The mock provider records every request and a demo may run for days, so clear the list to bound memory.
    failingProvider.received.length = 0;
    createErrorHandler(503)(response, received);
  });
  await Promise.all(ORGANIZATIONS.map((name) => cluster.createNamespace(name, { 'bursar.dev/inject': 'enabled' })));
  await cluster.apply([
    ...buildProvidersAndModels(simulator.url, `${failingProvider.origin}/v1`),
    ...(await seedLimits(cluster)),
    buildRoleBinding('bursar-approver', 'Group', 'finance'),
    buildRoleBinding('bursar-requester', 'User', 'requester'),
    buildRoleBinding('bursar-view', 'User', 'viewer', 'shop'),
  ]);

  const abortController = new AbortController();
  setMaxListeners(0, abortController.signal);
  const [sidecars] = await Promise.all([
    Promise.all(WORKLOADS.map((workload) => startWorkload(cluster, workload, abortController.signal))),
    seedApprovalRequests(cluster),
  ]);
  const ingress = await startIngress(cluster);
  const consoleUrl = `${ingress.url}/console/`;
  return {
    consoleUrl,
    instructions: `
Console   ${consoleUrl}

Sign in with one of these tokens:

  approver-1  ${cluster.getToken('approver-1')}  sees everything, and has the deciding vote on a budget increase
  viewer      ${cluster.getToken('viewer')}  sees only the organization shop, and cannot vote

No real money is spent. From now on, ${sidecars.length} real sidecars proxy requests to a simulated provider.
The ${HISTORY_DAYS} days before now are simulated: they were written straight to the ledger.`,
    async stop() {
      abortController.abort();
      ingress.stop();
      await Promise.all([
        ...sidecars.map((sidecar) => sidecar.stop('SIGKILL')),
        simulator.close(),
        failingProvider.stop(),
      ]);
    },
  };
}

function buildProvidersAndModels(simulatorUrl: string, failingProviderUrl: string): object[] {
  const buildModel = (name: string, provider: string, price: object): object =>
    buildResource('Model', name, { endpoints: [{ provider, model: name, price }] });
  return [
    buildResource('Provider', 'simulator', { type: 'openai', baseUrl: simulatorUrl }),
    buildResource('Provider', 'simulated-outage', { type: 'openai', baseUrl: failingProviderUrl }),
    ...Object.entries(PRICES).map(([name, price]) => buildModel(name, 'simulator', price)),
    buildModel(FAILING_MODEL, 'simulated-outage', PRICES['simulated-large']),
  ];
}

/** Seeds the simulated history, and returns Wallets and budgets sized to match it. */
async function seedLimits(cluster: Cluster): Promise<object[]> {
  const redis = new Redis(cluster.redis.url);
  await once(redis, 'ready');
  const nowMs = Date.now();
  const charges = simulateCharges(nowMs);
  const wallets = ORGANIZATIONS.map(async (name) => {
    const amount = roundUpAmount(2.5 * (await seedUsage(redis, name, charges)));
    return buildResource('Wallet', `${name}/wallet`, { credits: [{ id: 'play-money', amount }] });
  });
  const budgets = BUDGETS.map(async (template) => {
    const spec = { amount: await seedBudget(redis, template, charges, nowMs), ...template.spec };
    return template.organization
      ? buildResource('Budget', `${template.organization}/${template.name}`, spec)
      : buildResource('ClusterBudget', template.name, spec);
  });
  return Promise.all([...wallets, ...budgets]).finally(() => redis.disconnect());
}

/** Creates three ApprovalRequests: a budget increase one vote short, a top-up with no votes, and a denied change. */
async function seedApprovalRequests(cluster: Cluster): Promise<void> {
  await cluster.apply(
    buildResource('ApprovalPolicy', 'finance', {
      rules: [{ kinds: ['Budget', 'Wallet'], when: 'Loosening' }],
      approvers: { groups: ['finance'], required: 2 },
    }),
  );
  const requestChange = async (namespace: string, target: string, spec: object, reason: string): Promise<string> => {
    const patch = JSON.stringify({ metadata: { annotations: { 'bursar.dev/reason': reason } }, spec });
    const command = ['-n', namespace, 'patch', target, '--type=merge', `--patch=${patch}`];
    const { stderr } = await cluster.tryKubectl(command, { as: 'requester' });
    const [, request] = /ApprovalRequest (\S+)/.exec(stderr) ?? [];
    if (!request) throw new Error(`the change to ${target} was not held for approval: ${stderr}`);
    return request;
  };
  const castVote = (namespace: string, request: string, choice: string, reason: string): Promise<string> => {
    const annotations = [`bursar.dev/vote=${choice}`, `bursar.dev/reason=${reason}`];
    return cluster.kubectl(['-n', namespace, 'annotate', 'approvalrequest', request, ...annotations], {
      as: 'approver-2',
    });
  };
  const getSpec = async (namespace: string, path: string) =>
    (await cluster.api.get(`/apis/bursar.dev/v1alpha1/namespaces/${namespace}/${path}`)).spec;

  const amount = roundUpAmount(2 * (await getSpec('shop', 'budgets/monthly')).amount);
  const increaseRequest = await requestChange(
    'shop',
    'budget/monthly',
    { amount },
    'The assistant now answers on every product page.',
  );
  await castVote('shop', increaseRequest, 'approve', 'In line with the forecast for the quarter.');
  const warnOnlyRequest = await requestChange(
    'support',
    'budget/weekly',
    { action: 'Warn' },
    'So that replies never stop at a weekend.',
  );
  await castVote('support', warnOnlyRequest, 'deny', 'Ask for a higher amount instead; we keep the cap.');
  const credits = [...(await getSpec('research', 'wallets/wallet')).credits, { id: 'second-phase', amount: 5000 }];
  await requestChange('research', 'wallet/wallet', { credits }, 'Funds the second phase of the pilot.');
}
