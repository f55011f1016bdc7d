import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { SCRIPTS } from '../../../ledger/scripts/index.ts';
import { buildAclRules, LEDGER_COMMANDS } from './rules.ts';

test("an organization may run every command in a sidecar's scripts", () => {
  const scriptCommands = [...(SCRIPTS.batch + SCRIPTS.reap).matchAll(/call\('(\w+)'/g)].map(([, name]) =>
    name.toLowerCase(),
  );
  expect(scriptCommands).toContain('hincrby');
  expect(scriptCommands.filter((name) => !LEDGER_COMMANDS.includes(name))).toEqual([]);
});

test.each([false, true])('docs/redis.md lists the same ACL rules (sentinel: %s)', (isSentinel) => {
  const rules = buildAclRules({ organization: 'shop', password: '' }, isSentinel).slice(4);
  expect(readFileSync('docs/redis.md', 'utf8').replaceAll('\n', ' ')).toContain(rules.join(' '));
});
