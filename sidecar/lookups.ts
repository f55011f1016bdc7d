/** The GET routes, through which a caller reads its own organization's models, limits and request records. */

import { ApiError } from '../core/errors.ts';
import { formatUsd } from '../core/money.ts';
import type { LedgerReader } from '../ledger/reports/reader.ts';
import { type Counter, resolveLimits } from '../ledger/resolved-limits.ts';
import type { BucketLevel } from '../ledger/scripts/outcomes.ts';
import { formatResetTime, getRemainingCapacity } from './admission/headers.ts';
import type { RequestContext, Services } from './context.ts';
import type { Caller } from './routing/callers.ts';
import { readLedgerWithTimeout } from './routing/ledger-read.ts';
import type { Model } from './routing/models.ts';
import { createModelNotFoundError, findModel } from './routing/resolve.ts';

const GET_ROUTES: [RegExp, (caller: Caller, services: Services, pathParameter: string) => unknown][] = [
  [/^\/v1\/models$/, listModels],
  [/^\/v1\/models\/(.{1,768})$/, getModel],
  [/^\/v1\/limits$/, getLimits],
  [/^\/v1\/requests\/([^/]+)$/, getRequestRecord],
];

export function findGetHandler(
  path: string,
): ((context: RequestContext, services: Services) => Promise<void>) | undefined {
  const [pattern, buildBody] = GET_ROUTES.find(([pattern]) => pattern.test(path)) ?? [];
  if (!pattern || !buildBody) return undefined;
  return async ({ request: { message }, response, accessLog }, services) => {
    const caller = services.runtimeConfig.callers.authenticate(message.headers, message.socket);
    accessLog.caller = caller.name;
    response.sendJson(await buildBody(caller, services, decodePathSegment(pattern.exec(path)?.[1] ?? '')));
  };
}

function listModels(caller: Caller, { runtimeConfig: { models } }: Services): unknown {
  const allowedModels = models.list().filter(({ name }) => findModel(models, caller, name));
  return { object: 'list', data: allowedModels.map(serializeModel), has_more: false };
}

function getModel(caller: Caller, { runtimeConfig }: Services, name: string): unknown {
  const model = findModel(runtimeConfig.models, caller, name);
  if (!model) throw createModelNotFoundError(name);
  return serializeModel(model);
}

/** Includes the fields that OpenAI's SDKs expect and those that Anthropic's expect. */
function serializeModel({ name, operation }: Model): unknown {
  const anthropicFields = { type: 'model', display_name: name, created_at: new Date(0).toISOString() };
  return { id: name, object: 'model', created: 0, owned_by: 'bursar', operation, ...anthropicFields };
}

async function getRequestRecord(caller: Caller, { ledger }: Services, id: string): Promise<unknown> {
  const record = await readLedgerWithTimeout(ledger, (reader) => reader.readRequest(caller.limits.namespaceUid, id));
  if (!record) throw new ApiError('not_found', 'there is no record of that request; rejected requests leave none');
  return record;
}

function getLimits({ name, limits }: Caller, { ledger }: Services): Promise<unknown> {
  return readLedgerWithTimeout(ledger, async (reader) => {
    const resolvedLimits = resolveLimits(limits, ledger.now());
    const budgetCounters = resolvedLimits.counters.filter(({ budget }) => budget);
    const [{ spentNanoUsd, heldNanoUsd }, budgets, bucketLevels] = await Promise.all([
      reader.readWallet(),
      Promise.all(budgetCounters.map((counter) => readBudget(reader, counter))),
      reader.readBucketLevels(resolvedLimits, name),
    ]);
    const credits = limits.wallet?.creditsNanoUsd;
    const balance = credits === null ? null : formatUsd(credits === undefined ? 0n : BigInt(credits) - spentNanoUsd);
    return {
      wallet: { balance, held: formatUsd(heldNanoUsd) },
      budgets,
      rate_limits: bucketLevels.map(serializeBucket),
    };
  });
}

async function readBudget(reader: LedgerReader, counter: Counter): Promise<unknown> {
  const { spentNanoUsd, heldNanoUsd } = await reader.readCounter(counter);
  const { budget, capNanoUsd = 0, resetsAtMs = Number.POSITIVE_INFINITY } = counter;
  return {
    name: budget?.name,
    amount: formatUsd(BigInt(capNanoUsd)),
    spent: formatUsd(spentNanoUsd),
    held: formatUsd(heldNanoUsd),
    resets_at: Number.isFinite(resetsAtMs) ? new Date(resetsAtMs).toISOString() : null,
    period: budget?.period,
    scope: budget?.scope,
    action: budget?.action,
    models: budget?.models,
  };
}

function serializeBucket(level: BucketLevel): unknown {
  const { kind, limit, per, rateLimit } = level.bucket;
  const { name, scope, action, models } = rateLimit;
  const remaining = getRemainingCapacity(level);
  return { name, kind, limit, per, remaining, reset: formatResetTime(level), scope, action, models };
}

function decodePathSegment(segment: string): string {
  try {
    return decodeURIComponent(segment);
  } catch {
    throw new ApiError('invalid_request', 'the path is not valid percent-encoding');
  }
}
