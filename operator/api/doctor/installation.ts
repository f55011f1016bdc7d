/** Checks of the components that all organizations share. Any team can read these findings, so they name no host. */

import type { V1ValidatingWebhookConfigurationList } from '@kubernetes/client-node';
import { Cluster } from 'ioredis';
import { type CheckFinding, REINSTALL_FIX } from '../../../core/api/diagnosis.ts';
import { API_VERSION } from '../../../crds/resources/fields.ts';
import type { KubeClient } from '../../../kube/client.ts';
import { buildResourcePath } from '../../../kube/objects.ts';
import type { LedgerAdmin } from '../../../ledger/admin/admin.ts';
import { checkEvictionPolicy } from '../../../ledger/redis/eviction.ts';
import type { Store } from '../../services/store.ts';
import type { Settings } from '../../settings.ts';

/** The webhooks that must fail closed, by configuration resource, each with the consequence if it does not. */
const REQUIRED_WEBHOOKS = {
  mutatingwebhookconfigurations: {
    'namespaces.inject.bursar.dev': 'pods in labelled namespaces can start without a sidecar',
    'pods.inject.bursar.dev': 'labelled pods can start without a sidecar',
    'votes.approvals.bursar.dev': 'votes can go unchecked',
  },
  validatingwebhookconfigurations: {
    'validate.bursar.dev': 'invalid resources can be stored',
    'gate.approvals.bursar.dev': 'limits can be loosened without approval',
    'labels.approvals.bursar.dev': 'a namespace can leave its ApprovalPolicy',
  },
};

const MAX_STALE_MS = 10_000;
const MEMORY_WARNING_RATIO = 0.9;

export function checkOperator(store: Store, { name, namespace }: Settings): CheckFinding[] {
  if (store.staleMs < MAX_STALE_MS) return [];
  const seconds = Math.round(store.staleMs / 1000);
  const message = `the operator has been unable to watch the API server for ${seconds} s, so it misses changes`;
  return [{ severity: 'error', message, fix: `read kubectl logs -n ${namespace} deployment/${name}` }];
}

export async function checkWebhooks(kube: KubeClient, settings: Settings): Promise<CheckFinding[]> {
  const findings: CheckFinding[] = [];
  for (const [plural, expected] of Object.entries(REQUIRED_WEBHOOKS)) {
    const path = `/apis/admissionregistration.k8s.io/v1/${plural}?fieldSelector=metadata.name=${settings.name}`;
    const { items } = await kube.get<V1ValidatingWebhookConfigurationList>(path);
    for (const [name, consequence] of Object.entries(expected)) {
      const webhook = items[0]?.webhooks?.find((candidate) => candidate.name === name);
      if (webhook?.failurePolicy === 'Fail') continue;
      const [severity, state] = webhook ? (['warning', 'fails open'] as const) : (['error', 'is missing'] as const);
      findings.push({ severity, message: `the webhook ${name} ${state}, so ${consequence}`, fix: REINSTALL_FIX });
    }
  }
  return [...findings, ...(await probeWebhook(kube, settings))];
}

/** Sends a dry run to test that the API server can reach the operator and trusts its certificate. */
async function probeWebhook(kube: KubeClient, { namespace }: Settings): Promise<CheckFinding[]> {
  const spec = { requests: { limit: 1, per: 'day' } };
  const probe = { apiVersion: API_VERSION, kind: 'RateLimit', metadata: { generateName: 'doctor-' }, spec };
  try {
    await kube.create(`${buildResourcePath('RateLimit', { namespace })}?dryRun=All`, probe);
    return [];
  } catch (error) {
    // Kubernetes returns a generic InternalError for any unreachable webhook, and names it only in the message.
    if (!/failed calling webhook "[-\w.]*bursar\.dev"/.test(String(error))) return [];
    const message =
      'the API server cannot call the webhooks, so pods that need a sidecar and limit changes are rejected';
    return [{ severity: 'error', message, fix: `let the control plane reach port 8443 of the pods in ${namespace}` }];
  }
}

export async function checkRedis({ redis }: LedgerAdmin, { name, namespace }: Settings): Promise<CheckFinding[]> {
  const nodes = redis instanceof Cluster ? redis.nodes('master') : [redis];
  const infoReplies = await Promise.all(nodes.map((node) => node.info())).catch(() => []);
  if (infoReplies.length === 0) {
    const message = 'the operator cannot reach Redis; sidecars that also cannot reach it reject requests with 503';
    const fix = `check Redis; kubectl logs -n ${namespace} deployment/${name} gives the error`;
    return [{ severity: 'error', message, fix }];
  }

  const findings: CheckFinding[] = [];
  if (await checkEvictionPolicy(redis)) {
    const message = 'Redis may evict keys, and an evicted counter resets its spend to 0';
    findings.push({ severity: 'error', message, fix: 'set its maxmemory-policy to noeviction' });
  }
  const parseField = (info: string, field: string): number =>
    Number(new RegExp(`^${field}:(\\d+)`, 'm').exec(info)?.[1]);
  const maxMemoryRatio = Math.max(
    ...infoReplies.map((info) => parseField(info, 'used_memory') / (parseField(info, 'maxmemory') || Infinity)),
  );
  if (maxMemoryRatio >= MEMORY_WARNING_RATIO) {
    findings.push({
      severity: maxMemoryRatio >= 1 ? 'error' : 'warning',
      message: `Redis uses ${Math.floor(maxMemoryRatio * 100)}% of its memory, and requests are rejected when it is full`,
      fix: "raise its maxmemory (the chart's redis.maxMemory)",
    });
  }
  return findings;
}
