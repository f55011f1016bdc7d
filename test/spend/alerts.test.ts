import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { parse } from 'yaml';
import { createTempDirectory, REPOSITORY_ROOT, runCommand } from '../harness/command.ts';
import { findProgram } from '../harness/programs.ts';

const readRepositoryFile = (path) => readFileSync(join(REPOSITORY_ROOT, path), 'utf8');
const rules = parse(readRepositoryFile('charts/bursar/monitoring/rules.yaml')).groups.flatMap((group) => group.rules);
const CASES_FILE = 'test/spend/alert-cases.yaml';

async function runPromtool({ skip }, ...args) {
  const program = await findProgram('promtool').catch((error) =>
    process.env.CI === 'true' ? Promise.reject(error) : skip(error.message),
  );
  const { status, stdout, stderr } = await runCommand([program, ...args], { cwd: REPOSITORY_ROOT });
  expect(status, stdout + stderr).toBe(0);
}

test('the alert rules fire exactly the alerts that each test case expects', (context) =>
  runPromtool(context, 'test', 'rules', CASES_FILE));

test("the dashboard's queries are valid PromQL", async (context) => {
  const { panels } = JSON.parse(readRepositoryFile('charts/bursar/monitoring/dashboard.json'));
  const queries = panels.flatMap(({ targets }) => targets.map(({ expr }) => expr.replaceAll('$__rate_interval', '5m')));
  const path = join(createTempDirectory(), 'queries.json');
  const recordingRules = queries.map((expr, index) => ({ record: `query:${index}`, expr }));
  writeFileSync(path, JSON.stringify({ groups: [{ name: 'dashboard', rules: recordingRules }] }));
  await runPromtool(context, 'check', 'rules', path);
});

test.each(rules)(
  '$alert has a runbook line, a case that fires it and a row in docs/operations.md',
  ({ alert, annotations }) => {
    expect(annotations.runbook).toMatch(/^.+\.$/);
    expect(readRepositoryFile(CASES_FILE)).toContain(`ALERTS{alertname="${alert}"`);
    expect(readRepositoryFile('docs/operations.md')).toContain(`| \`${alert}\``);
  },
);
