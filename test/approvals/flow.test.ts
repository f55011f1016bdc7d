import { describe, expect, test } from 'vitest';
import { buildResource } from '../harness/cluster-objects.ts';
import { waitUntil } from '../harness/poll.ts';
import {
  approveRequest,
  bindRole,
  buildBudget,
  buildPath,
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
  listRequests,
  OPERATOR_USERNAME,
  requestBudgetIncrease,
  runKubectl,
  useApprovalsCluster,
  waitForStatus,
} from './fixture.ts';

useApprovalsCluster();

describe.concurrent('an approved change', { timeout: 180_000 }, () => {
  test.for([
    ['client-side', ['apply']],
    ['server-side', ['apply', '--server-side']],
    ['server-side, as a GitOps controller', ['apply', '--server-side', '--field-manager=kustomize-controller']],
  ])('makes the next %s apply a no-op, and causes no conflict in the next edit', async ([, applyArgs]) => {
    const namespace = await createTeam();
    const applyAmount = (amount, spec?) =>
      runKubectl('requester', namespace, applyArgs, buildBudget(namespace, amount, spec));
    expect(await applyAmount(100, { models: ['gpt-*'] })).toMatchObject({ code: 0 });
    const name = await expectApprovalRequired(applyAmount(500, { warnAt: [50] }));
    await approveRequest(namespace, name);
    await waitForStatus(namespace, name, { phase: 'Applied' });

    const omitStatusFields = ({ metadata, spec }) => ({
      ...metadata,
      spec,
      // The operator's status writes change these fields.
      resourceVersion: undefined,
      managedFields: metadata.managedFields.filter(({ subresource }) => !subresource),
    });
    const applied = await findBudget(namespace);
    expect(applied.spec).toMatchObject({ amount: 500, warnAt: [50] });
    expect(applied.spec.models).toBeUndefined();
    expect(await applyAmount(500, { warnAt: [50] })).toMatchObject({ code: 0, stderr: '' });
    expect(omitStatusFields(await findBudget(namespace))).toEqual(omitStatusFields(applied));

    expect(await applyAmount(400)).toMatchObject({ code: 0, stderr: '' });
    expect((await findBudget(namespace)).spec).toMatchObject({ amount: 400, warnAt: [80] });
    expect(await listRequests(namespace)).toHaveLength(1);
  });

  test('creates a Wallet that a server-side apply then owns', async () => {
    const namespace = await createTeam();
    const applyAmount = (amount) => {
      const wallet = buildResource('Wallet', `${namespace}/wallet`, { credits: [{ id: 'first', amount }] });
      return runKubectl('requester', namespace, ['apply', '--server-side'], wallet);
    };
    const name = await expectApprovalRequired(applyAmount(50));
    await approveRequest(namespace, name);
    await waitForStatus(namespace, name, { phase: 'Applied' });
    expect(await applyAmount(40)).toMatchObject({ code: 0, stderr: '' });
  });

  test('deletes its target, and records the requester, voters and vote times', async () => {
    const namespace = await createTeamWithBudget();
    const name = await expectApprovalRequired(runKubectl('requester', namespace, ['delete', 'budget', 'monthly']));
    await castVote('approver-1', namespace, name, 'approve', 'bursar.dev/reason=replaced');
    await waitForStatus(namespace, name, { phase: 'Pending', approvals: '1/2' });
    expect((await runKubectl('viewer', namespace, ['get', 'approvalrequests'])).stdout).toMatch(
      /Pending +1\/2 +requester +Delete Budget monthly/,
    );
    await castVote('approver-2', namespace, name);
    const { spec } = await waitForStatus(namespace, name, { phase: 'Applied' });
    const at = expect.stringMatching(/^\d{4}-.*Z$/);
    expect(spec.votes).toEqual([
      { username: 'approver-1', groups: ['finance'], vote: 'approve', reason: 'replaced', at },
      { username: 'approver-2', groups: ['finance'], vote: 'approve', at },
    ]);
    expect(await findBudget(namespace)).toBeUndefined();
    await waitUntil(async () =>
      expect(await listEventMessages(namespace, 'ApprovalApplied')).toEqual([
        'Delete Budget monthly, for requester: approved by approver-1, approver-2',
      ]),
    );
  });

  test('keeps labels that were set while it was pending', async () => {
    const namespace = await createTeamWithBudget();
    const name = await requestBudgetIncrease(namespace, 500, { labels: { asked: 'yes' } });
    await runKubectl('requester', namespace, ['label', 'budget', 'monthly', 'later=yes']);
    await approveRequest(namespace, name);
    await waitForStatus(namespace, name, { phase: 'Applied' });
    expect((await findBudget(namespace)).metadata.labels).toEqual({ asked: 'yes', later: 'yes' });
  });
});

describe.concurrent('an ApprovalRequest', { timeout: 180_000 }, () => {
  test('is created once for 50 identical changes, and stays denied until there is a new reason', async () => {
    const namespace = await createTeamWithBudget();
    const patchAmount = () =>
      cluster.api
        .request(
          'PATCH',
          buildPath('budgets', namespace, 'monthly'),
          { spec: { amount: 500 } },
          'application/merge-patch+json',
        )
        .catch(({ message }) => message);
    const rejections = new Set();
    for (let round = 0; round < 10; round++) {
      for (const rejection of await Promise.all(Array.from({ length: 5 }, patchAmount))) rejections.add(rejection);
    }
    const name = await requestBudgetIncrease(namespace);
    expect([...rejections]).toEqual([expect.stringContaining(`${name} waits for 2 approvals from group finance`)]);

    await castVote('approver-1', namespace, name, 'deny', 'bursar.dev/reason=not this quarter');
    await waitForStatus(namespace, name, { phase: 'Denied' });
    expect(await patchAmount()).toMatch(/denied by approver-1: not this quarter\. To ask again/);
    expect((await castVote('approver-2', namespace, name)).stderr).toMatch(/does not accept votes/);
    expect((await runKubectl('admin', namespace, ['delete', 'approvalrequest', name])).code).toBe(1);
    expect(await listRequests(namespace)).toHaveLength(1);
    expect(await listEventMessages(namespace, 'ApprovalRequested')).toHaveLength(1);

    const secondName = await requestBudgetIncrease(namespace, 500, {
      annotations: { 'bursar.dev/reason': 'a new quarter' },
    });
    await waitForStatus(namespace, secondName, { phase: 'Pending' });
  });

  test('is not created for a dry run, an invalid change or a duplicate', async () => {
    const namespace = await createTeamWithBudget();
    const dryRun = await runKubectl(
      'requester',
      namespace,
      ['apply', '--server-side', '--force-conflicts', '--dry-run=server'],
      buildBudget(namespace, 500),
    );
    expect(dryRun).toMatchObject({ code: 0, stderr: expect.stringContaining('Warning: approval_required') });
    const invalid = await runKubectl('requester', namespace, ['apply'], buildBudget(namespace, 'lots'));
    expect(invalid.stderr).toMatch(/spec\.amount: must be a plain number/);
    const wallet = buildResource('Wallet', `${namespace}/wallet`, { unlimited: true });
    await runKubectl('responder', namespace, ['create'], wallet);
    expect((await runKubectl('requester', namespace, ['create'], wallet)).stderr).toMatch(/already exists/);
    expect(await listRequests(namespace)).toEqual([]);
    expect((await findBudget(namespace)).spec.amount).toBe(100);
  });

  test('can be withdrawn only by its requester', async () => {
    const namespace = await createTeamWithBudget();
    const withdrawArgs = ['delete', 'approvalrequest', await requestBudgetIncrease(namespace)];
    expect((await runKubectl('responder', namespace, withdrawArgs)).stderr).toMatch(/only its requester may withdraw/);
    expect(await runKubectl('requester', namespace, withdrawArgs)).toMatchObject({ code: 0 });
  });

  test('is deleted 30 days after its decision', async () => {
    const namespace = await createTeamWithBudget();
    const oldName = await requestBudgetIncrease(namespace, 500);
    const newName = await requestBudgetIncrease(namespace, 600);
    for (const [name, ageDays] of [
      [newName, 29],
      [oldName, 31],
    ]) {
      const request = await waitForStatus(namespace, name, { phase: 'Pending' });
      const status = { phase: 'Expired', decidedAt: new Date(Date.now() - ageDays * 86_400_000).toISOString() };
      await runKubectl('admin', namespace, ['replace', '--subresource=status', `--as=${OPERATOR_USERNAME}`], {
        ...request,
        status,
      });
    }
    await waitUntil(async () => expect(await listRequests(namespace)).toMatchObject([{ metadata: { name: newName } }]));
  });

  test('does not block the deletion of its namespace', async () => {
    const namespace = await createTeamWithBudget();
    await requestBudgetIncrease(namespace);
    await cluster.api.request('DELETE', `/api/v1/namespaces/${namespace}`);
    await waitUntil(async () => expect(await cluster.api.find(`/api/v1/namespaces/${namespace}`)).toBeUndefined());
  });
});

describe.concurrent('policies', { timeout: 180_000 }, () => {
  test('an exempt change is applied immediately, and recorded in an Event, the log and a metric', async () => {
    const namespace = await createTeamWithBudget();
    const args = ['patch', 'budget', 'monthly', '--type=merge', '-p', '{"spec":{"amount":900}}'];
    expect(await runKubectl('responder', namespace, args)).toMatchObject({
      code: 0,
      stderr: expect.stringMatching(/exempt/),
    });
    const message = 'responder is exempt from ApprovalPolicy finance: Update Budget monthly: spec.amount: 100 -> 900';
    expect(await listEventMessages(namespace, 'ApprovalExempted')).toEqual([message]);
    const [operator] = cluster.operators.running;
    expect(await operator.getMetrics()).toMatch(
      /bursar_operator_approvals_total{kind="Budget",outcome="exempted"} [1-9]/,
    );
    await waitUntil(() => expect(operator.readLog()).toContain(message));
  });

  test('every matching policy must be satisfied, and an exemption covers only its own policy', async () => {
    await createResource(buildPolicy('security', { audited: 'yes' }, { approvers: { users: ['auditor'] } }));
    const namespace = await createTeamWithBudget({ gated: 'yes', audited: 'yes' });
    const name = await requestBudgetIncrease(namespace);
    await approveRequest(namespace, name);
    await waitForStatus(namespace, name, {
      approvals: '2/3',
      message: 'waits for 1 approval from auditor (policy security)',
    });
    await castVote('auditor', namespace, name);
    await waitForStatus(namespace, name, { phase: 'Applied' });

    const responderRequestName = await expectApprovalRequired(
      runKubectl('responder', namespace, ['apply'], buildBudget(namespace, 900)),
    );
    await waitForStatus(namespace, responderRequestName, { approvals: '0/1' });
  });

  test('the policy is read again before a change is applied', async () => {
    const buildApprovers = (...users) => ({ approvers: { users, required: 2 } });
    await createResource(buildPolicy('rotating', { rotating: 'yes' }, buildApprovers('approver-1', 'approver-2')));
    const namespace = await createTeamWithBudget({ rotating: 'yes' });
    const name = await requestBudgetIncrease(namespace);
    await castVote('approver-1', namespace, name);
    await cluster.apply(buildPolicy('rotating', { rotating: 'yes' }, buildApprovers('approver-2', 'approver-3')));
    await castVote('approver-2', namespace, name);
    await waitForStatus(namespace, name, { phase: 'Pending', policies: [{ approvedBy: ['approver-2'] }] });
    await cluster.kubectl(['delete', 'approvalpolicy', 'rotating']);
    await waitForStatus(namespace, name, { phase: 'Stale' });
    expect((await findBudget(namespace)).spec.amount).toBe(100);
  });

  test('a rule with `when: Always` gates a decrease, but not an annotation', async () => {
    const namespace = await createTeamWithBudget({ frozen: 'yes' });
    await createResource(buildPolicy('freeze', { frozen: 'yes' }, { rules: [{ kinds: ['Budget'], when: 'Always' }] }));
    await requestBudgetIncrease(namespace, 50);
    expect(await runKubectl('requester', namespace, ['annotate', 'budget', 'monthly', 'a=b'])).toMatchObject({
      code: 0,
    });
  });

  test('a ClusterBudget is gated, and a namespace cannot leave it', async () => {
    const namespace = await createTeam({ capped: 'yes' });
    const namespaceSelector = { matchLabels: { capped: 'yes' } };
    const buildClusterBudget = (amount) =>
      buildResource('ClusterBudget', 'company', { amount, period: 'month', namespaceSelector });
    await createResource(buildPolicy('company', { unused: 'yes' }, { rules: [{ kinds: ['ClusterBudget'] }] }));
    for (const amount of [100, 90]) await cluster.apply(buildClusterBudget(amount));
    await waitForStatus(
      'bursar-system',
      await expectApprovalRequired(runKubectl('admin', namespace, ['apply'], buildClusterBudget(91))),
      { approvals: '0/2' },
    );
    const { stderr } = await runKubectl('admin', namespace, ['label', 'namespace', namespace, 'capped-']);
    expect(stderr).toMatch(/out of ClusterBudget company/);
  });

  test.for([
    [{ rules: [{ kinds: ['Budgets'] }] }, /kinds\[0\]: Unsupported value/],
    [{ approvers: { users: ['auditor'], required: 2 } }, /spec\.approvers: must name a group, or at least as many/],
    [{ expiresAfter: '3d' }, /must be a duration/],
  ])('a policy with %j is rejected', async ([spec, message]) => {
    expect((await runKubectl('admin', 'default', ['create'], buildPolicy('bad', {}, spec))).stderr).toMatch(message);
  });
});

test("a policy can gate policies, and their requests are stored in the operator's namespace", async () => {
  const operatorNamespace = 'bursar-system';
  await bindRole(operatorNamespace, 'bursar-approver', 'Group', 'finance');
  await createResource(buildPolicy('guard', { unused: 'yes' }, { rules: [{ kinds: ['ApprovalPolicy'] }] }));
  const name = await expectApprovalRequired(
    runKubectl('admin', operatorNamespace, ['delete', 'approvalpolicy', 'guard']),
  );
  expect((await getRequest(operatorNamespace, name)).spec.target).toMatchObject({
    kind: 'ApprovalPolicy',
    name: 'guard',
  });
  await waitUntil(async () => expect(await castVote('approver-1', operatorNamespace, name)).toMatchObject({ code: 0 }));
  expect((await callApi('approver-2', 'POST', `${operatorNamespace}/approval-requests/${name}/approve`)).status).toBe(
    200,
  );
  await waitForStatus(operatorNamespace, name, { phase: 'Applied' });
  expect(await cluster.api.find(buildPath('approvalpolicies', undefined, 'guard'))).toBeUndefined();
});
