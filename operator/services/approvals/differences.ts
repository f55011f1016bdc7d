/** Formats a change as a field-level diff for approvers. */

import * as z from 'zod';
import { REASON_ANNOTATION, type ResourceContent } from '../../../crds/resources/approval-request.ts';
import { type Change, isRecord, toCanonicalJson } from './change.ts';

/** `from` is absent for a field that is added, and `to` for one that is removed. */
export interface Difference {
  field: string;
  from?: unknown;
  to?: unknown;
}

/** last-applied-configuration duplicates the whole manifest, and REASON_ANNOTATION is displayed separately. */
const HIDDEN_ANNOTATIONS = ['kubectl.kubernetes.io/last-applied-configuration', REASON_ANNOTATION];
const MAX_SUMMARY_LENGTH = 160;

/** Lists spec fields first, then metadata fields. */
export function listDifferences({ before, after }: Pick<Change, 'before' | 'after'>): Difference[] {
  return diffValues([], selectVisibleFields(before), selectVisibleFields(after));
}

export function describeDifference({ field, from, to }: Difference): string {
  const formatValue = (value: unknown): string => (value === undefined ? '(none)' : JSON.stringify(value));
  return `${field}: ${formatValue(from)} -> ${formatValue(to)}`;
}

export function summarizeChange(change: Change): string {
  const subject = `${change.operation} ${change.target.kind} ${change.target.name}`;
  if (change.operation !== 'Update') return subject;
  const text = `${subject}: ${listDifferences(change).map(describeDifference).join(', ')}`;
  return text.length > MAX_SUMMARY_LENGTH ? `${text.slice(0, MAX_SUMMARY_LENGTH)}...` : text;
}

function selectVisibleFields(content: ResourceContent | undefined): object {
  const { spec, labels, ownerReferences, annotations = {} } = content ?? {};
  const visible = Object.entries(annotations).filter(([key]) => !HIDDEN_ANNOTATIONS.includes(key));
  return { spec, metadata: { labels, ownerReferences, annotations: Object.fromEntries(visible) } };
}

function diffValues(path: (string | number)[], from: unknown, to: unknown): Difference[] {
  if (toCanonicalJson(from) === toCanonicalJson(to)) return [];
  if (Array.isArray(from) && Array.isArray(to)) {
    const longer = from.length > to.length ? from : to;
    return longer.flatMap((_, index) => diffValues([...path, index], from[index], to[index]));
  }
  const [fromRecord = {}, toRecord = {}] = [from, to];
  // An added or removed array item, such as a credit, is reported as one difference.
  const isWholeItem = typeof path.at(-1) === 'number' && (from === undefined || to === undefined);
  if (isRecord(fromRecord) && isRecord(toRecord) && !isWholeItem) {
    const [fromFields, toFields] = [new Map(Object.entries(fromRecord)), new Map(Object.entries(toRecord))];
    const keys = [...new Set([...fromFields.keys(), ...toFields.keys()])];
    return keys.flatMap((key) => diffValues([...path, key], fromFields.get(key), toFields.get(key)));
  }
  return [{ field: z.core.toDotPath(path), from, to }];
}
