/** Tests the npm package, installed outside the checkout. */

import { cpSync, existsSync, mkdirSync, readdirSync, writeFileSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { expect, test } from 'vitest';
import { ASSET_NAMES } from '../operator/api/console/assets.ts';
import { createTempDirectory, REPOSITORY_ROOT, runCommand, startCommand, startDevCommand } from './harness/command.ts';
import { startRedis } from './harness/redis.ts';

/** npm may have to download every dependency. */
const TIMEOUT_MS = 300_000;

/** Excludes the checkout's node_modules/.bin. */
const PATH = process.env.PATH.split(delimiter)
  .filter((directory) => !directory.includes('node_modules'))
  .join(delimiter);

/** Runs with the machine's npm settings, but without those that `npm test` adds for this project. */
async function runSuccessfully(cwd, ...command) {
  const variables = Object.entries(process.env).filter(
    ([name]) => !/^(GIT_|npm_(?!config_(registry|cache)$))/.test(name),
  );
  const { status, stdout, stderr } = await runCommand(command, {
    cwd,
    env: { ...Object.fromEntries(variables), PATH },
  });
  expect(status, stderr).toBe(0);
  return stdout.trim();
}

async function installAndVerify(source) {
  const cwd = createTempDirectory();
  writeFileSync(join(cwd, 'package.json'), '{}');
  await runSuccessfully(cwd, 'npm', 'install', '--prefer-offline', '--no-audit', '--no-fund', source);
  const bursar = join(cwd, 'node_modules/.bin/bursar');
  const options = { cwd, env: { PATH } };
  expect(readdirSync(join(cwd, 'node_modules/bursar/dist'))).toEqual(expect.arrayContaining(ASSET_NAMES));

  const dev = await startDevCommand([bursar, 'dev', '--port', '0'], options);
  expect(await dev.runExamples()).toEqual(['200', '200 replayed', '429', '402']);

  const { stdout: manifest, stderr } = await runCommand([bursar, 'key', 'create', 'batch'], options);
  const config = await runSuccessfully(cwd, 'cat', '.bursar/dev/simulated.yaml');
  writeFileSync(join(cwd, 'bursar.yaml'), config + manifest);
  const redis = await startRedis();
  try {
    const flags = ['--config', 'bursar.yaml', '--redis', redis.url, '--port', '0', '--admin-port', '0'];
    const sidecar = startCommand([bursar, 'sidecar', ...flags], options);
    const [, port] = await sidecar.waitForOutput(/"port":(\d+),/);
    const response = await fetch(`http://127.0.0.1:${port}/v1/chat/completions`, {
      method: 'POST',
      headers: { authorization: `Bearer ${stderr.match(/bsk_\w+/)[0]}`, 'content-type': 'application/json' },
      body: JSON.stringify({ model: 'simulated', messages: [{ role: 'user', content: 'Hello' }] }),
    });
    expect([response.status, response.headers.get('x-bursar-cost')]).toEqual([200, '0.000065']);
    sidecar.child.kill();
    await sidecar.exited;
  } finally {
    await redis.stop();
  }
}

test('on an older Node, the command reports the required version', async () => {
  const versionOverride = `data:text/javascript,Object.defineProperty(process.versions, 'node', { value: '24.1.0' })`;
  const { status, stderr } = await runCommand([
    process.execPath,
    '--import',
    versionOverride,
    join(REPOSITORY_ROOT, 'dist/bursar.js'),
    '--help',
  ]);
  expect([status, stderr]).toEqual([1, 'bursar needs Node 26 or later, and this is 24.1.0\n']);
});

test('works when installed from npm pack', { timeout: TIMEOUT_MS }, async () => {
  const directory = createTempDirectory();
  const tarball = await runSuccessfully(REPOSITORY_ROOT, 'npm', 'pack', '--silent', '--pack-destination', directory);
  await installAndVerify(join(directory, tarball));
});

test.runIf(existsSync(join(REPOSITORY_ROOT, '.git')))(
  'works when installed from a git URL',
  { timeout: TIMEOUT_MS },
  async () => {
    // The working tree is copied into a new repository, so that the test includes uncommitted changes.
    const repository = join(createTempDirectory(), 'bursar');
    mkdirSync(repository);
    const files = await runSuccessfully(
      REPOSITORY_ROOT,
      'git',
      'ls-files',
      '--cached',
      '--others',
      '--exclude-standard',
    );
    for (const file of files.split('\n')) {
      if (existsSync(join(REPOSITORY_ROOT, file))) cpSync(join(REPOSITORY_ROOT, file), join(repository, file));
    }
    const runGit = (...args) =>
      runSuccessfully(repository, 'git', '-c', 'user.name=test', '-c', 'user.email=test@localhost', ...args);
    await runGit('init');
    await runGit('add', '.');
    await runGit('commit', '--no-gpg-sign', '--no-verify', '--message', 'Test');
    await installAndVerify(`git+file://${repository}`);
  },
);
