import { execFile } from 'node:child_process';
import { promisify } from 'node:util';
import { describe, expect, onTestFinished, test } from 'vitest';
import { parseAllDocuments } from 'yaml';
import { CHART_DIRECTORY } from '../harness/cluster.ts';
import { buildResource } from '../harness/cluster-objects.ts';
import { waitUntil } from '../harness/poll.ts';
import { findProgram } from '../harness/programs.ts';
import { startLocalRedis } from '../harness/redis.ts';
import { cluster, useOperatorCluster } from './fixture.ts';

useOperatorCluster();

const renderChart = (...flags) =>
  cluster.helm(['template', 'bursar', CHART_DIRECTORY, '-n', 'bursar-system', '--kube-version=1.34.0', ...flags]);
const parseObjects = ({ stdout }) => parseAllDocuments(stdout).flatMap((document) => document.toJS() ?? []);

describe('the chart', () => {
  test('renders deterministically, and its workloads meet the restricted Pod Security Standard', async () => {
    const [first, second] = await Promise.all([renderChart(), renderChart()]);
    expect(first.stdout).toBe(second.stdout);
    await cluster.kubectl(['label', 'namespace', 'bursar-system', 'pod-security.kubernetes.io/warn=restricted']);
    const workloads = parseObjects(first)
      .filter(({ kind }) => kind === 'StatefulSet' || kind === 'Deployment')
      .map((workload) => JSON.stringify({ ...workload, metadata: { ...workload.metadata, name: 'sample' } }));
    expect(workloads).toHaveLength(2);
    const result = await cluster.tryKubectl(['create', '--dry-run=server', '-f', '-'], {
      input: workloads.join('\n'),
    });
    expect(result).toMatchObject({ code: 0, stderr: '' });
  });

  test('its Redis persists data, evicts nothing, and requires the password that the operator generates', async () => {
    const redis = parseObjects(await renderChart()).find(({ kind }) => kind === 'StatefulSet');
    const [{ args, env, readinessProbe }] = redis.spec.template.spec.containers;
    const reference = env[0].valueFrom.secretKeyRef;
    const flags = [`--redis-password-secret=${reference.name}`];
    const passwordGenerator = await cluster.operators.start(flags);
    await passwordGenerator.stop();
    const { data } = await cluster.api.get(`/api/v1/namespaces/bursar-system/secrets/${reference.name}`);
    const password = atob(data[reference.key]);

    const substitutions = { '$(REDISCLI_AUTH)': password, '/data': cluster.directory };
    const server = await startLocalRedis({ args: args.map((arg) => substitutions[arg] ?? arg) });
    onTestFinished(server.stop);
    const program = await findProgram('redis-cli');
    const runRedisCli = (command, env) =>
      promisify(execFile)(program, ['-p', String(server.port), ...command], { env });
    const [, ...probe] = readinessProbe.exec.command;
    await expect(runRedisCli(probe, {})).rejects.toThrow('NOAUTH');
    expect((await runRedisCli(probe, { REDISCLI_AUTH: password })).stdout).toBe('PONG\n');
    const { stdout } = await runRedisCli(['info'], { REDISCLI_AUTH: password });
    expect(stdout).toContain('maxmemory_policy:noeviction');
    expect(stdout).toContain('aof_enabled:1');

    const operator = await cluster.operators.start([...flags, `--redis-url=${server.url}`]);
    onTestFinished(() => operator.stop());
    expect(await operator.getMetrics()).toContain('\nbursar_operator_ledger_up 1');
    expect(operator.readLog()).not.toContain(password);
  });

  test('the operator accepts a Redis URL that lists several hosts with their ports', async () => {
    const address = `127.0.0.1:${cluster.redis.port}`;
    const operator = await cluster.operators.start([`--redis-url=redis+sentinel://${address},${address}/main`]);
    expect(await operator.stop()).toBe(0);
  });

  test.for(['redis://:hidden@cache', 'redis+sentinel://a:1,b:1/main?sentinelPassword=hidden'])(
    'a password is kept out of the Deployment: %s',
    async (url) => {
      const { code, stderr } = await renderChart('--set-json', `redis.external.url="${url}"`);
      expect({ code, stderr }).toEqual({ code: 1, stderr: expect.stringContaining('use redis.external.urlSecret') });
      expect(stderr).not.toContain('hidden');
    },
  );

  test('a misspelt value is rejected with its name', async () => {
    expect(await renderChart('--set', 'operator.replica=3')).toMatchObject({
      code: 1,
      stderr: expect.stringContaining('replica'),
    });
  });

  test('the operator can read Secrets in its own namespace only', async () => {
    const canList = async (namespace) => {
      const asFlag = '--as=system:serviceaccount:bursar-system:bursar';
      return (await cluster.tryKubectl(['auth', 'can-i', 'list', 'secrets', '-n', namespace, asFlag])).stdout.trim();
    };
    expect([await canList('bursar-system'), await canList('default')]).toEqual(['yes', 'no']);
  });

  test('editors write Budgets and only read Wallets; viewers only read', async () => {
    await cluster.createNamespace('team');
    await cluster.apply(buildResource('Wallet', 'team/wallet', { credits: [] }));
    for (const [role, user] of Object.entries({ edit: 'editor', view: 'viewer' })) {
      await cluster.kubectl(['create', 'rolebinding', user, '-n', 'team', `--clusterrole=${role}`, `--user=${user}`]);
    }
    const buildBudget = (amount) => buildResource('Budget', 'team/monthly', { amount, period: 'month' });
    await waitUntil(() => cluster.apply(buildBudget(1), { as: 'editor' }));
    for (const user of ['editor', 'viewer']) {
      expect(await cluster.kubectl(['get', 'wallets', '-n', 'team', '-o', 'name'], { as: user })).toContain('wallet');
    }
    const unlimitedWallet = buildResource('Wallet', 'team/wallet', { unlimited: true });
    await expect(cluster.apply(unlimitedWallet, { as: 'editor' })).rejects.toThrow('Forbidden');
    await expect(cluster.apply(buildBudget(2), { as: 'viewer' })).rejects.toThrow('Forbidden');
  });
});
