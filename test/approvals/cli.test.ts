import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { findFreePort } from '../../cli/dev/ports.ts';
import {
  castVote,
  cluster,
  createTeamWithBudget,
  getRequest,
  requestBudgetIncrease,
  runBursar,
  useApprovalsCluster,
  waitForStatus,
} from './fixture.ts';

useApprovalsCluster();

/** Writes the admin's kubeconfig with the additional contexts `team` and `unreachable`, and returns its flag. */
function writeKubeconfig(namespace: string, unreachableServer = 'https://127.0.0.1:1') {
  const config = JSON.parse(readFileSync(cluster.getKubeconfig('admin'), 'utf8'));
  const { context } = config.contexts[0];
  config.clusters.push({ name: 'unreachable', cluster: { server: unreachableServer } });
  config.contexts.push({ name: 'team', context: { ...context, namespace } });
  config.contexts.push({ name: 'unreachable', context: { ...context, cluster: 'unreachable' } });
  const path = join(cluster.directory, `${namespace}.kubeconfig`);
  writeFileSync(path, JSON.stringify(config));
  return `--kubeconfig=${path}`;
}

describe.concurrent('the approval commands', { timeout: 180_000 }, () => {
  test('approve shows the change, and votes only after confirmation', async () => {
    const namespace = await createTeamWithBudget();
    const name = await requestBudgetIncrease(namespace, 500, {
      annotations: { 'bursar.dev/reason': 'launch\u001b[2K\nweek' },
    });
    const args = ['approve', name, '-n', namespace];
    const unconfirmed = await runBursar('approver-1', args);
    expect(unconfirmed.code).toBe(1);
    expect(unconfirmed.stderr).toMatch(/by requester.*launch \[2K week.*spec\.amount: 100 -> 500.*\[y\/N\].*no vote/s);
    expect((await getRequest(namespace, name)).spec.votes).toBeUndefined();

    expect((await runBursar('approver-1', args, 'y\n')).stdout).toMatch(/Pending: waits for 1 more approval/);
    expect((await runBursar('requester', [...args, '--yes'])).stderr).toMatch(/^error: you requested this change/m);
    const lastVote = await runBursar('approver-2', [...args, '--yes', '-o', 'json']);
    expect(JSON.parse(lastVote.stdout).status.phase).toBe('Applied');
  });

  test('approvals lists pending requests, and deny records a reason', async () => {
    const namespace = await createTeamWithBudget();
    const [name, deniedName] = [await requestBudgetIncrease(namespace), await requestBudgetIncrease(namespace, 600)];
    await castVote('approver-2', namespace, deniedName, 'deny');
    await waitForStatus(namespace, deniedName, { phase: 'Denied' });
    const { stdout } = await runBursar('admin', ['approvals', '-A']);
    expect(stdout).toMatch(new RegExp(`^${namespace} +${name} +Pending +0/2 +requester +\\d+s +Update Budget`, 'm'));
    expect(stdout).not.toContain(deniedName);

    const denial = await runBursar('approver-1', ['deny', name, '-n', namespace, '--reason', 'too much']);
    expect(denial.stdout).toContain('Denied: denied by approver-1: too much');
    const listResult = await runBursar('unauthorized-user', [
      'approvals',
      '--all',
      '-o',
      'json',
      writeKubeconfig(namespace),
      '--context=team',
    ]);
    expect(JSON.parse(listResult.stdout).items.map(({ status }) => status.phase)).toEqual(['Denied', 'Denied']);
  });

  test.for([
    ['unauthorized-user', () => ['status'], /cannot list resource/],
    ['admin', () => ['approvals', 'absent'], /no ApprovalRequest "absent" in default/],
    ['admin', () => ['deny', 'absent'], /--reason/],
    ['admin', () => ['status', '-o', 'yaml'], /Allowed choices are json/],
    ['admin', () => ['status', '--context=absent'], /no context "absent"; give --context one of/],
    [
      'admin',
      async () => [
        'status',
        writeKubeconfig('none', `https://127.0.0.1:${await findFreePort()}`),
        '--context=unreachable',
      ],
      /cannot reach the cluster at https:\/\/127.0.0.1/,
    ],
  ])('error %# is reported on one line', async ([user, buildArgs, message]) => {
    const { code, stderr } = await runBursar(user, await buildArgs());
    expect([code, stderr.trim().split('\n')]).toEqual([1, [expect.stringMatching(message)]]);
  });
});
