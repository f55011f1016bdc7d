/** The demo's fictional company. Budget and Wallet amounts are computed from the date on which the demo runs. */

import type { Budget } from '../../crds/resources/budget.ts';

/** USD per million tokens. */
export const PRICES = {
  'simulated-large': { input: 5, output: 25 },
  'simulated-medium': { input: 3, output: 15 },
  'simulated-small': { input: 1, output: 4 },
};

export interface Workload {
  organization: string;
  /** The name of the Deployment and service account, and the value of the `app` label. */
  name: string;
  model: keyof typeof PRICES;
  promptTokens: number;
  requestsPerMinute: number;
  /** The fraction of requests sent to an unavailable provider. */
  failureRate?: number;
}

export const WORKLOADS: Workload[] = [
  { organization: 'shop', name: 'assistant', model: 'simulated-medium', promptTokens: 3000, requestsPerMinute: 16 },
  { organization: 'shop', name: 'search', model: 'simulated-small', promptTokens: 1500, requestsPerMinute: 30 },
  {
    organization: 'support',
    name: 'reply-drafts',
    model: 'simulated-medium',
    promptTokens: 2500,
    requestsPerMinute: 12,
  },
  { organization: 'support', name: 'triage', model: 'simulated-small', promptTokens: 900, requestsPerMinute: 24 },
  {
    organization: 'research',
    name: 'evaluations',
    model: 'simulated-large',
    promptTokens: 2400,
    requestsPerMinute: 10,
    failureRate: 0.1,
  },
];

export const ORGANIZATIONS: string[] = [...new Set(WORKLOADS.map(({ organization }) => organization))];

export interface BudgetTemplate {
  /** Absent for a ClusterBudget. */
  organization?: string;
  name: string;
  spec: Pick<Budget['spec'], 'period'> & Partial<Budget['spec']>;
  /** The remaining amount divided by the projected cost of the rest of the period. Below 1, the budget runs out. */
  headroom: number;
}

export const BUDGETS: BudgetTemplate[] = [
  { name: 'company', spec: { period: 'month' }, headroom: 1.5 },
  { organization: 'shop', name: 'monthly', spec: { period: 'month' }, headroom: 0.6 },
  { organization: 'shop', name: 'per-caller', spec: { period: 'day', scope: 'Key' }, headroom: 2 },
  {
    organization: 'shop',
    name: 'search-hourly',
    spec: { period: 'hour', selector: { matchLabels: { app: 'search' } } },
    headroom: 2.5,
  },
  { organization: 'support', name: 'weekly', spec: { period: 'week', timeZone: 'Europe/Berlin' }, headroom: 0.5 },
  { organization: 'support', name: 'monthly', spec: { period: 'month', action: 'Warn' }, headroom: 1.4 },
  { organization: 'research', name: 'pilot', spec: { period: 'total', models: ['simulated-large'] }, headroom: 0.4 },
];
