/** The webhook that adds the sidecar. Idempotent, because the API server reinvokes it after other webhooks. */

import { hash, randomBytes } from 'node:crypto';
import type { V1Container } from '@kubernetes/client-node';
import type { Dependencies } from '../../dependencies.ts';
import {
  INJECT_LABEL,
  INJECTED_LABEL,
  KEY_HASH_ANNOTATION,
  type PodOptions,
  parseAnnotations,
  SIDECAR_NAME,
} from '../../services/pods/annotations.ts';
import { type AdmissionResponse, createRejection, type PatchOperation, serveWebhook } from '../../services/webhook.ts';
import { buildAppEnv, KEY_VARIABLE } from './app-env.ts';
import { buildSidecarContainer, type Pod, type SidecarSettings, TOKEN_VOLUME } from './sidecar-container.ts';

const MESH_CONTAINER = /^(istio|linkerd|kuma|consul)-(proxy|sidecar|dataplane|init|validation|network-validator)$/;

interface InjectionContext {
  sidecar: SidecarSettings;
  /** A random API key, used unless an earlier invocation injected one. */
  newKey: string;
  hasWallet: boolean;
}

/** The selectors in the chart's webhook configuration determine which pods are sent to this webhook. */
export function serveInjection(
  dependencies: Dependencies<'app' | 'authority' | 'log' | 'metrics' | 'settings' | 'store'>,
): void {
  const { authority, settings, store } = dependencies;
  const operatorUrl = `https://${settings.name}.${settings.namespace}.svc:${settings.servicePort}`;
  const sidecar = { ...settings.sidecar, operatorUrl, operatorCa: authority.cert };
  serveWebhook<Pod>(dependencies, 'inject', ({ object, namespace }) =>
    injectSidecar(object as Pod, {
      sidecar,
      newKey: `bursar_pod_${randomBytes(24).toString('hex')}`,
      hasWallet: store.list('Wallet', namespace).length > 0,
    }),
  );
}

export function injectSidecar(pod: Pod, { sidecar, newKey, hasWallet }: InjectionContext): AdmissionResponse {
  const { options, errors: annotationErrors, unknownNames } = parseAnnotations(pod.metadata.annotations);
  const errors = options ? validatePod(pod, options) : annotationErrors;
  if (!options || errors.length > 0) {
    const hint = `To run without one, label the pod ${INJECT_LABEL}=disabled`;
    return createRejection(`cannot add Bursar's sidecar: ${errors.join('; ')}. ${hint}`);
  }

  const warnings = unknownNames.map((name) => `Bursar does not know the annotation ${name}; check its spelling`);
  if (!hasWallet) warnings.push('this namespace has no Wallet, so Bursar will reject every LLM request with 402');
  const { containers, initContainers = [], volumes = [], imagePullSecrets = [] } = pod.spec;
  const key = findInjectedKey(pod) ?? newKey;
  const injectEnv = (container: V1Container): V1Container => {
    if (MESH_CONTAINER.test(container.name) || options['exempt-containers']?.includes(container.name)) return container;
    const { env, replaced } = buildAppEnv(container, options.port, key);
    if (replaced.length > 0) warnings.push(`Bursar replaced ${replaced.join(', ')} in container "${container.name}"`);
    return { ...container, env };
  };

  // Init containers start in order. The sidecar must follow a service mesh's proxy and precede the app's containers.
  const otherInitContainers = initContainers.filter(({ name }) => name !== SIDECAR_NAME);
  const sidecarIndex =
    otherInitContainers.findLastIndex(({ name, restartPolicy }) => restartPolicy && MESH_CONTAINER.test(name)) + 1;
  const sidecarContainer =
    initContainers.find(({ name }) => name === SIDECAR_NAME) ?? buildSidecarContainer(pod, options, sidecar);

  const valuesByPath = {
    '/metadata/labels': { ...pod.metadata.labels, [INJECTED_LABEL]: 'true' },
    '/metadata/annotations': { ...pod.metadata.annotations, [KEY_HASH_ANNOTATION]: hash('sha256', key) },
    '/spec/initContainers': [
      ...otherInitContainers.slice(0, sidecarIndex),
      sidecarContainer,
      ...otherInitContainers.slice(sidecarIndex).map(injectEnv),
    ],
    '/spec/containers': containers.map(injectEnv),
    '/spec/volumes': appendMissing(volumes, [TOKEN_VOLUME]),
    '/spec/imagePullSecrets': appendMissing(imagePullSecrets, sidecar.imagePullSecrets ?? []),
  };
  const patch = Object.entries(valuesByPath).map(([path, value]): PatchOperation => ({ op: 'add', path, value }));
  return { allowed: true, patch, warnings };
}

/** Returns a message for each reason that the pod cannot have a sidecar. */
function validatePod({ metadata, spec }: Pod, options: PodOptions): string[] {
  const containers = [...(spec.initContainers ?? []), ...spec.containers];
  const apps = options['key-sha256'] ? containers.filter(({ name }) => name !== SIDECAR_NAME) : containers;
  const isPortInUse = (port: number): boolean =>
    apps.some(({ ports }) => ports?.some(({ containerPort }) => containerPort === port));
  const label = metadata.labels?.[INJECT_LABEL] ?? 'enabled';
  const checks: [hasFailed: unknown, message: string][] = [
    [label !== 'enabled', `the label ${INJECT_LABEL} is "${label}", and must be enabled or disabled`],
    [spec.shareProcessNamespace, "shareProcessNamespace would let the app read the sidecar's credentials; remove it"],
    [spec.hostPID, "hostPID would let the app read the sidecar's credentials; remove it"],
    [
      spec.hostNetwork && !options['allow-host-network'],
      'with hostNetwork the sidecar listens on the node; to allow that, annotate bursar.dev/allow-host-network=true',
    ],
    [spec.os?.name === 'windows', 'the sidecar runs on Linux only'],
    [apps.some(({ name }) => name === SIDECAR_NAME), `a container is already named "${SIDECAR_NAME}"; rename it`],
    [isPortInUse(options.port), `the app uses port ${options.port}; annotate bursar.dev/port with another`],
    [
      isPortInUse(options['admin-port']) || options['admin-port'] === options.port,
      `port ${options['admin-port']} is in use; annotate bursar.dev/admin-port with another`,
    ],
  ];
  return checks.filter(([hasFailed]) => hasFailed).map(([, message]) => message);
}

function findInjectedKey({ metadata, spec }: Pod): string | undefined {
  const keyHash = metadata.annotations?.[KEY_HASH_ANNOTATION];
  return [...spec.containers, ...(spec.initContainers ?? [])]
    .flatMap(({ env = [] }) => env)
    .find(({ name, value = '' }) => name === KEY_VARIABLE && hash('sha256', value) === keyHash)?.value;
}

function appendMissing<T extends { name?: string }>(items: T[], additions: T[]): T[] {
  return [...items, ...additions.filter(({ name }) => !items.some((item) => item.name === name))];
}
