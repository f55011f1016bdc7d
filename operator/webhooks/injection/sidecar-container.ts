import type { V1Container, V1Pod } from '@kubernetes/client-node';
import { FEED_AUDIENCE } from '../../../config/feed-protocol.ts';
import { type PodOptions, SIDECAR_NAME } from '../../services/pods/annotations.ts';
import type { SidecarTemplate } from '../../settings.ts';

type Resources = NonNullable<SidecarTemplate['resources']>;
export type Pod = Required<Pick<V1Pod, 'metadata' | 'spec'>>;

export interface SidecarSettings extends SidecarTemplate {
  operatorUrl: string;
  /** The operator's CA certificate, PEM-encoded. */
  operatorCa: string;
}

const TOKEN_DIRECTORY = '/var/run/secrets/bursar.dev';
const IMAGE_UID = 65_532;

export const TOKEN_VOLUME = {
  name: 'bursar-token',
  projected: {
    sources: [{ serviceAccountToken: { audience: FEED_AUDIENCE, expirationSeconds: 3600, path: 'token' } }],
  },
};

/** Builds a native sidecar that meets the `restricted` Pod Security Standard and has no credential in its spec. */
export function buildSidecarContainer({ spec }: Pod, options: PodOptions, settings: SidecarSettings): V1Container {
  return {
    name: SIDECAR_NAME,
    image: settings.image,
    imagePullPolicy: settings.imagePullPolicy,
    restartPolicy: 'Always',
    args: [
      'sidecar',
      `--operator=${settings.operatorUrl}`,
      `--token-file=${TOKEN_DIRECTORY}/token`,
      `--port=${options.port}`,
      `--admin-port=${options['admin-port']}`,
      `--grace-seconds=${spec.terminationGracePeriodSeconds ?? 30}`,
    ],
    env: [{ name: 'BURSAR_OPERATOR_CA', value: settings.operatorCa }, ...(settings.env ?? [])],
    ports: [{ name: 'bursar-admin', containerPort: options['admin-port'] }],
    // The sidecar listens once it has its config. A readiness probe would make the app unready in a Redis outage.
    startupProbe: {
      httpGet: { path: '/healthz', port: options['admin-port'] },
      periodSeconds: 1,
      timeoutSeconds: 3,
      failureThreshold: 120,
    },
    resources: buildSidecarResources(settings.resources, options),
    securityContext: {
      runAsNonRoot: true,
      // Set only to override root, because OpenShift assigns each namespace its own UID range.
      runAsUser: spec.securityContext?.runAsUser === 0 ? IMAGE_UID : undefined,
      allowPrivilegeEscalation: false,
      readOnlyRootFilesystem: true,
      capabilities: { drop: ['ALL'] },
      seccompProfile: { type: 'RuntimeDefault' },
    },
    terminationMessagePolicy: 'FallbackToLogsOnError',
    volumeMounts: [{ name: TOKEN_VOLUME.name, mountPath: TOKEN_DIRECTORY, readOnly: true }],
  };
}

/** Computes the sidecar's CPU and memory from the chart's defaults and the pod's annotations. */
export function buildSidecarResources(defaults: Resources | undefined, options: PodOptions): Resources {
  const [requests, limits] = [{ ...defaults?.requests }, { ...defaults?.limits }];
  for (const name of ['cpu', 'memory'] as const) {
    const [request, limit] = [options[`${name}-request`], options[`${name}-limit`]];
    if (request) requests[name] = request;
    if (limit) limits[name] = limit;
    // Kubernetes rejects a request above its limit, so adjust the default to match the annotation.
    if (parseQuantity(requests[name]) > parseQuantity(limits[name])) {
      if (request && !limit) limits[name] = request;
      if (limit && !request) requests[name] = limit;
    }
  }
  return { requests, limits };
}

/** Returns NaN if `quantity` is absent. */
function parseQuantity(quantity = ''): number {
  const [, digits, prefix, binarySuffix] = /^([\d.]+)([mkKMGT]?)(i?)$/.exec(quantity) ?? [];
  const power = prefix === 'm' ? -1 : ['', 'K', 'M', 'G', 'T'].indexOf(prefix?.toUpperCase() ?? '');
  return Number(digits) * (binarySuffix ? 1024 : 1000) ** power;
}
