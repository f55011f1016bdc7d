import { expect, test } from 'vitest';
import { buildResource } from '../harness/cluster-objects.ts';
import { waitUntil } from '../harness/poll.ts';
import {
  approveRequest,
  buildBudget,
  buildPolicy,
  callApi,
  castVote,
  cluster,
  createResource,
  createTeam,
  createTeamWithBudget,
  expectApprovalRequired,
  findBudget,
  getRequest,
  listEventMessages,
  OPERATOR_USERNAME,
  runKubectl,
  useApprovalsCluster,
  waitForStatus,
} from './fixture.ts';

useApprovalsCluster();

const LEASE_PATH = '/apis/coordination.k8s.io/v1/namespaces/bursar-system/leases/bursar';

/** Assigns the Lease for an hour. While another identity holds it, the operator serves webhooks but writes nothing. */
function setLeaseHolder(holderIdentity: string) {
  const spec = { holderIdentity, leaseDurationSeconds: 3600 };
  return cluster.api.request('PATCH', LEASE_PATH, { spec }, 'application/merge-patch+json');
}

function expectOperatorDown({ stderr }) {
  expect(stderr).toContain('failed calling webhook');
  expect(stderr).not.toContain('/webhooks/approvals');
}

test('changes fail closed while the operator is down, and an approved change is applied once after a crash', async () => {
  const applyAmount = (namespace, amount) =>
    runKubectl('requester', namespace, ['apply', '--server-side'], buildBudget(namespace, amount));
  const requests = await Promise.all(
    [1, 2].map(async () => {
      const namespace = await createTeam();
      await applyAmount(namespace, 100);
      return [namespace, await expectApprovalRequired(applyAmount(namespace, 500))];
    }),
  );
  const [[unpatchedNamespace, unpatchedRequestName], [patchedNamespace]] = requests;
  await setLeaseHolder('someone-else');
  await waitUntil(async () => expect(await cluster.operators.findLeader()).toBeUndefined());
  for (const [namespace, name] of requests) await approveRequest(namespace, name);
  // A new policy is enforced even though no leader adds its label to the webhooks' match conditions.
  const newPolicyNamespace = await createTeam({ newest: 'yes' });
  await createResource(buildPolicy('newest', { newest: 'yes' }));
  const labelRemoval = await runKubectl('admin', newPolicyNamespace, [
    'label',
    'namespace',
    newPolicyNamespace,
    'newest-',
  ]);
  expect(labelRemoval.stderr).toContain('out of ApprovalPolicy newest');
  await cluster.operators.running[0].stop('SIGKILL');

  // Simulates a crash after the operator's write, before it transferred field ownership or updated the status.
  const patchArgs = ['patch', 'budget', 'monthly', '--type=merge', '-p', '{"spec":{"amount":500}}'];
  await runKubectl('admin', patchedNamespace, [...patchArgs, '--field-manager=kubectl', `--as=${OPERATOR_USERNAME}`]);
  for (const attempt of [
    applyAmount(unpatchedNamespace, 900),
    runKubectl('requester', unpatchedNamespace, ['delete', 'budget', 'monthly']),
  ]) {
    expectOperatorDown(await attempt);
  }
  expectOperatorDown(await castVote('approver-3', unpatchedNamespace, unpatchedRequestName));
  const labelNamespace = (change) =>
    runKubectl('admin', unpatchedNamespace, ['label', 'namespace', unpatchedNamespace, change]);
  expectOperatorDown(await labelNamespace('gated-'));
  expect(await labelNamespace('selected-by=nothing')).toMatchObject({ code: 0 });
  expect((await findBudget(unpatchedNamespace)).spec.amount).toBe(100);
  expect((await getRequest(unpatchedNamespace, unpatchedRequestName)).spec.votes).toHaveLength(2);

  await setLeaseHolder('');
  await cluster.operators.start();
  for (const [namespace, name] of requests) {
    await waitForStatus(namespace, name, { phase: 'Applied' });
    expect(await findBudget(namespace)).toMatchObject({ metadata: { generation: 2 }, spec: { amount: 500 } });
    await waitUntil(async () => expect(await listEventMessages(namespace, 'ApprovalApplied')).toHaveLength(1));
    expect(await applyAmount(namespace, 400)).toMatchObject({ code: 0, stderr: '' });
  }
});

test('reinstalled webhooks work before any replica is the leader', async () => {
  const namespace = await createTeamWithBudget();
  await setLeaseHolder('terminated-replica');
  await waitUntil(async () => expect(await cluster.operators.findLeader()).toBeUndefined());
  await cluster.kubectl(['delete', 'mutatingwebhookconfiguration,validatingwebhookconfiguration', 'bursar']);
  const { stdout } = await cluster.helm(['get', 'manifest', 'bursar', '-n', 'bursar-system']);
  await cluster.apply(stdout.split(/^---$/m).filter((manifest) => /^kind: \w+WebhookConfiguration$/m.test(manifest)));
  await waitUntil(async () => {
    const { stderr } = await runKubectl(
      'requester',
      namespace,
      ['apply', '--dry-run=server'],
      buildBudget(namespace, 500),
    );
    expect(stderr).toContain('approval_required');
  });
  await setLeaseHolder('');
});

test('while Redis is down, spend is null and a limit can still be lowered', async () => {
  const namespace = await createTeam({});
  await createResource(buildBudget(namespace, 100));
  await createResource(buildResource('Wallet', `${namespace}/wallet`, { unlimited: true }));
  await cluster.redis.stop();
  for (const path of ['budgets/monthly', 'wallets/wallet']) {
    expect(await callApi('viewer', 'GET', `${namespace}/${path}`)).toMatchObject({
      status: 200,
      body: { spend: null },
    });
  }
  const lowered = await callApi('requester', 'PUT', `${namespace}/budgets/monthly`, {
    spec: buildBudget(namespace, 5).spec,
  });
  expect(lowered).toMatchObject({ status: 200, body: { spec: { amount: 5 }, spend: null } });
});
