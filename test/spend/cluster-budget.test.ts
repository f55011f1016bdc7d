import { beforeAll, describe, expect, test } from 'vitest';
import { getPeriodBounds } from '../../core/periods.ts';
import { expectError } from '../harness/client.ts';
import type { PodSidecar } from '../harness/cluster-sidecar.ts';
import { waitUntil } from '../harness/poll.ts';
import {
  bindViewer,
  cluster,
  createOrganization,
  createResource,
  deleteNamespace,
  deleteResource,
  getStatus,
  patchNamespaceLabels,
  patchSpec,
  runBursar,
  useSpendCluster,
} from './fixture.ts';

useSpendCluster();

const namespaceSelector = { matchLabels: { division: 'retail' } };
/** Holds under $0.001, and costs $0.0005. */
const SMALL_REQUEST = { max_tokens: 1 };

const listBudgetNames = async (sidecar) => (await sidecar.getLimits()).budgets.map(({ name }) => name);
const waitForStatus = (name, status) =>
  waitUntil(async () => expect(await getStatus('ClusterBudget', name)).toMatchObject(status));

/** A request that exceeds the Wallet is always rejected, so its message reveals the block at no cost. */
const isBlocked = async (sidecar) =>
  /is exhausted/.test(await (await sidecar.postChat({ max_tokens: 10_000_000 })).text());
const waitForBlockedState = (sidecar, expected) =>
  waitUntil(async () => expect(await isBlocked(sidecar)).toBe(expected));

async function sendRequests(sidecar, requestCount) {
  for (let index = 0; index < requestCount; index++) expect((await sidecar.postChat(SMALL_REQUEST)).status).toBe(200);
}

describe('a ClusterBudget', () => {
  let east: PodSidecar;
  let west: PodSidecar;
  let north: PodSidecar;

  beforeAll(async () => {
    [east, west, north] = await Promise.all(
      ['east', 'west', 'north'].map((name) => createOrganization(name, { division: 'retail' })),
    );
    await createResource('ClusterBudget', 'retail', {
      amount: 0.005,
      period: 'total',
      namespaceSelector,
      warnAt: [50],
    });
    const hourly = { amount: 0.0005, period: 'hour', timeZone: 'Asia/Kathmandu', action: 'Warn', namespaceSelector };
    await createResource('ClusterBudget', 'hourly', hourly);
    for (const sidecar of [east, west, north]) {
      await waitUntil(async () => expect(await listBudgetNames(sidecar)).toEqual(['cluster/hourly', 'cluster/retail']));
    }
  });

  test('sums its namespaces in its own period and time zone, and with Warn rejects nothing', async () => {
    const getCurrentHour = () => getPeriodBounds('hour', 'Asia/Kathmandu', Date.now()).id;
    const initialHour = getCurrentHour();
    for (const sidecar of [east, west, north]) await sendRequests(sidecar, 2);
    await waitForStatus('retail', { spent: '0.003', used: '60%', namespaces: 3, blocking: false, sidecars: '3/3' });
    await waitUntil(async () => {
      const status = await getStatus('ClusterBudget', 'hourly');
      expect(status).toMatchObject({
        period: getCurrentHour(),
        resetsAt: expect.stringMatching(/:15:00Z$/),
        blocking: false,
      });
      if (getCurrentHour() === initialHour) expect(status.spent).toBe('0.003');
    });
  });

  test('is shown by bursar status where it applies, to users who may list it', async () => {
    await cluster.createNamespace('outside');
    await bindViewer('member', 'east');
    const [covered, outside, everywhere, member] = await Promise.all([
      runBursar('admin', 'status -n east'),
      runBursar('admin', 'status -n outside -o json'),
      runBursar('admin', 'status -A'),
      runBursar('member', 'status -n east'),
    ]);
    for (const { stdout } of [covered, everywhere]) {
      expect(stdout).toMatch(/^retail +\$0.005 +total +\$0.003 +60% +- +3 +Block /m);
    }
    expect(JSON.parse(outside.stdout).clusterBudgets).toEqual([]);
    expect(member).toMatchObject({
      status: 0,
      stdout: expect.stringContaining('WALLET'),
      stderr: expect.stringContaining('ClusterBudgets are left out'),
    });
  });

  test('keeps the spend of deleted and relabelled namespaces, after every operator is killed', async () => {
    await north.stop();
    await deleteNamespace('north');
    await patchNamespaceLabels('west', { division: 'other' });
    await waitUntil(async () => expect(await listBudgetNames(west)).toEqual([]));
    await sendRequests(west, 5);

    await Promise.all([...cluster.operators.running].map((operator) => operator.stop('SIGKILL')));
    await sendRequests(east, 4);
    await Promise.all([cluster.operators.start(), cluster.operators.start()]);
    await waitForBlockedState(east, true);
    const error = await expectError(east.postChat(SMALL_REQUEST), 402, 'budget_exceeded');
    expect(error).toMatchObject({ param: 'budget', message: expect.stringContaining('ClusterBudget "retail"') });
    await sendRequests(west, 1);
    await waitForStatus('retail', { spent: '0.005', namespaces: 1, blocking: true, threshold: 100 });
  });

  test('blocks a namespace that joins, and unblocks when the amount is increased', async () => {
    await patchNamespaceLabels('west', { division: 'retail' });
    await waitForBlockedState(west, true);
    await patchSpec('ClusterBudget', 'retail', { amount: 0.006 });
    await Promise.all([waitForBlockedState(east, false), waitForBlockedState(west, false)]);
    await waitUntil(async () => {
      const { items } = await cluster.api.get(
        '/api/v1/namespaces/default/events?fieldSelector=involvedObject.name=retail',
      );
      expect(items.map(({ reason }) => reason).sort()).toEqual([
        'Blocking',
        'BudgetExhausted',
        'BudgetThreshold',
        'Unblocked',
      ]);
    });
  });

  test('blocks from a replica that is not the leader', async () => {
    const leader = await waitUntil(async () => (await cluster.operators.findLeader()) ?? expect.fail('no leader'));
    await leader.stop('SIGKILL');
    // No replica can acquire a Lease that another identity holds for an hour.
    const leasePath = '/apis/coordination.k8s.io/v1/namespaces/bursar-system/leases/bursar';
    const patchLease = (spec) => cluster.api.request('PATCH', leasePath, { spec }, 'application/merge-patch+json');
    await patchLease({ holderIdentity: 'another', leaseDurationSeconds: 3600 });
    await sendRequests(west, 2);
    await Promise.all([waitForBlockedState(east, true), waitForBlockedState(west, true)]);
    expect(await cluster.operators.findLeader()).toBeUndefined();
    await patchLease({ holderIdentity: '' });
  });

  test('of 0 with no selector blocks new requests, but stored responses are still replayed', async () => {
    await patchSpec('ClusterBudget', 'retail', { action: 'Warn' });
    await waitForBlockedState(east, false);
    const sendIdempotentRequest = () => east.postChat(SMALL_REQUEST, { 'idempotency-key': 'once' });
    expect((await sendIdempotentRequest()).status).toBe(200);
    await createResource('ClusterBudget', 'stop', { amount: 0, period: 'total' });
    await waitForBlockedState(east, true);
    expect((await sendIdempotentRequest()).headers.get('idempotency-replayed')).toBe('true');
    await deleteResource('ClusterBudget', 'stop');
    await waitForBlockedState(east, false);
    await patchSpec('ClusterBudget', 'retail', { action: 'Block' });
    await waitForBlockedState(east, true);
  });

  test('requires approval to be loosened, and rejects a label change that removes a namespace', async () => {
    await createResource('ApprovalPolicy', 'caps', {
      rules: [{ kinds: ['ClusterBudget'] }],
      approvers: { users: ['approver'] },
    });
    await patchSpec('ClusterBudget', 'retail', { amount: 0.0055 });
    await expect(deleteResource('ClusterBudget', 'retail')).rejects.toThrow('approval_required');
    await expect(patchNamespaceLabels('east', { division: null })).rejects.toThrow('out of ClusterBudget');
    const { message } = await patchSpec('ClusterBudget', 'retail', { amount: 1 }).catch((error) => error);
    const [, name] = /ApprovalRequest (\S+)/.exec(message);
    await cluster.kubectl([
      'create',
      'clusterrolebinding',
      'votes',
      '--clusterrole=bursar-approver',
      '--user=approver',
    ]);
    expect(await isBlocked(east)).toBe(true);
    const voteArgs = ['-n', 'bursar-system', 'annotate', 'approvalrequest', name, 'bursar.dev/vote=approve'];
    await waitUntil(() => cluster.kubectl(voteArgs, { as: 'approver' }));
    await waitForBlockedState(east, false);
  });

  test('with an unknown time zone is rejected', async () => {
    const spec = { amount: 1, period: 'day', timeZone: 'Mars/Olympus' };
    await expect(createResource('ClusterBudget', 'lost', spec)).rejects.toThrow(
      'spec.timeZone: must be an IANA time zone',
    );
  });
});
