import { expect, test } from 'vitest';
import { BURSAR_COMMAND, createTempDirectory, runCommand } from '../../test/harness/command.ts';

test.each([
  ['report --month 2027-13', 'such as 2027-01'],
  ['report --from 2027-02-30', 'such as 2027-01-31'],
  ['report --month 2027-01 --to 2027-01-05', 'cannot be used with'],
  ['report --by team', 'day, organization, caller, workload, provider, model'],
  ['report -o xml', 'csv, json'],
  ['requests --faild', 'Did you mean --failed?'],
  ['request 12345', '"req_" and 26'],
  ['top --window 5m', 'whole number from 10 to 3600'],
])('bursar %s fails with a one-line error that names the expected value', async (commandLine, expected) => {
  const { status, stdout, stderr } = await runCommand([...BURSAR_COMMAND, ...commandLine.split(' ')], {
    env: { HOME: createTempDirectory() },
  });
  expect([status, stdout, stderr.split('\n')]).toEqual([1, '', [expect.stringContaining(expected), '']]);
});
