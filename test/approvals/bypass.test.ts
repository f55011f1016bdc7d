import { describe, expect, test } from 'vitest';
import { buildChange } from '../../operator/services/approvals/change.ts';
import { writeChange } from '../../operator/services/approvals/write.ts';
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
  createTeamWithBudget,
  expectApprovalRequired,
  findBudget,
  getRequest,
  listEventMessages,
  listRequests,
  requestBudgetIncrease,
  runKubectl,
  useApprovalsCluster,
  waitForStatus,
} from './fixture.ts';

useApprovalsCluster();

const buildPatchArgs = (plural, name, patch) => ['patch', plural, name, '--type=merge', '-p', JSON.stringify(patch)];

describe.concurrent('approval cannot be bypassed by', { timeout: 180_000 }, () => {
  test('voting for oneself, twice, as a non-approver or with an invalid value', async () => {
    const namespace = await createTeamWithBudget();
    const name = await requestBudgetIncrease(namespace);
    expect((await castVote('requester', namespace, name)).stderr).toMatch(/you requested this change/);
    expect((await castVote('admin', namespace, name)).stderr).toMatch(/admin is not an approver/);
    expect((await castVote('approver-1', namespace, name, 'yes')).stderr).toMatch(/"approve" or "deny", not "yes"/);
    const dryRun = await castVote('approver-2', namespace, name, 'approve', '--dry-run=server');
    expect(dryRun.code).toBe(0);
    const voteResults = await Promise.all([1, 2, 3].map(() => castVote('approver-1', namespace, name)));
    expect(voteResults.map(({ code }) => code).sort()).toEqual([0, 1, 1]);
    const { spec } = await waitForStatus(namespace, name, { phase: 'Pending', approvals: '1/2' });
    expect(spec.votes).toHaveLength(1);
  });

  test('a forged voter, status or request, or an edit after a vote', async () => {
    const namespace = await createTeamWithBudget();
    const name = await requestBudgetIncrease(namespace);
    await castVote('approver-1', namespace, name);
    const request = await waitForStatus(namespace, name, { approvals: '1/2' });
    const votes = [...request.spec.votes, { ...request.spec.votes[0], username: 'approver-2' }];
    const annotations = { 'bursar.dev/vote': 'approve' };
    for (const [user, patch] of [
      ['approver-1', { spec: { votes } }],
      ['approver-3', { metadata: { annotations }, spec: { votes } }],
      ['approver-3', { metadata: { annotations }, spec: { after: { spec: { amount: 9000 } } } }],
      ['requester', { spec: { requester: { username: 'unauthorized-user' } } }],
      ['admin', { spec: { expiresAt: '2100-01-01T00:00:00Z' } }],
      ['admin', { metadata: { labels: null } }],
      ['admin', { metadata: { finalizers: ['example.com/keep'] } }],
    ]) {
      expect((await runKubectl(user, namespace, buildPatchArgs('approvalrequest', name, patch))).stderr).toMatch(
        /cannot be edited/,
      );
    }
    const statusArgs = [
      ...buildPatchArgs('approvalrequest', name, { status: { phase: 'Applied' } }),
      '--subresource=status',
    ];
    expect((await runKubectl('admin', namespace, statusArgs)).stderr).toMatch(/only Bursar's operator writes/);
    const forged = { ...request, metadata: { name: 'forged' }, spec: { ...request.spec, votes } };
    expect((await runKubectl('admin', namespace, ['create'], forged)).stderr).toMatch(/only Bursar's operator writes/);
    expect(await listRequests(namespace)).toEqual([request]);
  });

  test('a review that does not come from the API server', async () => {
    const namespace = await createTeamWithBudget();
    const oldObject = await findBudget(namespace);
    const request = { uid: '1', kind: { kind: 'Budget' }, userInfo: { username: 'nobody' }, object: null, oldObject };
    for (const path of ['/webhooks/approvals', `/webhooks/approvals/${'0'.repeat(32)}`]) {
      expect((await callApi({}, 'POST', path, { request })).status).toBe(404);
    }
    expect(await listRequests(namespace)).toEqual([]);
  });

  test('a forced replace, a collection delete or a forced delete', async () => {
    const namespace = await createTeamWithBudget();
    const { uid } = (await findBudget(namespace)).metadata;
    const names = new Set([
      await expectApprovalRequired(
        runKubectl('requester', namespace, ['replace', '--force'], buildBudget(namespace, 500)),
      ),
      await expectApprovalRequired(
        runKubectl('requester', namespace, ['delete', '--raw', buildPath('budgets', namespace)]),
      ),
      await expectApprovalRequired(
        runKubectl('requester', namespace, ['delete', 'budgets', '--all', '--force', '--cascade=foreground']),
      ),
    ]);
    expect(names.size).toBe(1);
    const { metadata, spec } = await findBudget(namespace);
    expect([metadata.uid, metadata.deletionTimestamp, spec.amount]).toEqual([uid, undefined, 100]);
  });

  test('a patch, of the amount or of any field that selects another counter', async () => {
    const namespace = await createTeamWithBudget();
    const operations = JSON.stringify([{ op: 'replace', path: '/spec/amount', value: '100.000000001' }]);
    await expectApprovalRequired(
      runKubectl('requester', namespace, ['patch', 'budget', 'monthly', '--type=json', '-p', operations]),
    );
    for (const spec of [{ period: 'day' }, { scope: 'Pod' }, { action: 'Warn' }]) {
      await expectApprovalRequired(
        runKubectl('requester', namespace, buildPatchArgs('budget', 'monthly', { spec: { amount: 99, ...spec } })),
      );
    }
    const statusArgs = [...buildPatchArgs('budget', 'monthly', { spec: { amount: 500 } }), '--subresource=status'];
    expect((await runKubectl('requester', namespace, statusArgs)).stderr).toMatch(/Forbidden/);
    await runKubectl('admin', namespace, statusArgs);
    expect((await findBudget(namespace)).metadata.generation).toBe(1);
  });

  test('an owner reference, whether added later or set at creation', async () => {
    const namespace = await createTeamWithBudget();
    const configMapsPath = `/api/v1/namespaces/${namespace}/configmaps`;
    const { uid } = (await cluster.api.create(configMapsPath, { metadata: { name: 'owner' } })).metadata;
    const ownerReferences = [{ apiVersion: 'v1', kind: 'ConfigMap', name: 'owner', uid }];
    await expectApprovalRequired(
      runKubectl('requester', namespace, buildPatchArgs('budget', 'monthly', { metadata: { ownerReferences } })),
    );

    await createResource(buildBudget(namespace, 5, {}, { name: 'owned', ownerReferences }));
    await cluster.api.request('DELETE', `${configMapsPath}/owner`);
    await waitUntil(async () =>
      expect((await listRequests(namespace)).map(({ spec }) => spec.summary)).toContain('Delete Budget owned'),
    );
    expect(await cluster.api.find(buildPath('budgets', namespace, 'owned'))).toBeDefined();
  });

  test("a second Wallet, a new credit, or a key's labels", async () => {
    const namespace = await createTeamWithBudget();
    const buildWallet = (name, ...credits) => buildResource('Wallet', `${namespace}/${name}`, { credits });
    const key = buildResource('ApiKey', `${namespace}/batch`, { sha256: 'a'.repeat(64) }, { app: 'batch' });
    await cluster.apply([buildWallet('wallet', { id: 'a', amount: 10 }), key], { as: 'responder' });
    await expectApprovalRequired(
      runKubectl('requester', namespace, ['apply'], buildWallet('second', { id: 'a', amount: 1 })),
    );
    await expectApprovalRequired(
      runKubectl('requester', namespace, ['apply'], buildWallet('wallet', { id: 'b', amount: 10 })),
    );
    await expectApprovalRequired(runKubectl('requester', namespace, ['label', 'apikey', 'batch', 'app-']));
  });

  test('changing the target while the request is pending', async () => {
    const namespace = await createTeamWithBudget();
    const name = await requestBudgetIncrease(namespace);
    await castVote('approver-1', namespace, name);
    const before = await findBudget(namespace);
    await runKubectl('requester', namespace, ['apply'], buildBudget(namespace, 50));
    await castVote('approver-2', namespace, name);
    await waitForStatus(namespace, name, { phase: 'Stale' });
    // A change between the operator's last read and its write causes a conflict.
    for (const desired of [buildBudget(namespace, 500), undefined]) {
      await expect(writeChange(cluster.api, buildChange(before, desired), before, {})).rejects.toMatchObject({
        status: 409,
      });
    }
    expect((await findBudget(namespace)).spec.amount).toBe(50);
  });

  test('an expired request', async () => {
    await createResource(buildPolicy('expiring', { expiring: 'yes' }, { expiresAfter: '1s' }));
    const namespace = await createTeamWithBudget({ expiring: 'yes' });
    const name = await requestBudgetIncrease(namespace);
    await waitForStatus(namespace, name, { phase: 'Expired' });
    expect((await castVote('approver-1', namespace, name)).stderr).toMatch(/does not accept votes: it is Expired/);
    expect(await requestBudgetIncrease(namespace)).toBe(`${name}-2`);
    expect((await getRequest(namespace, name)).spec.votes).toBeUndefined();
    await waitUntil(async () => expect(await listEventMessages(namespace, 'ApprovalExpired')).not.toEqual([]));
  });

  test('relabelling the namespace', async () => {
    const namespace = await createTeamWithBudget();
    await bindRole(namespace, 'cluster-admin', 'Group', 'team');
    const labelNamespace = (user, change) => runKubectl(user, namespace, ['label', 'namespace', namespace, change]);
    await waitUntil(async () => expect(await labelNamespace('requester', 'colour=blue')).toMatchObject({ code: 0 }));
    const rejectionPattern = /would take .* out of ApprovalPolicy finance/;
    expect((await labelNamespace('requester', 'gated-')).stderr).toMatch(rejectionPattern);
    const statusArgs = [
      ...buildPatchArgs('namespace', namespace, { metadata: { labels: null } }),
      '--subresource=status',
    ];
    expect((await runKubectl('requester', namespace, statusArgs)).stderr).toMatch(rejectionPattern);
    expect(await labelNamespace('responder', 'gated-')).toMatchObject({
      code: 0,
      stderr: expect.stringMatching(/exempt/),
    });
  });

  test('a finalizer, which only delays an approved deletion', async () => {
    const namespace = await createTeamWithBudget();
    const setFinalizers = (finalizers) =>
      runKubectl('requester', namespace, buildPatchArgs('budget', 'monthly', { metadata: { finalizers } }));
    expect(await setFinalizers(['example.com/keep'])).toMatchObject({ code: 0 });
    const name = await expectApprovalRequired(runKubectl('requester', namespace, ['delete', 'budget', 'monthly']));
    await approveRequest(namespace, name);
    await waitForStatus(namespace, name, { phase: 'Applied' });
    await expectApprovalRequired(runKubectl('requester', namespace, ['apply'], buildBudget(namespace, 500)));
    expect(await setFinalizers(null)).toMatchObject({ code: 0 });
    expect(await findBudget(namespace)).toBeUndefined();
  });
});
