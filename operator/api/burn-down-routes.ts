/** Routes for each budget's spend through its period, and its forecast. */

import pMap from 'p-map';
import * as z from 'zod';
import { type BurnDown, createBurnDownSchemas } from '../../core/api/burn-down.ts';
import { formatUsd, toNano } from '../../core/money.ts';
import { budgetSchema } from '../../crds/resources/budget.ts';
import { type BudgetView, listBudgetViews, listClusterBudgetViews } from '../services/burn-down/budget-view.ts';
import { forecastSpend } from '../services/burn-down/forecast.ts';
import { CONCURRENCY } from '../services/organizations/organizations.ts';
import { buildBudgetStatus } from '../services/spend/status.ts';
import {
  isAuthorized,
  listAuthorizedOrganizations,
  organizationQuerySchema,
  type ReportDependencies,
  requirePermission,
} from './authorization.ts';
import { createNotFoundError, mapLedgerError } from './errors.ts';
import { defineReadRoute, type Route } from './route.ts';
import { formatPeriod, listTopSpenders } from './spend.ts';

const HOUR_MS = 3_600_000;
const { summarySchema, detailSchema } = createBurnDownSchemas(budgetSchema.shape.spec);

export const BURN_DOWN_ROUTES: Route<ReportDependencies>[] = [
  defineReadRoute({
    id: 'listBurnDowns',
    path: '/v1/burn-downs',
    summary: 'The spend and forecast of every Budget and ClusterBudget that the caller may list',
    query: organizationQuerySchema,
    response: z.object({ items: z.array(summarySchema) }),
    async handle(context, dependencies) {
      const { caller, query } = context;
      const { kube, ledger, organizations, store } = dependencies;
      const permission = { verb: 'list', resource: 'budgets' } as const;
      const [{ names }, canListClusterBudgets] = await Promise.all([
        listAuthorizedOrganizations(context, dependencies, permission),
        !query.organization && isAuthorized(kube, caller, { verb: 'list', resource: 'clusterbudgets' }),
      ]);
      const budgets = names.flatMap((name) => listBudgetViews(ledger, organizations, name));
      if (canListClusterBudgets) budgets.unshift(...listClusterBudgetViews(ledger, store));
      const burnDowns = await readBurnDowns(dependencies, budgets);
      return { items: burnDowns.map(({ readings: _, spenders: __, ...summary }) => summary) };
    },
  }),
  defineReadRoute({
    id: 'getBurnDown',
    path: '/v1/organizations/{org}/burn-downs/{name}',
    summary: "One Budget's spend through this period, and its forecast",
    permission: { verb: 'get', resource: 'budgets' },
    response: detailSchema,
    handle: ({ org, name }, dependencies) =>
      findBurnDown(dependencies, listBudgetViews(dependencies.ledger, dependencies.organizations, org), name),
  }),
  defineReadRoute({
    id: 'getClusterBurnDown',
    path: '/v1/burn-downs/{name}',
    summary: "One ClusterBudget's spend through this period, and its forecast; needs the verb get on it",
    response: detailSchema,
    async handle(context, dependencies) {
      await requirePermission(dependencies.kube, context, { verb: 'get', resource: 'clusterbudgets' });
      return findBurnDown(dependencies, listClusterBudgetViews(dependencies.ledger, dependencies.store), context.name);
    },
  }),
];

async function findBurnDown(dependencies: ReportDependencies, budgets: BudgetView[], name: string): Promise<BurnDown> {
  const matching = budgets.filter(({ budget }) => budget.metadata.name === name);
  const [burnDown] = await readBurnDowns(dependencies, matching);
  if (!burnDown) throw createNotFoundError();
  return burnDown;
}

function readBurnDowns({ ledger, log }: ReportDependencies, budgets: BudgetView[]): Promise<BurnDown[]> {
  const readAll = (nowMs: number) => pMap(budgets, (budget) => readBurnDown(budget, nowMs), CONCURRENCY);
  return mapLedgerError(log, ledger.readTimeMs().then(readAll));
}

async function readBurnDown(view: BudgetView, nowMs: number): Promise<BurnDown> {
  const { organization, budget, history } = view;
  const { metadata, spec } = budget;
  const [spend, pastSamples] = await Promise.all([view.readSpend(nowMs), history.readBefore(nowMs)]);
  const { spent = '0', threshold } = buildBudgetStatus(budget, spend);
  const [amountNanoUsd, spentNanoUsd] = [toNano(spec.amount), toNano(spent)];
  const samples = [...pastSamples, { atMs: nowMs, spentNanoUsd }];
  const forecast = forecastSpend(samples, { period: spec.period, amountNanoUsd, endsAtMs: spend.period.endsAtMs });
  const formatTime = (timeMs: number): string => new Date(timeMs).toISOString();
  return {
    organization,
    name: metadata.name,
    spec,
    spent,
    remaining: formatUsd(amountNanoUsd > spentNanoUsd ? amountNanoUsd - spentNanoUsd : 0n),
    exhausted: threshold === 100,
    ...formatPeriod(spec, spend),
    readAt: formatTime(nowMs),
    forecast: forecast
      ? {
          since: formatTime(forecast.sinceMs),
          costPerHour: formatUsd(BigInt(Math.round(forecast.nanoUsdPerMs * HOUR_MS))),
          runsOutAt: forecast.runsOutAtMs === null ? null : formatTime(forecast.runsOutAtMs),
        }
      : null,
    readings: samples.map((sample) => ({ at: formatTime(sample.atMs), spent: formatUsd(sample.spentNanoUsd) })),
    spenders: listTopSpenders(spec, spend),
  };
}
