import { hash } from 'node:crypto';
import { beforeAll, describe, expect, test } from 'vitest';
import { buildPod, buildResource, getContainerEnv } from '../harness/cluster-objects.ts';
import { waitUntil } from '../harness/poll.ts';
import { cluster, useOperatorCluster } from './fixture.ts';

useOperatorCluster();

async function createPodDryRun(namespace, overrides) {
  const args = ['create', '-n', namespace, '--dry-run=server', '-o', 'json', '-f', '-'];
  const { stdout, stderr } = await cluster.tryKubectl(args, {
    input: JSON.stringify(buildPod('sample', overrides)),
  });
  return { pod: stdout && JSON.parse(stdout), stderr };
}
const withInjectLabel = (value) => ({ metadata: { labels: { 'bursar.dev/inject': value } } });

describe.concurrent('injection', () => {
  beforeAll(async () => {
    const labels = { 'bursar.dev/inject': 'enabled' };
    await cluster.createNamespace('injected', labels);
    await cluster.createNamespace('restricted', { ...labels, 'pod-security.kubernetes.io/enforce': 'restricted' });
    await cluster.createNamespace('unlabelled');
    await cluster.apply(buildResource('Wallet', 'injected/wallet', { unlimited: true }));
    await cluster.kubectl(['label', 'namespace', 'kube-system', 'bursar.dev/inject=enabled']);
    await waitUntil(async () => expect((await createPodDryRun('injected')).stderr).toBe(''));
  });

  test('gives the app a unique key, mounts the token only in the sidecar, and injects no other credential', async () => {
    const [{ pod }, second] = await Promise.all([createPodDryRun('injected'), createPodDryRun('injected')]);
    const [app] = pod.spec.containers;
    const [sidecar] = pod.spec.initContainers;
    const key = getContainerEnv(app).OPENAI_API_KEY;
    expect(getContainerEnv(app)).toMatchObject({
      OPENAI_BASE_URL: 'http://127.0.0.1:8484/v1',
      ANTHROPIC_BASE_URL: 'http://127.0.0.1:8484',
      ANTHROPIC_API_KEY: key,
      NO_PROXY: '127.0.0.1,localhost',
    });
    expect(key).not.toBe(getContainerEnv(second.pod.spec.containers[0]).OPENAI_API_KEY);
    expect(pod.metadata.annotations['bursar.dev/key-sha256']).toBe(hash('sha256', key));
    expect(sidecar).toMatchObject({ name: 'bursar', restartPolicy: 'Always', startupProbe: expect.anything() });
    expect(sidecar.readinessProbe).toBeUndefined();
    expect(sidecar.volumeMounts.map(({ name }) => name)).toContain('bursar-token');
    expect(app.volumeMounts.map(({ name }) => name)).not.toContain('bursar-token');
    expect(JSON.stringify(pod)).not.toMatch(/provider-key|redis:/);
  });

  test('meets the restricted Pod Security Standard, and warns where there is no Wallet', async () => {
    const securityContext = {
      runAsNonRoot: true,
      allowPrivilegeEscalation: false,
      capabilities: { drop: ['ALL'] },
      seccompProfile: { type: 'RuntimeDefault' },
    };
    const { pod, stderr } = await createPodDryRun('restricted', {
      spec: { containers: [{ name: 'app', image: 'app', securityContext }] },
    });
    expect(stderr).toMatch(/^Warning: this namespace has no Wallet[^\n]*\n$/);
    expect(pod.spec.initContainers).toHaveLength(1);
  });

  test.for([
    ['injected', 'disabled', false],
    ['injected', 'enabled', true],
    ['unlabelled', undefined, false],
    ['unlabelled', 'enabled', true],
    ['kube-system', 'enabled', false],
  ])('in %s, with the pod label %s, injection is %s', async ([namespace, label, expected]) => {
    const { pod } = await waitUntil(async () => {
      const admitted = await createPodDryRun(namespace, withInjectLabel(label));
      expect(admitted.pod, admitted.stderr).toBeTruthy();
      return admitted;
    });
    expect(pod.spec.initContainers?.length ?? 0).toBe(Number(expected));
  });

  test('warns of a variable that it replaced', async () => {
    const env = [{ name: 'OPENAI_API_KEY', valueFrom: { secretKeyRef: { name: 'own', key: 'key' } } }];
    const { pod, stderr } = await createPodDryRun('injected', {
      spec: { containers: [{ name: 'app', image: 'app', env }] },
    });
    expect(stderr).toContain('Bursar replaced OPENAI_API_KEY in container "app"');
    expect(JSON.stringify(pod.spec)).not.toContain('secretKeyRef');
  });

  test.for([
    ['injected', { spec: { shareProcessNamespace: true } }, /shareProcessNamespace would let/],
    ['unlabelled', withInjectLabel('true'), /is "true", and must be enabled or disabled/],
  ])('in %s rejects %j', async ([namespace, overrides, message]) => {
    expect(await createPodDryRun(namespace, overrides)).toEqual({ pod: '', stderr: expect.stringMatching(message) });
  });
});
