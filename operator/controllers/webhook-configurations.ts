/** Patches the webhook configuration fields that the chart cannot render: CA bundle, secret paths, label conditions. */

import type { KubeObject } from '../../kube/objects.ts';
import type { Dependencies } from '../dependencies.ts';
import { getCachedClusterBudgets, getCachedPolicyContext } from '../services/approvals/policy-context.ts';
import { buildGuardedLabelsExpression } from '../services/approvals/relabelling.ts';
import { buildWebhookPath, SECRET_PATH_WEBHOOKS } from '../services/webhook.ts';

interface Webhook {
  name: string;
  clientConfig?: { caBundle?: string; service?: { path?: string } };
  matchConditions?: { name: string; expression: string }[];
}

/** Short, since a check reads only the cache, and a misconfigured webhook rejects every request until it is patched. */
const CHECK_INTERVAL_MS = 200;
const LABELS_CONDITION_NAME = 'which-labels';

export function reconcileWebhookConfigurations(
  dependencies: Dependencies<'authority' | 'kube' | 'scheduler' | 'settings' | 'store'>,
): void {
  const { authority, kube, scheduler, settings, store } = dependencies;
  const caBundle = Buffer.from(authority.cert).toString('base64');

  const buildClientConfigPatch = ({ name, clientConfig }: Webhook): Webhook[] => {
    // Any replica may set an empty caBundle, since after a reinstall a terminated replica still holds the Lease.
    if (clientConfig?.caBundle && !scheduler.isLeader) return [];
    const group = SECRET_PATH_WEBHOOKS.find((candidate) => name.endsWith(`.${candidate}.bursar.dev`));
    const service = group ? { path: buildWebhookPath(authority, group) } : undefined;
    const isUpToDate = clientConfig?.caBundle === caBundle && (!service || clientConfig.service?.path === service.path);
    return isUpToDate ? [] : [{ name, clientConfig: { caBundle, service } }];
  };

  const buildMatchConditionPatch = ({ name, matchConditions = [] }: Webhook): Webhook[] => {
    if (!/^(other-)?labels\./.test(name) || !scheduler.isLeader) return [];
    const { policies } = getCachedPolicyContext(store);
    const labelsExpression = buildGuardedLabelsExpression(policies, getCachedClusterBudgets(store));
    const expression = name.startsWith('other-') ? `!(${labelsExpression})` : labelsExpression;
    const condition = { name: LABELS_CONDITION_NAME, expression };
    const isUpToDate = matchConditions.some((old) => old.name === condition.name && old.expression === expression);
    return isUpToDate ? [] : [{ name, matchConditions: [condition] }];
  };

  for (const plural of ['mutatingwebhookconfigurations', 'validatingwebhookconfigurations']) {
    const path = `/apis/admissionregistration.k8s.io/v1/${plural}`;
    const configurations = store.watch<KubeObject & { webhooks?: Webhook[] }>(path, {
      fieldSelector: `metadata.name=${settings.name}`,
    });
    scheduler.runOnAllReplicas(plural, CHECK_INTERVAL_MS, async () => {
      for (const buildPatch of [buildClientConfigPatch, buildMatchConditionPatch]) {
        const webhooks = configurations.get(settings.name)?.webhooks?.flatMap(buildPatch) ?? [];
        if (webhooks.length === 0) continue;
        await kube.request('PATCH', `${path}/${settings.name}`, { webhooks }, 'application/strategic-merge-patch+json');
      }
    });
  }
}
