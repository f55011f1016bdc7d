import { mkdirSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { createTempDirectory, runCommand, startCommand } from './command.ts';

/** Creates a PATH that contains only the given shell scripts, and a command that looks up kubectl on it. */
function createEnvironment(scripts) {
  const cwd = createTempDirectory();
  const bin = join(cwd, 'bin');
  mkdirSync(bin);
  const addScript = (name, script) =>
    writeFileSync(join(bin, name), `#!/bin/sh\nPATH=/usr/bin:/bin\n${script}\n`, { mode: 0o755 });
  for (const [name, script] of Object.entries(scripts)) addScript(name, script);
  const script = `import { findProgram } from '${new URL('programs.ts', import.meta.url)}';
    console.log(await findProgram('kubectl').catch((error) => error.message));`;
  const invocation = [
    [process.execPath, '--input-type=module', '-e', script],
    { cwd, env: { PATH: bin, BURSAR_PROGRAMS_DIR: '' } },
  ];
  return { cwd, addScript, invocation, findKubectl: async () => (await runCommand(...invocation)).stdout.trim() };
}

/** A mock installer. Its fourth argument is the installation prefix. */
const INSTALLER = 'echo "$@" >>calls; mkdir -p "$4/bin"; echo complete >"$4/bin/kubectl"';

test('a recent program on PATH is used', async () => {
  const { cwd, findKubectl } = createEnvironment({ kubectl: 'echo Client Version: v1.100.0' });
  expect(await findKubectl()).toBe(join(cwd, 'bin/kubectl'));
});

test.each(['echo Client Version: v1.9.0', 'exit 1'])(
  'a program on PATH that runs `%s` is replaced by one install',
  async (kubectl) => {
    const { cwd, findKubectl } = createEnvironment({ kubectl, conda: INSTALLER });
    for (const _ of [1, 2])
      expect(await findKubectl()).toBe(join(cwd, '.bursar/programs/kubernetes-client-1.34.3/bin/kubectl'));
    expect(readFileSync(join(cwd, 'calls'), 'utf8')).toMatch(/^.* --override-channels -c conda-forge \S+=1.34.3\n$/);
  },
);

test('concurrent installs leave one copy', async () => {
  const { cwd, findKubectl } = createEnvironment({
    micromamba: `${INSTALLER}; until [ $(wc -l <calls) -eq 3 ]; do sleep 0.05; done`,
  });
  const paths = await Promise.all([findKubectl(), findKubectl(), findKubectl()]);
  expect(paths.map((path) => readFileSync(path, 'utf8'))).toEqual(['complete\n', 'complete\n', 'complete\n']);
  expect(readdirSync(join(cwd, '.bursar/programs'))).toHaveLength(2);
});

test('an interrupted install is not used', async () => {
  const { addScript, invocation, findKubectl } = createEnvironment({
    micromamba: 'mkdir -p "$4/bin"; echo partial >"$4/bin/kubectl"; kill -9 $PPID',
  });
  await startCommand(...invocation).exited;
  addScript('micromamba', INSTALLER);
  expect(readFileSync(await findKubectl(), 'utf8')).toBe('complete\n');
});

test('with no installer, the error names the programs to install', async () => {
  expect(await createEnvironment({}).findKubectl()).toMatch(/^kubectl 1.33 or later is needed.*micromamba or conda.*$/);
});
