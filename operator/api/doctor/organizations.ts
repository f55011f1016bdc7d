/** Checks of an organization's resources, funds and prices. */

import { sumCredits } from '../../../config/compile.ts';
import type { CheckFinding } from '../../../core/api/diagnosis.ts';
import { formatUsd } from '../../../core/money.ts';
import type { Wallet } from '../../../crds/resources/wallet.ts';
import type { LedgerAdmin } from '../../../ledger/admin/admin.ts';
import { findPricing } from '../../../pricing/pricing.ts';
import type { Organization } from '../../services/organizations/organizations.ts';
import type { AnyValidatedResource, ValidatedResource } from '../../services/organizations/resources.ts';
import type { Store } from '../../services/store.ts';

const LOW_BALANCE_PERCENT = 5n;

function formatEditCommand(kind: string, { name, namespace }: { name: string; namespace?: string }): string {
  return `kubectl edit ${kind.toLowerCase()}.bursar.dev ${name}${namespace ? ` -n ${namespace}` : ''}`;
}

export function checkValidity(resources: AnyValidatedResource[]): CheckFinding[] {
  return resources.flatMap(({ stored: { kind, metadata }, error }): CheckFinding[] => {
    if (error === undefined) return [];
    const message = `${kind} "${metadata.name}" is invalid: ${error}`;
    return [{ severity: 'error', organization: metadata.namespace, message, fix: formatEditCommand(kind, metadata) }];
  });
}

export function checkReferences(organization: Organization): CheckFinding[] {
  return organization.configErrors.map(({ resource: { kind, metadata }, message }) => ({
    severity: 'error',
    organization: metadata.namespace,
    message: `${kind} "${metadata.name}": ${message}`,
    fix: formatEditCommand(kind, metadata),
  }));
}

export async function checkFunds(
  ledger: LedgerAdmin,
  store: Store,
  organization: Organization,
): Promise<CheckFinding[]> {
  const { name, config } = organization;
  const findings: CheckFinding[] = config.blocks.map((block) => ({
    severity: 'error',
    message: block.message,
    fix: 'correct it or raise its amount; until then every paid request in its namespaces gets 402',
  }));
  const addFinding = (severity: CheckFinding['severity'], message: string, fix: string): void => {
    findings.push({ severity, organization: name, message, fix });
  };

  for (const { stored, resource } of organization.resources) {
    if (resource?.kind !== 'Budget' || resource.spec.action !== 'Block') continue;
    const { status } = store.getInformer('Budget').get(stored.metadata.name, name) ?? {};
    if (status?.threshold !== 100) continue;
    const resetHint = status.resetsAt ? `, or wait until ${status.resetsAt}` : '';
    const message = `Budget "${stored.metadata.name}" is exhausted (${status.used}), so requests under it get 402`;
    addFinding('error', message, `raise its amount with ${formatEditCommand('Budget', stored.metadata)}${resetHint}`);
  }

  if (!config.wallet) {
    if (config.keys.length + store.pods.list(name).length === 0) return findings;
    const message = 'there is no Wallet, so every paid request gets 402';
    addFinding('error', message, 'create one, with credits or "unlimited: true"');
  } else if (config.wallet.creditsNanoUsd !== null) {
    const credits = BigInt(config.wallet.creditsNanoUsd);
    const balance = credits - (await ledger.createReader(name).readWallet()).spentNanoUsd;
    if (balance * 100n > credits * LOW_BALANCE_PERCENT) return findings;
    const isActiveWallet = ({ resource }: ValidatedResource): boolean =>
      resource?.kind === 'Wallet' && sumCredits(resource as Wallet) === credits;
    const { metadata } = (organization.resources.find(isActiveWallet) as ValidatedResource).stored;
    const fix = `add a credit with ${formatEditCommand('Wallet', metadata)}`;
    if (balance <= 0n) addFinding('error', 'the Wallet is empty, so requests get 402', fix);
    else addFinding('warning', `the Wallet has $${formatUsd(balance)} of $${formatUsd(credits)} left`, fix);
  }
  return findings;
}

/** The findings have no `organization`, because Models are shared. */
export async function checkPrices({ config: { models, providers } }: Organization): Promise<CheckFinding[]> {
  const catalogue = await import('../../../pricing/catalogue.ts');
  return models.flatMap(({ name, operation, endpoints }) =>
    endpoints.flatMap((endpoint): CheckFinding[] => {
      const provider = providers.find((candidate) => candidate.name === endpoint.provider);
      if (!provider || findPricing(provider, endpoint, operation, catalogue)) return [];
      const effect = 'so it is skipped wherever a Budget or a finite Wallet applies, and costs $0 in reports elsewhere';
      const message = `Model "${name}" has no price for ${endpoint.model} at ${provider.name}, ${effect}`;
      return [{ severity: 'warning', message, fix: 'give that endpoint a price, or its Provider a fallbackPrice' }];
    }),
  );
}
