import pMap from 'p-map';
import {
  CHECKS,
  type CheckFinding,
  type Diagnosis,
  diagnosisSchema,
  type Finding,
} from '../../../core/api/diagnosis.ts';
import type { Dependencies } from '../../dependencies.ts';
import { CONCURRENCY, type Organization } from '../../services/organizations/organizations.ts';
import { validateCached } from '../../services/organizations/resources.ts';
import {
  listAuthorizedOrganizations,
  type OrganizationQueryContext,
  organizationQuerySchema,
  type ReportDependencies,
} from '../authorization.ts';
import { defineReadRoute, type Permission, type Route } from '../route.ts';
import { checkDefinitions } from './definitions.ts';
import { checkOperator, checkRedis, checkWebhooks } from './installation.ts';
import { checkFunds, checkPrices, checkReferences, checkValidity } from './organizations.ts';
import { describeUninjectedPods, listInjectionNamespaces, listUninjectedPods } from './pods.ts';

export type DoctorDependencies = ReportDependencies & Dependencies<'settings'>;

const LIST_FINDINGS: Permission = { verb: 'list', resource: 'findings' };

export const DOCTOR_ROUTE: Route<DoctorDependencies> = defineReadRoute({
  id: 'getDiagnosis',
  path: '/v1/doctor',
  summary: 'Errors and warnings with their fixes, for the installation and wherever the caller may list findings',
  query: organizationQuerySchema,
  response: diagnosisSchema,
  handle: runChecks,
});

async function runChecks(context: OrganizationQueryContext, dependencies: DoctorDependencies): Promise<Diagnosis> {
  const { kube, store, ledger, log, settings, organizations } = dependencies;
  const injectionNamespaces = listInjectionNamespaces(store);
  const uninjectedPods = await listUninjectedPods(kube);
  const podNamespaces = uninjectedPods.map(({ namespace }) => namespace as string);
  const { names, isClusterWide } = await listAuthorizedOrganizations(context, dependencies, LIST_FINDINGS, () => [
    ...new Set([...organizations.listNames(), ...injectionNamespaces, ...podNamespaces]),
  ]);
  const authorizedOrgs = names.sort().flatMap((name) => organizations.get(name) ?? []);
  const flatMapOrganizations = async <T>(task: (organization: Organization) => Promise<T[]> | T[]): Promise<T[]> =>
    (await pMap(authorizedOrgs, task, CONCURRENCY)).flat() as T[];
  const sharedResources = isClusterWide
    ? [...organizations.listSharedResources(), ...store.list('ClusterBudget').map(validateCached)]
    : [];

  const checks: Record<Finding['check'], () => Promise<CheckFinding[]>> = {
    crds: () => checkDefinitions(kube),
    operator: async () => checkOperator(store, settings),
    webhooks: () => checkWebhooks(kube, settings),
    redis: () => checkRedis(ledger, settings),
    resources: async () => [
      ...checkValidity([...sharedResources, ...authorizedOrgs.flatMap((organization) => organization.resources)]),
      ...authorizedOrgs.flatMap(checkReferences),
    ],
    wallets: () => flatMapOrganizations((organization) => checkFunds(ledger, store, organization)),
    prices: () => flatMapOrganizations(checkPrices),
    async pods() {
      const inheritingPods = await flatMapOrganizations(({ name }) =>
        injectionNamespaces.includes(name) ? listUninjectedPods(kube, name) : [],
      );
      const labelledPods = uninjectedPods.filter(({ namespace = '' }) => names.includes(namespace));
      return describeUninjectedPods([...labelledPods, ...inheritingPods]);
    },
  };

  // A check that throws must not hide the findings of the others.
  const results = await Promise.allSettled(CHECKS.map((check) => checks[check]()));
  const findings = CHECKS.flatMap((check, index): Finding[] => {
    const result = results[index];
    if (result?.status === 'fulfilled') return result.value.map((finding) => ({ check, ...finding }));
    log.warn({ check, error: String(result?.reason) }, 'a doctor check failed');
    const fix = "fix the other findings, or read the operator's log";
    return [{ check, severity: 'warning', message: 'this check could not be finished', fix }];
  });
  // A finding about a shared resource is reported once per organization.
  const distinctFindings = [...new Map(findings.map((finding) => [JSON.stringify(finding), finding])).values()];
  return {
    checked: CHECKS.filter((_, index) => results[index]?.status === 'fulfilled'),
    findings: distinctFindings.sort((a, b) => a.severity.localeCompare(b.severity)),
    all_organizations: isClusterWide,
  };
}
