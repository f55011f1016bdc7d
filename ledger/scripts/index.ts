/** Assembles the ledger's Lua scripts from fragments. Every script takes the two keys of `getScriptKeys`. */

import { readFileSync } from 'node:fs';
import { FIELD, HOLD_STAGE, KEY, LOCK_STATE, MEASURE } from '../redis/keys.ts';
import { OUTCOMES } from './outcomes.ts';

/**
 * The tables that every fragment can reference, as in `KEY.leases` or `ADMIT['no-funds']`. Each reference is replaced
 * with its literal value, because a real Lua table would be rebuilt on every run.
 */
const CONSTANTS: Record<string, Record<string, string | number>> = {
  KEY,
  FIELD,
  MEASURE,
  HOLD_STAGE,
  LOCK_STATE,
  ...Object.fromEntries(Object.entries(OUTCOMES).map(([name, { codes }]) => [name.toUpperCase(), codes])),
};
const REFERENCE_PATTERN = new RegExp(String.raw`\b(${Object.keys(CONSTANTS).join('|')})(?:\.(\w+)|\['(.+?)'\])`, 'g');

export function inlineConstants(lua: string): string {
  return lua.replace(REFERENCE_PATTERN, (reference, table: string, name?: string, quotedName?: string) => {
    const value = CONSTANTS[table]?.[name ?? quotedName ?? ''];
    if (value === undefined) throw new Error(`a Lua fragment references the undefined constant ${reference}`);
    return typeof value === 'string' ? `'${value}'` : String(value);
  });
}

function readFragments(...names: string[]): string {
  return inlineConstants(
    names.map((name) => readFileSync(new URL(`./${name}.lua`, import.meta.url), 'utf8')).join('\n'),
  );
}

/** `condition` is a Lua expression over the flags that `batch-begin.lua` defines. */
function wrapInCondition(condition: string, ...sources: string[]): string {
  return `if ${condition} then\n${sources.join('\n')}\nend`;
}

export const SCRIPTS = {
  batch: [
    readFragments('common', 'batch-begin', 'buckets', 'holds'),
    wrapInCondition('hasAdmits', readFragments('admit')),
    wrapInCondition(
      'hasSettles or hasOtherOperations',
      readFragments('charges', 'settle'),
      wrapInCondition('hasOtherOperations', readFragments('orphans', 'adjustments', 'heartbeat')),
    ),
    readFragments('batch-run'),
  ].join('\n'),
  bucketUsage: readFragments('common', 'buckets', 'bucket-usage'),
  reap: readFragments('common', 'holds', 'charges', 'orphans', 'reap'),
  snapshot: readFragments('common', 'checkpoints', 'snapshot'),
  rollback: readFragments('common', 'holds', 'charges', 'orphans', 'checkpoints', 'rollback'),
};

export type ScriptName = keyof typeof SCRIPTS;
