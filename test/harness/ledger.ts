/** Builders and helpers for testing the ledger without a sidecar. */

import { randomUUID } from 'node:crypto';
import type { BudgetConfig, RateLimitConfig } from '../../config/sidecar-config.ts';
import { generateRequestId } from '../../core/request-id.ts';
import type { Reservation, Settlement } from '../../ledger/client/entries.ts';
import type { LeaseTiming } from '../../ledger/client/lease.ts';
import { Ledger, type LedgerOptions } from '../../ledger/client/ledger.ts';
import { type Limits, resolveLimits } from '../../ledger/resolved-limits.ts';

export const USD = 1_000_000_000n;
export const NAMESPACE_UID = 'uid-1';
export const USAGE_ROW = ['key/app', 'key/app', 'main', 'upstream-model'] as const;
/** Disables automatic heartbeats and reaping. */
export const MANUAL_TIMING: LeaseTiming = { heartbeatMs: 1e9, leaseMs: 15_000, minUptimeMs: 1e9 };

export const generateOrganizationName = () => `org-${randomUUID()}`;

export async function startLedger(url: string, organization: string, options: Partial<LedgerOptions> = {}) {
  const errors: string[] = [];
  const losses: boolean[] = [];
  const ledger = new Ledger({
    organization,
    redis: { url },
    getConfigVersion: () => '',
    onPublishedVersion: () => {},
    onRoundTrip: () => {},
    onAvailability: () => {},
    onLoss: (_, isIncomplete) => losses.push(isIncomplete),
    onError: ({ message }) => errors.push(message),
    ...options,
  });
  await ledger.start().catch(async (error) => {
    await ledger.close(0);
    throw error;
  });
  return Object.assign(ledger, { errors, losses });
}

export function buildLimits(creditsNanoUsd: bigint | null, overrides: Partial<Limits> = {}): Limits {
  const wallet = { creditsNanoUsd: creditsNanoUsd?.toString() ?? null, outageAllowanceNanoUsd: '0' };
  return {
    namespaceUid: NAMESPACE_UID,
    owner: { caller: 'key/app', pod: 'pod' },
    wallet,
    budgets: [],
    rateLimits: [],
    ...overrides,
  };
}

export function buildBudget(name: string, amountNanoUsd: bigint, overrides: Partial<BudgetConfig> = {}): BudgetConfig {
  const defaults = { action: 'Block', scope: 'Organization', period: 'total', timeZone: 'UTC', warnAt: [] } as const;
  return { name, amountNanoUsd: String(amountNanoUsd), ...defaults, warnAt: [], ...overrides };
}

export function buildRateLimit(name: string, overrides: Partial<RateLimitConfig>): RateLimitConfig {
  return { name, action: 'Block', scope: 'Organization', ...overrides };
}

export function buildReservation(
  limits: Limits,
  holdNanoUsd: bigint,
  overrides: Partial<Reservation> = {},
  atMs = Date.now(),
): Reservation {
  return {
    id: generateRequestId(),
    caller: limits.owner.caller,
    limits: resolveLimits(limits, atMs),
    usageRowJson: JSON.stringify(USAGE_ROW),
    holdNanoUsd,
    promptNanoUsd: holdNanoUsd / 10n,
    promptTokens: 10,
    reservedTokens: 100,
    idempotencyLock: undefined,
    getObservedUsage: undefined,
    ...overrides,
  };
}

export function withIdempotencyKey(key: string, fingerprint = 'same'): Partial<Reservation> {
  return { idempotencyLock: { key, fingerprint } };
}

export function buildSettlement(
  costNanoUsd: bigint,
  overrides: Partial<Settlement> = {},
  outputTokens = 20,
): Settlement {
  const usage: [number, number, number, number] = [10, 0, 0, outputTokens];
  const record = {
    row: [...USAGE_ROW],
    model: 'smart',
    status: 200,
    cost: String(costNanoUsd),
    estimated: false,
    usage,
  };
  return {
    usageRowJson: JSON.stringify(USAGE_ROW),
    record: record as Settlement['record'],
    billed: true,
    ...overrides,
  };
}
