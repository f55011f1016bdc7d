/** Gauges for Wallets, Budgets and ClusterBudgets. They read cached status, so a scrape never waits for Redis. */

import type { Budget } from '../../../crds/resources/budget.ts';
import type { ClusterBudgetStatus } from '../../../crds/status.ts';
import type { Dependencies } from '../../dependencies.ts';
import { registerLeaderGauge, type Sample } from './leader-gauge.ts';

type ValueGetter = (spec: Budget['spec'], status: ClusterBudgetStatus) => Sample[1];

const BUDGET_GAUGES: [suffix: string, help: string, ValueGetter][] = [
  ['amount_usd', 'Spend limit per period, in USD.', ({ amount }) => amount],
  ['spent_usd', 'Spend in the current period, in USD.', (_, { spent }) => spent],
  ['threshold_percent', 'Highest warnAt threshold crossed; 100 if exhausted.', (_, { threshold = 0 }) => threshold],
];

export function registerLimitGauges(dependencies: Dependencies<'metrics' | 'scheduler' | 'store'>): void {
  const { store } = dependencies;
  const registerGauge = registerLeaderGauge.bind(undefined, dependencies);
  const collectBudgets = (kind: 'Budget' | 'ClusterBudget', getValue: ValueGetter): Sample[] =>
    store.list(kind).flatMap(({ metadata: { namespace, name }, status }): Sample[] => {
      const spec = status?.acceptedSpec as Budget['spec'] | undefined;
      return status && spec ? [[[...(namespace ? [namespace] : []), name, spec.action], getValue(spec, status)]] : [];
    });

  const labels = ['budget', 'action'];
  for (const [suffix, help, getValue] of BUDGET_GAUGES) {
    registerGauge(`bursar_budget_${suffix}`, help, ['organization', ...labels], () =>
      collectBudgets('Budget', getValue),
    );
    registerGauge(`bursar_cluster_budget_${suffix}`, help, labels, () => collectBudgets('ClusterBudget', getValue));
  }

  const collectWallets = (field: 'spent' | 'balance'): Sample[] =>
    store
      .list('Wallet')
      .filter(({ status }) => !status?.conditions?.some(({ reason }) => reason === 'Conflicted'))
      .map(({ metadata, status }) => [[metadata.namespace as string], status?.[field]]);
  registerGauge('bursar_wallet_spent_usd', 'Total spend, in USD.', ['organization'], () => collectWallets('spent'));
  const balanceHelp = 'Credits minus spend, in USD. An unlimited Wallet has no series.';
  registerGauge('bursar_wallet_balance_usd', balanceHelp, ['organization'], () => collectWallets('balance'));
}
