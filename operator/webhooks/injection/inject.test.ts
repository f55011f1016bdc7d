import { expect, test } from 'vitest';
import { injectSidecar } from './inject.ts';
import { buildSidecarResources } from './sidecar-container.ts';

const sidecar = {
  image: 'bursar:1',
  operatorUrl: 'https://bursar.example',
  operatorCa: 'CA',
  resources: { limits: { memory: '256Mi' } },
};
const buildPod = (spec = {}, annotations = {}) => ({
  metadata: { annotations },
  spec: { containers: [{ name: 'app' }], ...spec },
});

function applyInjection(pod, newKey = 'key') {
  const { patch, warnings } = injectSidecar(pod, { sidecar, newKey, hasWallet: true });
  const result = structuredClone(pod);
  for (const { path, value } of patch) result[path.split('/')[1]][path.split('/')[2]] = value;
  return { ...result, warnings };
}
const listNames = (items) => items.map(({ name }) => name);
const getEnvValue = ({ env = [] }, name) => env.find((entry) => entry.name === name)?.value;

test("the sidecar precedes the app's init containers, which also get the client variables", () => {
  const { spec } = applyInjection(buildPod({ initContainers: [{ name: 'migrate' }] }));
  expect(listNames(spec.initContainers)).toEqual(['bursar', 'migrate']);
  expect(getEnvValue(spec.initContainers[1], 'OPENAI_API_KEY')).toBe('key');
});

test('reinvocation after a mesh has added its proxy only moves the sidecar after the proxy', () => {
  const env = [{ name: 'NO_PROXY', valueFrom: { configMapKeyRef: {} } }];
  const first = applyInjection(buildPod({ containers: [{ name: 'app', env }] }));
  const mesh = [{ name: 'istio-init' }, { name: 'istio-proxy', restartPolicy: 'Always' }];
  const spec = { ...first.spec, initContainers: [...first.spec.initContainers, ...mesh] };
  expect(applyInjection({ ...first, spec }, 'another key')).toEqual({
    ...first,
    spec: { ...first.spec, initContainers: [...mesh, ...first.spec.initContainers] },
  });
});

test('the sidecar precedes the init container of a mesh whose proxy is a regular container', () => {
  const containers = [{ name: 'app' }, { name: 'istio-proxy' }];
  const { spec } = applyInjection(buildPod({ initContainers: [{ name: 'istio-init' }], containers }));
  expect(listNames(spec.initContainers)).toEqual(['bursar', 'istio-init']);
  expect(spec.containers[1]).toEqual({ name: 'istio-proxy' });
});

test.for([
  [{ env: [{ name: 'no_proxy', value: '.corp,localhost' }] }, '.corp,localhost,127.0.0.1'],
  [{ env: [{ name: 'NO_PROXY', value: '*' }] }, '*'],
  [{ env: [{ name: 'NO_PROXY', valueFrom: {} }] }, '$(BURSAR_APP_NO_PROXY),127.0.0.1,localhost'],
  [{ envFrom: [{}] }, '$(NO_PROXY),$(no_proxy),127.0.0.1,localhost'],
])("keeps the app's NO_PROXY hosts: %j", ([fields, expected]) => {
  const [app] = applyInjection(buildPod({ containers: [{ name: 'app', ...fields }] })).spec.containers;
  expect([getEnvValue(app, 'NO_PROXY'), getEnvValue(app, 'no_proxy')]).toEqual([expected, expected]);
});

test('annotations set ports and resources, exempt a container and allow the host network', () => {
  const annotations = {
    'bursar.dev/port': '9000',
    'bursar.dev/memory-limit': '1Gi',
    'bursar.dev/cpu-request': '250m',
    'bursar.dev/exempt-containers': 'logs, agent',
    'bursar.dev/allow-host-network': 'true',
    'bursar.dev/memory-limt': '1Gi',
  };
  const { spec, warnings } = applyInjection(
    buildPod({ hostNetwork: true, containers: [{ name: 'app' }, { name: 'agent' }] }, annotations),
  );
  expect(spec.initContainers[0].args).toContain('--port=9000');
  expect(spec.initContainers[0].resources).toEqual({ requests: { cpu: '250m' }, limits: { memory: '1Gi' } });
  expect(spec.containers.map((container) => getEnvValue(container, 'OPENAI_BASE_URL'))).toEqual([
    'http://127.0.0.1:9000/v1',
    undefined,
  ]);
  expect(warnings).toEqual([expect.stringContaining('bursar.dev/memory-limt')]);
});

test('the sidecar runs as non-root in a pod that runs as root', () => {
  const { spec } = applyInjection(buildPod({ securityContext: { runAsUser: 0 } }));
  expect(spec.initContainers[0].securityContext.runAsUser).toBe(65_532);
});

test.for([
  [buildPod({ hostPID: true }), 'hostPID would let'],
  [buildPod({ hostNetwork: true }), 'bursar.dev/allow-host-network=true'],
  [buildPod({ containers: [{ name: 'app', ports: [{ containerPort: 8484 }] }] }), 'annotate bursar.dev/port'],
  [buildPod({ containers: [{ name: 'bursar' }] }), 'already named "bursar"'],
  [buildPod({}, { 'bursar.dev/port': 'http' }), 'bursar.dev/port must be a port from 1024'],
  [buildPod({}, { 'bursar.dev/port': '8485' }), 'annotate bursar.dev/admin-port'],
  [buildPod({}, { 'bursar.dev/memory-limit': '1 GB' }), 'must be a quantity such as'],
  [buildPod({}, { 'bursar.dev/models': ' ' }), 'bursar.dev/models must be names'],
])('rejects %j', ([pod, message]) => {
  expect(injectSidecar(pod, { sidecar, newKey: 'key', hasWallet: true }).status.message).toContain(message);
});

test.for([
  [{ 'memory-request': '0.5Gi' }, { requests: { memory: '0.5Gi' }, limits: { memory: '0.5Gi' } }],
  [{ 'memory-request': '260M' }, { requests: { memory: '260M' }, limits: { memory: '256Mi' } }],
  [{ 'cpu-limit': '10m' }, { requests: { cpu: '10m' }, limits: { cpu: '10m' } }],
  [{ 'cpu-limit': '1' }, { requests: { cpu: '25m' }, limits: { cpu: '1' } }],
])('adjusts a default so that no resource request exceeds its limit: %j', ([options, expected]) => {
  const defaults = { requests: { cpu: '25m' }, limits: { memory: '256Mi' } };
  expect(buildSidecarResources(defaults, options)).toMatchObject(expected);
});
