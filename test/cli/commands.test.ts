import { once } from 'node:events';
import { readFileSync, writeFileSync } from 'node:fs';
import { connect, createServer } from 'node:net';
import { join } from 'node:path';
import OpenAI from 'openai';
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { parse } from 'yaml';
import { hashKey } from '../../cli/api-key.ts';
import { startSimulator } from '../../cli/dev/simulator.ts';
import {
  BURSAR_COMMAND,
  createTempDirectory,
  REPOSITORY_ROOT,
  runCommand,
  startCommand,
  startDevCommand,
} from '../harness/command.ts';
import { startRedis } from '../harness/redis.ts';

const CHAT_REQUEST = { model: 'small', messages: [{ role: 'user' as const, content: 'Hello' }] };
const EXPECTED_DEMO_STATUSES = ['200', '200 replayed', '429', '402'];

let redis: Awaited<ReturnType<typeof startRedis>>;
let simulator: Awaited<ReturnType<typeof startSimulator>>;
beforeAll(async () => {
  [redis, simulator] = await Promise.all([startRedis(), startSimulator()]);
});
afterAll(() => Promise.all([redis.stop(), simulator.close()]));

function writeConfig(cwd, amount, extraYaml = '') {
  const formatResource = (kind, spec) =>
    `---\napiVersion: bursar.dev/v1alpha1\nkind: ${kind}\nmetadata: {name: small}\nspec: ${spec}\n`;
  const text =
    formatResource('Provider', `{type: openai, baseUrl: "${simulator.url}", credentials: {env: PROVIDER_KEY}}`) +
    formatResource('Model', '{endpoints: [{provider: small, model: small, price: {input: 1, output: 1}}]}') +
    formatResource('Wallet', '{unlimited: true}') +
    formatResource('Budget', `{amount: ${amount}, period: total}`);
  writeFileSync(join(cwd, 'bursar.yaml'), text + extraYaml);
}

const env = { PROVIDER_KEY: 'fake-key' };
const buildSidecarCommand = (...flags) => [
  ...BURSAR_COMMAND,
  'sidecar',
  '--config',
  'bursar.yaml',
  '--redis',
  redis.url,
  ...flags,
];
const expectConnectionRefused = (port) =>
  expect(once(connect(port, '127.0.0.1'), 'connect')).rejects.toThrow('ECONNREFUSED');

async function occupyPort() {
  const server = createServer().listen(0, '127.0.0.1');
  await once(server, 'listening');
  onTestFinished(() => void server.close());
  return String(server.address().port);
}

test('--version prints the version of the package', async () => {
  const { version } = JSON.parse(readFileSync(join(REPOSITORY_ROOT, 'package.json'), 'utf8'));
  expect(await runCommand([...BURSAR_COMMAND, '--version'])).toEqual({ status: 0, stdout: `${version}\n`, stderr: '' });
});

test.each([
  ['chek', "unknown command 'chek' (Did you mean check?)"],
  ['check absent.yaml', 'cannot read absent.yaml: no such file or directory'],
  ['key create Batch', 'lower-case letters'],
  ['key create batch -n a.b', 'lower-case letters'],
  ['dev --port http', 'Expected a port'],
  ['sidecar --config x --redis user:secret@localhost', 'the Redis URL must look like'],
  ['sidecar --config x redis://:secret@localhost', 'Expected 0 arguments but got 1.'],
  [
    'operator --namespace a --redis-url a --sidecar {"image":"a"} --redis=redis://:secret@localhost',
    "unknown option '--redis'",
  ],
])('bursar %s fails with a one-line error', async (commandLine, expectedError) => {
  const { status, stdout, stderr } = await runCommand([...BURSAR_COMMAND, ...commandLine.split(' ')], {
    cwd: createTempDirectory(),
  });
  expect([status, stdout, stderr.split('\n')]).toEqual([1, '', [expect.stringContaining(expectedError), '']]);
  expect(stderr).not.toContain('secret@');
});

describe('check', () => {
  test('accepts the example, and warns of its unset credentials', async () => {
    const { status, stdout, stderr } = await runCommand([...BURSAR_COMMAND, 'check', 'examples/bursar.yaml'], {
      cwd: REPOSITORY_ROOT,
    });
    expect(status).toBe(0);
    expect(stdout).toContain('Budget monthly: $50 per month');
    expect(stderr).toMatch(/^examples\/bursar.yaml:\d+: warning: .*OPENAI_API_KEY is not set/);
  });

  test('fails on an invalid file, and on a file over the size limit', async () => {
    const invalid = await runCommand([...BURSAR_COMMAND, 'check', '-'], { input: '\nkind: Walet' });
    expect(invalid).toMatchObject({ status: 1, stdout: '', stderr: expect.stringMatching(/^-:2: error: .*"Wallet"/) });
    const oversized = await runCommand([...BURSAR_COMMAND, 'check', '-'], { input: '#'.repeat(5 * 2 ** 20) });
    expect(oversized).toMatchObject({ status: 1, stderr: expect.stringContaining('at most 4 MiB') });
  });
});

test('key create prints a valid YAML 1.1 manifest that contains only the hash of the key', async () => {
  const { stdout, stderr } = await runCommand([...BURSAR_COMMAND, 'key', 'create', 'no', '-n', '2027']);
  const [key] = stderr.match(/bsk_\w{48}/);
  expect(parse(stdout, { version: '1.1' })).toEqual({
    apiVersion: 'bursar.dev/v1alpha1',
    kind: 'ApiKey',
    metadata: { name: 'no', namespace: '2027' },
    spec: { sha256: hashKey(key) },
  });
});

describe('sidecar', () => {
  test('accepts a new key, reloads its config file, and finishes a stream after SIGTERM', async () => {
    const cwd = createTempDirectory();
    const created = await runCommand([...BURSAR_COMMAND, 'key', 'create', 'batch']);
    writeConfig(cwd, 0, created.stdout);
    const sidecar = startCommand(buildSidecarCommand('--port', '0', '--admin-port', '0'), { cwd, env });
    const { port } = JSON.parse((await sidecar.waitForOutput(/.*"msg":"ready".*\n/))[0]);
    const client = new OpenAI({ baseURL: `http://127.0.0.1:${port}/v1`, apiKey: created.stderr.match(/bsk_\w+/)[0] });
    await expect(client.chat.completions.create(CHAT_REQUEST)).rejects.toMatchObject({ code: 'budget_exceeded' });

    writeConfig(cwd, 10, created.stdout);
    await sidecar.waitForOutput(/config reloaded/);
    writeConfig(cwd, 'none', created.stdout);
    await sidecar.waitForOutput(/bursar.yaml:20: error.*keeping the last good one/);

    const stream = client.chat.completions.stream(CHAT_REQUEST).once('content', () => sidecar.child.kill('SIGTERM'));
    expect(await stream.finalContent()).toMatch(/is simulated.*was spent\.$/);
    expect((await sidecar.exited).status).toBe(0);
  });

  test('does not start with an invalid config file, and lists every error', async () => {
    const cwd = createTempDirectory();
    writeConfig(cwd, 'none');
    const { status, stderr } = await runCommand(buildSidecarCommand('--port', '0', '--admin-port', '0'), { cwd });
    expect(status).toBe(1);
    expect(stderr).toMatch(/^bursar.yaml:5: error: .*PROVIDER_KEY.*\nbursar.yaml:20: error: .*spec.amount.*\n$/);
  });

  test('names the flag of a port that is in use', async () => {
    const [cwd, port] = [createTempDirectory(), await occupyPort()];
    writeConfig(cwd, 1);
    const { status, stderr } = await runCommand(buildSidecarCommand('--port', '0', '--admin-port', port), { cwd, env });
    expect([status, stderr]).toEqual([1, `error: port ${port} is in use; choose another with --admin-port\n`]);
  });
});

describe('dev', () => {
  const command = [...BURSAR_COMMAND, 'dev', '--port', '0'];
  const fetchLimits = async ({ baseUrl, key }) =>
    (await fetch(`${baseUrl}/limits`, { headers: { authorization: `Bearer ${key}` } })).json();

  test('prints demo requests that work, also after a crash, and stops all processes on Ctrl-C', async () => {
    const cwd = createTempDirectory();
    const first = await startDevCommand(command, { cwd });
    expect(await first.runExamples()).toEqual(EXPECTED_DEMO_STATUSES);
    expect(await runCommand(command, { cwd })).toMatchObject({
      status: 1,
      stderr: expect.stringContaining('already running'),
    });
    first.child.kill('SIGKILL');
    await first.exited;

    const second = await startDevCommand(command, { cwd });
    await expectConnectionRefused(first.redisPort);
    expect(second.key).toBe(first.key);
    expect(await second.runExamples()).toEqual(EXPECTED_DEMO_STATUSES);
    second.pressCtrlC();
    expect(await second.exited).toMatchObject({ status: 0, stderr: '' });
    await expectConnectionRefused(second.redisPort);
  });

  test("--config uses the file's providers, and charges a request that is in flight on Ctrl-C", async () => {
    const cwd = createTempDirectory();
    writeConfig(cwd, 10);
    const first = await startDevCommand([...command, '--config', 'bursar.yaml'], { cwd, env });
    const { usage } = await new OpenAI({ baseURL: first.baseUrl, apiKey: first.key }).chat.completions
      .stream({ ...CHAT_REQUEST, stream_options: { include_usage: true } })
      .once('content', first.pressCtrlC)
      .finalChatCompletion();
    await first.exited;

    const { budgets } = await fetchLimits(await startDevCommand([...command, '--config', 'bursar.yaml'], { cwd, env }));
    expect(budgets).toMatchObject([{ spent: String(usage.total_tokens / 1e6), held: '0' }]);
  });

  test('reports that its port is in use', async () => {
    const port = await occupyPort();
    const { status, stderr } = await runCommand([...BURSAR_COMMAND, 'dev', '--port', port], {
      cwd: createTempDirectory(),
    });
    expect([status, stderr]).toEqual([1, `error: port ${port} is in use; choose another with --port\n`]);
  });
});
