/** A change is Loosening unless this file proves that it cannot admit a request that is currently rejected. */

import type * as z from 'zod';
import type { BucketConfig, Constraints } from '../../../config/sidecar-config.ts';
import { toNano } from '../../../core/money.ts';
import { hasFlag, KINDS } from '../../../crds/kinds.ts';
import type { GateableKind } from '../../../crds/resources/approval-policy.ts';
import type { ResourceContent } from '../../../crds/resources/approval-request.ts';
import { type Change, serializeRelevantFields, toCanonicalJson } from './change.ts';

/** None: the change affects no limit, for example it edits only an annotation or a finalizer. */
type Effect = 'None' | 'Tightening' | 'Loosening';

/** Per spec field, tests that `next` is no looser than `old`. Any change to an unlisted field is Loosening. */
type TighteningChecks = Record<string, (old: never, next: never) => boolean>;

type Amount = string | number;
type Credit = { id: string; amount: Amount };

const INTERVALS = ['second', 'minute', 'hour', 'day'];

const isNotGreater = (old: Amount = 0, next: Amount = 0): boolean => toNano(next) <= toNano(old);
const remainsEnabled = (old: boolean, next: boolean): boolean => next || !old;

/** Tests that `next` is a subset of `old`. An undefined list allows everything. */
function isSubset(old: string[] | undefined, next: string[] | undefined): boolean {
  return old === undefined || (next?.every((item) => old.includes(item)) ?? false);
}

/**
 * A lower rate is not sufficient. A higher `limit` over a longer interval allows a larger burst. A request reserves at
 * most the whole bucket, so a smaller bucket with a shorter interval admits large requests more often.
 */
function isBucketNoLarger(old: BucketConfig | undefined, next: BucketConfig | undefined): boolean {
  if (!old || !next) return !old;
  return next.limit <= old.limit && INTERVALS.indexOf(next.per) >= INTERVALS.indexOf(old.per);
}

function hasNoAddedCredit(old: Credit[] | undefined, next: Credit[] | undefined): boolean {
  if (!old || !next) return !old;
  const amounts = new Map(old.map(({ id, amount }) => [id, amount]));
  return next.every(({ id, amount }) => amounts.has(id) && isNotGreater(amounts.get(id), amount));
}

const BUDGET_CHECKS: TighteningChecks = { amount: isNotGreater, warnAt: () => true };

const TIGHTENING_CHECKS: Record<GateableKind, TighteningChecks> = {
  Budget: BUDGET_CHECKS,
  ClusterBudget: BUDGET_CHECKS,
  RateLimit: { requests: isBucketNoLarger, tokens: isBucketNoLarger },
  Wallet: {
    credits: hasNoAddedCredit,
    unlimited: (old?: boolean, next?: boolean) => Boolean(old) || !next,
    outageAllowance: isNotGreater,
  },
  ApiKey: {
    revoked: remainsEnabled,
    strict: remainsEnabled,
    models: isSubset,
    expiresAt: (old?: string, next?: string) => !old || (!!next && Date.parse(next) <= Date.parse(old)),
    constraints: (old: Constraints = {}, next: Constraints = {}) =>
      isSubset(old.providers, next.providers) &&
      isSubset(old.regions, next.regions) &&
      isSubset(next.require ?? [], old.require ?? []),
  },
  Provider: {},
  Model: {},
  ApprovalPolicy: {
    approvers: ({ required: oldRequired, ...old }: { required: number }, { required, ...next }: { required: number }) =>
      required >= oldRequired && toCanonicalJson(old) === toCanonicalJson(next),
  },
};

export function classifyChange({ target: { kind }, before, after }: Change): Effect {
  if (!after) return 'Loosening';
  if (!before) return hasFlag(kind, 'additive') ? 'Tightening' : 'Loosening';
  if (serializeRelevantFields(kind, before) === serializeRelevantFields(kind, after)) return 'None';
  const isNoLooser = isMetadataNoLooser(kind, before, after) && isSpecNoLooser(kind, before.spec, after.spec);
  return isNoLooser ? 'Tightening' : 'Loosening';
}

/** Deleting a new owner would garbage-collect the resource, and an ApiKey's labels determine which limits select it. */
function isMetadataNoLooser(kind: GateableKind, before: ResourceContent, after: ResourceContent): boolean {
  const listOwners = ({ ownerReferences = [] }: ResourceContent): string[] => ownerReferences.map(toCanonicalJson);
  const hasSameLabels =
    kind !== 'ApiKey' || toCanonicalJson(before.labels ?? {}) === toCanonicalJson(after.labels ?? {});
  return hasSameLabels && isSubset(listOwners(before), listOwners(after));
}

function isSpecNoLooser(kind: GateableKind, oldSpec: unknown, nextSpec: unknown): boolean {
  const schema: z.ZodType<Record<string, unknown>> = KINDS[kind].schema.shape.spec;
  const [old, next] = [oldSpec, nextSpec].map((spec) => schema.safeParse(spec).data);
  if (!old || !next) return false;
  return Object.keys({ ...old, ...next }).every(
    (field) =>
      toCanonicalJson(old[field]) === toCanonicalJson(next[field]) ||
      TIGHTENING_CHECKS[kind][field]?.(old[field] as never, next[field] as never),
  );
}
