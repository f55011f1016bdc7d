import { type CheckFinding, REINSTALL_FIX } from '../../../core/api/diagnosis.ts';
import { KIND_NAMES } from '../../../crds/kinds.ts';
import { API_VERSION } from '../../../crds/resources/fields.ts';
import type { KubeClient } from '../../../kube/client.ts';

/** Uses API discovery, which every user may read, so the CLI can run this check while the operator is down. */
export async function checkDefinitions(kube: KubeClient): Promise<CheckFinding[]> {
  const discovery = await kube.find<{ resources: { kind: string }[] }>(`/apis/${API_VERSION}`);
  const missing = KIND_NAMES.filter((name) => !discovery?.resources.some(({ kind }) => kind === name));
  if (missing.length === 0) return [];
  return [{ severity: 'error', message: `the cluster has no CRD for ${missing.join(', ')}`, fix: REINSTALL_FIX }];
}
