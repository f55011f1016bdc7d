/** Tests the launcher's Node flags, build reproducibility and the import layer rules. */

import { spawnSync } from 'node:child_process';
import { hash } from 'node:crypto';
import { cpSync, readdirSync, readFileSync, statSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { generateLayerConfig, LAYERS } from '../scripts/layers.ts';
import { createTempDirectory, REPOSITORY_ROOT, runCommand } from './harness/command.ts';

const BUNDLE = join(REPOSITORY_ROOT, 'dist/bursar.js');
const SOURCE_DIRECTORIES = [...LAYERS[''].flat().filter((name) => name !== 'test/'), 'scripts/'];

/** Returns the Node flags of the process in which the launcher runs `bursar COMMAND`. */
async function readNodeFlags(command, userFlags = []) {
  const preloadPath = join(createTempDirectory(), 'preload.cjs');
  writeFileSync(preloadPath, "process.on('exit', () => console.error(JSON.stringify(process.execArgv)));");
  const env = { NODE_OPTIONS: `--require ${JSON.stringify(preloadPath)}` };
  return JSON.parse((await runCommand([process.execPath, ...userFlags, BUNDLE, command, '--help'], { env })).stderr);
}

test.each(['sidecar', 'dev', 'operator'])('bursar %s sets its heap size flags', async (command) => {
  expect(await readNodeFlags(command)).toEqual(
    expect.arrayContaining([
      expect.stringMatching(/^--max-semi-space-size=/),
      expect.stringMatching(/^--max-old-space-size=\d+$/),
    ]),
  );
});

test('a user-supplied Node flag takes precedence, and the other flags are still set', async () => {
  const flags = await readNodeFlags('sidecar', ['--max_semi_space_size=32']);
  expect(flags.filter((flag) => /semi.space/.test(flag))).toEqual(['--max_semi_space_size=32']);
  expect(flags).toContain('--expose-gc');
});

test('a command that is not a server runs with the default flags', async () => {
  expect(await readNodeFlags('check')).toEqual([]);
});

function copySource() {
  const directory = createTempDirectory();
  for (const name of [...SOURCE_DIRECTORIES, 'package.json', 'tsconfig.json', 'biome.json', 'biome.layers.json']) {
    cpSync(join(REPOSITORY_ROOT, name), join(directory, name), { recursive: true });
  }
  symlinkSync(join(REPOSITORY_ROOT, 'node_modules'), join(directory, 'node_modules'));
  return directory;
}

/** Builds the source in `directory`, and returns the result of `describeFile` for each output file, by name. */
async function runBuild(directory, describeFile, wrapperCommand = []) {
  const { status, stderr } = await runCommand([...wrapperCommand, process.execPath, 'scripts/build.ts'], {
    cwd: directory,
  });
  expect(status, stderr).toBe(0);
  const names = readdirSync(join(directory, 'dist'));
  return Object.fromEntries(names.map((name) => [name, describeFile(join(directory, 'dist', name))]));
}

const hashFile = (path) => hash('sha256', readFileSync(path));

test('builds of the same source in two directories produce identical files', async () => {
  const hashes = await runBuild(copySource(), hashFile);
  expect(hashes).toHaveProperty(['bursar.js']);
  expect(await runBuild(copySource(), hashFile)).toEqual(hashes);
});

test('a second build replaces no file, so builds can run concurrently', async () => {
  const directory = copySource();
  const getInode = (path) => statSync(path).ino;
  expect(await runBuild(directory, getInode)).toEqual(await runBuild(directory, getInode));
});

const UNSHARE_FLAGS = ['--net', '--map-root-user'];

test.runIf(spawnSync('unshare', [...UNSHARE_FLAGS, 'true']).status === 0)('builds without a network', async () => {
  expect(await runBuild(copySource(), hashFile, ['unshare', ...UNSHARE_FLAGS])).toHaveProperty(['bursar.js']);
});

test('biome.layers.json is up to date; `npm run layers` writes it', () => {
  expect(readFileSync(join(REPOSITORY_ROOT, 'biome.layers.json'), 'utf8')).toBe(generateLayerConfig());
});

test.each([
  ['core/probe.ts', '../crds/kinds.ts', true],
  ['console/probe.ts', '../ledger/records.ts', true],
  ['sidecar/http/probe.ts', '../routing/plan.ts', true],
  ['sidecar/providers/openai/probe.ts', '../../routes/index.ts', true],
  ['sidecar/routing/probe.ts', '../../kube/client.ts', true],
  ['operator/services/probe.ts', '../api/server.ts', true],
  ['operator/webhooks/probe.ts', '../api/server.ts', true],
  ['sidecar/routing/probe.ts', '../http/server.ts', false],
  ['operator/api/probe.ts', '../../core/api/usage.ts', false],
])('a type import in %s from %s is a lint error: %s', async (path, specifier, isForbidden) => {
  const directory = copySource();
  writeFileSync(join(directory, path), `import type { Probe } from '${specifier}';\n\nexport type Alias = Probe;\n`);
  const lintCommand = ['node_modules/.bin/biome', 'lint', '--vcs-enabled=false', '--only=style/noRestrictedImports'];
  const { status, stderr } = await runCommand([...lintCommand, path], { cwd: directory });
  expect([status, stderr.includes('may import only lower layers')]).toEqual(isForbidden ? [1, true] : [0, false]);
});
