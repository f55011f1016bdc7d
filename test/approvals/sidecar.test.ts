import { hash } from 'node:crypto';
import { expect, onTestFinished, test } from 'vitest';
import { expectError } from '../harness/client.ts';
import { buildResource } from '../harness/cluster-objects.ts';
import { startPodSidecar } from '../harness/cluster-sidecar.ts';
import { waitUntil } from '../harness/poll.ts';
import { startProvider } from '../harness/provider.ts';
import { PRICE } from '../harness/resources.ts';
import {
  buildBudget,
  callApi,
  castVote,
  cluster,
  createTeam,
  requestBudgetIncrease,
  runBursar,
  runKubectl,
  useApprovalsCluster,
} from './fixture.ts';

useApprovalsCluster();

test('a running sidecar applies an approved increase, a revocation and a deletion', async ({ annotate }) => {
  const upstream = await startProvider();
  onTestFinished(() => upstream.stop());
  const namespace = await createTeam();
  const wallet = buildResource('Wallet', `${namespace}/wallet`, { credits: [{ id: 'first', amount: 10 }] });
  wallet.metadata.finalizers = ['example.com/keep'];
  await cluster.apply([
    buildResource('Provider', 'main', { type: 'openai', baseUrl: `${upstream.origin}/v1` }),
    buildResource('Model', 'smart', { endpoints: [{ provider: 'main', model: 'upstream-model', price: PRICE }] }),
  ]);
  const key = buildResource('ApiKey', `${namespace}/batch`, { sha256: hash('sha256', 'batch-key') });
  const rateLimit = buildResource('RateLimit', `${namespace}/pace`, { requests: { limit: 600, per: 'minute' } });
  await cluster.apply([wallet, key, rateLimit, buildBudget(namespace, 0)], { as: 'responder' });
  const sidecar = await startPodSidecar(cluster, namespace, 'app');
  onTestFinished(() => sidecar.stop('SIGKILL'));
  await waitUntil(() => expectError(sidecar.postChat(), 402, 'budget_exceeded'));

  const name = await requestBudgetIncrease(namespace, 5);
  await castVote('approver-1', namespace, name);
  await expectError(sidecar.postChat(), 402, 'budget_exceeded');
  const votedAtMs = performance.now();
  await callApi('approver-2', 'POST', `${namespace}/approval-requests/${name}/approve`);
  await waitUntil(async () => expect((await sidecar.postChat()).status).toBe(200));
  await annotate(`from the last vote to an admitted request: ${Math.round(performance.now() - votedAtMs)} ms`);

  await waitUntil(async () => {
    const getSpend = async (path) => (await callApi('viewer', 'GET', `${namespace}/${path}`)).body.spend;
    expect(await getSpend('budgets/monthly')).toMatchObject({ spent: '0.0005', held: '0', remaining: '4.9995' });
    expect(await getSpend('wallets/wallet')).toEqual({ spent: '0.0005', held: '0', credits: '10', balance: '9.9995' });
  });

  const batchHeaders = { authorization: 'Bearer batch-key' };
  expect((await sidecar.get('/v1/limits', batchHeaders)).status).toBe(200);
  expect(await runBursar('requester', ['key', 'revoke', 'batch', '-n', namespace])).toMatchObject({ code: 0 });
  await waitUntil(() => expectError(sidecar.get('/v1/limits', batchHeaders), 401, 'invalid_api_key'));

  await waitUntil(async () => {
    const { stdout } = await runKubectl('viewer', namespace, [
      'get',
      'wallet,budget',
      '-o=jsonpath={..status.spent} {..status.sidecars}',
    ]);
    expect(stdout).toBe('0.0005 0.0005 1/1 1/1');
  });
  await requestBudgetIncrease(namespace, 50);
  const { stdout } = await runBursar('viewer', ['status', '-n', namespace]);
  expect(stdout).toMatch(/^wallet +\$9\.9995 +\$0\.0005 +yes \(1\/1\)$/m);
  expect(stdout).toMatch(/^monthly +\$5 +month +\$0\.0005 +0% +\S+Z +Organization +Block +yes \(1\/1\)$/m);
  expect(stdout).toMatch(/^pace +600\/minute +- +Organization +Block/m);
  expect(stdout).toContain(`1 change waits for approval: bursar approvals -n ${namespace}`);

  // Deleting a namespace deletes its Budgets without approval, so a finalizer must not keep its Wallet spendable.
  await runKubectl('responder', namespace, ['delete', 'wallet', 'wallet', '--wait=false']);
  await waitUntil(() => expectError(sidecar.postChat(), 402, 'insufficient_funds'));
});
