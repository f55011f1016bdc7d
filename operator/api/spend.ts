/** Reads the current spend of a Budget or Wallet from the ledger, because its status lags by a few seconds. */

import type * as z from 'zod';
import { sumCredits } from '../../config/compile.ts';
import { budgetSpendSchema, type WalletSpend, walletSpendSchema } from '../../core/api/resources.ts';
import { formatUsd, toNano } from '../../core/money.ts';
import { type ConfigKind, hasFlag, type KindWith } from '../../crds/kinds.ts';
import type { Budget } from '../../crds/resources/budget.ts';
import type { Wallet } from '../../crds/resources/wallet.ts';
import type { StoredResource } from '../../kube/objects.ts';
import type { LedgerAdmin } from '../../ledger/admin/admin.ts';
import type { BudgetSpend } from '../../ledger/reports/reader.ts';
import { validateCached } from '../services/organizations/resources.ts';

type BudgetSpendResponse = z.output<typeof budgetSpendSchema>;

const MAX_SPENDERS = 100;
const SPEND_SCHEMAS: Record<KindWith<'metered'>, z.ZodType> = { Budget: budgetSpendSchema, Wallet: walletSpendSchema };

export function buildSpendFields(kind: ConfigKind): z.ZodRawShape {
  if (!hasFlag(kind, 'metered')) return {};
  return { spend: SPEND_SCHEMAS[kind].nullable().describe('Current spend; null while Redis is unavailable.') };
}

/** A Redis failure gives `spend: null`, so that limits can still be read and lowered during an outage. */
export async function readSpendFields(ledger: LedgerAdmin, org: string, stored: StoredResource): Promise<object> {
  if (!hasFlag(stored.kind, 'metered')) return {};
  const { resource } = validateCached(stored as StoredResource<ConfigKind>);
  if (resource?.kind === 'Budget') return { spend: await readBudgetSpend(ledger, org, resource).catch(() => null) };
  if (resource?.kind === 'Wallet') return { spend: await readWalletSpend(ledger, org, resource).catch(() => null) };
  return { spend: null };
}

async function readBudgetSpend(ledger: LedgerAdmin, org: string, budget: Budget): Promise<BudgetSpendResponse> {
  const { metadata, spec } = budget;
  const spend = await ledger.createReader(org).readBudget({ name: metadata.name, ...spec }, await ledger.readTimeMs());
  const spenders = listTopSpenders(spec, spend);
  const maxSpentNanoUsd = spec.scope === 'Organization' ? spend.spentNanoUsd : toNano(spenders[0]?.spent ?? 0);
  const remainingNanoUsd = toNano(spec.amount) - maxSpentNanoUsd;
  return {
    spent: formatUsd(spend.spentNanoUsd),
    held: formatUsd(spend.heldNanoUsd),
    remaining: formatUsd(remainingNanoUsd > 0n ? remainingNanoUsd : 0n),
    ...formatPeriod(spec, spend),
    spenders,
  };
}

export function formatPeriod(
  spec: Budget['spec'],
  { period }: BudgetSpend,
): Pick<BudgetSpendResponse, 'startsAt' | 'resetsAt'> {
  if (spec.period === 'total') return { startsAt: null, resetsAt: null };
  return { startsAt: new Date(period.startsAtMs).toISOString(), resetsAt: new Date(period.endsAtMs).toISOString() };
}

export function listTopSpenders({ scope }: Budget['spec'], spend: BudgetSpend): BudgetSpendResponse['spenders'] {
  return [...spend.spentByOwner]
    .filter(([name]) => scope !== 'Organization' && name.startsWith('pod/') === (scope === 'Pod'))
    .sort(([, a], [, b]) => Number(b - a))
    .slice(0, MAX_SPENDERS)
    .map(([name, spentNanoUsd]) => ({ name, spent: formatUsd(spentNanoUsd) }));
}

async function readWalletSpend(ledger: LedgerAdmin, org: string, wallet: Wallet): Promise<WalletSpend> {
  const { spentNanoUsd, heldNanoUsd } = await ledger.createReader(org).readWallet();
  const creditsNanoUsd = sumCredits(wallet);
  return {
    spent: formatUsd(spentNanoUsd),
    held: formatUsd(heldNanoUsd),
    credits: creditsNanoUsd === null ? null : formatUsd(creditsNanoUsd),
    balance: creditsNanoUsd === null ? null : formatUsd(creditsNanoUsd - spentNanoUsd),
  };
}
