import { CHECKS, type Diagnosis, type Finding } from '../../core/api/diagnosis.ts';
import { checkDefinitions } from '../../operator/api/doctor/definitions.ts';
import type { ClusterOptions } from '../cluster/client.ts';
import { OperatorUnavailableError, QueryClient } from '../cluster/query-client.ts';
import { printJson, printLines } from '../output.ts';

export async function showDiagnosis(options: ClusterOptions): Promise<void> {
  const queryClient = new QueryClient(options);
  const diagnosis = await fetchDiagnosis(queryClient);
  if (options.output) printJson(diagnosis);
  else printLines(formatDiagnosis(diagnosis));
  if (diagnosis.findings.some(({ severity }) => severity === 'error')) process.exitCode = 1;
}

/** Reports an unavailable operator as a finding, instead of failing the command. */
async function fetchDiagnosis(queryClient: QueryClient): Promise<Diagnosis> {
  try {
    const diagnosis = await queryClient.query<Diagnosis>({ operation: 'getDiagnosis' });
    queryClient.warnIfPartial(diagnosis);
    return diagnosis;
  } catch (error) {
    if (!(error instanceof OperatorUnavailableError)) throw error;
    const findings: Finding[] = [
      ...(await checkDefinitions(queryClient.cluster.kube)).map((finding): Finding => ({ check: 'crds', ...finding })),
      { check: 'operator', severity: 'error', message: error.reason, fix: error.fix },
    ];
    return { checked: ['crds', 'operator'], findings, all_organizations: false };
  }
}

function formatDiagnosis({ checked, findings }: Diagnosis): string[] {
  return CHECKS.flatMap((check) => {
    const formatLine = (state: string, text: string): string =>
      `${state.padEnd(9)}${check.padEnd(11)}${text}`.trimEnd();
    const checkFindings = findings.filter((finding) => finding.check === check);
    if (checkFindings.length === 0) return formatLine(checked.includes(check) ? 'ok' : 'skipped', '');
    return checkFindings.flatMap(({ severity, organization, message, fix }) => [
      formatLine(severity, organization ? `${organization}: ${message}` : message),
      `${' '.repeat(20)}fix: ${fix}`,
    ]);
  });
}
