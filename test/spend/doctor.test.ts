import { beforeAll, describe, expect, test } from 'vitest';
import { createPod } from '../harness/cluster-objects.ts';
import { waitUntil } from '../harness/poll.ts';
import {
  bindViewer,
  callApi,
  cluster,
  createOrganization,
  createResource,
  patchNamespaceLabels,
  redis,
  runBursar,
  useSpendCluster,
} from './fixture.ts';

useSpendCluster();

const listFindings = async (user, query = '') => (await callApi(user, `/v1/doctor${query}`)).body.findings;
const waitForFinding = (check, pattern) =>
  waitUntil(async () =>
    expect(await listFindings('admin')).toContainEqual(
      expect.objectContaining({ check, message: expect.stringMatching(pattern) }),
    ),
  );

describe('doctor', () => {
  beforeAll(async () => {
    await createOrganization('shop');
    await bindViewer('member', 'shop');
  });

  test('reports no findings for a healthy cluster', async () => {
    const { status, stdout } = await runBursar('admin', 'doctor');
    expect({ status, stdout }).toEqual({ status: 0, stdout: expect.stringMatching(/^(ok +\w+\n){8}$/) });
  });

  test("reports each of an organization's errors with its fix, and hides them from non-members", async () => {
    await cluster.createNamespace('unhealthy');
    const template = { metadata: { labels: { app: 'web' } }, spec: { containers: [{ name: 'app', image: 'app' }] } };
    await cluster.api.create('/apis/apps/v1/namespaces/unhealthy/deployments', {
      metadata: { name: 'web' },
      spec: { replicas: 2, selector: { matchLabels: { app: 'web' } }, template },
    });
    await createPod(cluster, 'unhealthy', 'opted-out', { metadata: { labels: { 'bursar.dev/inject': 'disabled' } } });
    await waitUntil(async () =>
      expect((await cluster.api.get('/api/v1/namespaces/unhealthy/pods')).items).toHaveLength(3),
    );
    await patchNamespaceLabels('unhealthy', { 'bursar.dev/inject': 'enabled' });
    await createResource('ApiKey', 'unhealthy/batch', { sha256: 'a'.repeat(64) });
    await waitForFinding('wallets', /no Wallet/);

    await createResource('Wallet', 'unhealthy/wallet', { credits: [{ id: 'none', amount: 0 }] });
    await createResource('Budget', 'unhealthy/stop', { amount: 0, period: 'total' });
    const namespaceSelector = { matchLabels: { 'kubernetes.io/metadata.name': 'unhealthy' } };
    await createResource('Model', 'unpriced', {
      namespaceSelector,
      endpoints: [{ provider: 'main', model: 'unlisted-model' }],
    });
    await createResource('Model', 'dangling', { namespaceSelector, endpoints: [{ provider: 'absent', model: 'any' }] });
    await waitForFinding('wallets', /Budget "stop" is exhausted/);
    await waitForFinding('resources', /Model "dangling"/);

    const { status, stdout } = await runBursar('admin', 'doctor -n unhealthy');
    expect(status).toBe(1);
    expect(stdout).toMatch(/^error +wallets +unhealthy: the Wallet is empty.*\n +fix: add a credit with kubectl edit/m);
    expect(stdout).toMatch(/^warning +prices +Model "unpriced" has no price for unlisted-model.*\n +fix: give/m);
    expect(stdout.match(/^error +pods.*\n.*/gm)).toEqual([
      expect.stringMatching(
        /Deployment\/web runs 2 pods without.*\n +fix: kubectl rollout restart -n unhealthy deployment\/web$/,
      ),
    ]);
    expect(await listFindings('member')).toEqual([]);
  });

  test('finds a webhook that fails open, and a Redis that evicts or is unavailable', async () => {
    const webhooks = [{ name: 'pods.inject.bursar.dev', failurePolicy: 'Ignore' }];
    const path = '/apis/admissionregistration.k8s.io/v1/mutatingwebhookconfigurations/bursar';
    await cluster.api.request('PATCH', path, { webhooks }, 'application/strategic-merge-patch+json');
    await waitForFinding('webhooks', /pods.inject.bursar.dev fails open/);
    await redis.config('SET', 'maxmemory-policy', 'allkeys-lru');
    await waitForFinding('redis', /may evict/);
    await cluster.redis.stop();
    await waitForFinding('redis', /cannot reach Redis/);
    expect((await callApi('admin', '/v1/usage')).body.error).toMatchObject({
      code: 'ledger_unavailable',
      retriable: true,
    });
  });

  test('reports an unavailable operator and a missing CRD, without revealing the secret webhook path', async () => {
    await Promise.all([...cluster.operators.running].map((operator) => operator.stop('SIGKILL')));
    await cluster.api.request(
      'DELETE',
      '/apis/apiextensions.k8s.io/v1/customresourcedefinitions/ratelimits.bursar.dev',
    );
    await waitUntil(async () =>
      expect(JSON.stringify(await cluster.api.get('/apis/bursar.dev/v1alpha1'))).not.toContain('RateLimit'),
    );
    const { status, stdout } = await runBursar('member', 'doctor');
    expect(status).toBe(1);
    expect(stdout).toMatch(/^error +crds +the cluster has no CRD for RateLimit\n +fix: /m);
    expect(stdout).toMatch(/^error +operator +the API server gets no response.*\n +fix: .*kubectl get pods/m);
    expect(stdout).toMatch(/^skipped +redis$/m);

    const query =
      'apiVersion: api.bursar.dev/v1alpha1\nkind: Query\nmetadata: {name: q}\nspec: {operation: getDiagnosis}';
    const { stderr } = await cluster.tryKubectl(['create', '--dry-run=server', '-f', '-'], {
      as: 'member',
      input: query,
    });
    expect(stderr).toContain('failed calling webhook');
    expect(stderr).not.toContain('/webhooks/queries/');
  });
});
