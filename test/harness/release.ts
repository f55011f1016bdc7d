/** Builds the last release from this repository's history, for tests that run it together with the current code. */

import { execFileSync, spawnSync } from 'node:child_process';
import { existsSync, mkdirSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { REPOSITORY_ROOT } from './command.ts';

const RELEASE_COMMIT = 'fb1743a';

/** False in a shallow clone, and in a source archive. */
export function hasReleaseCommit(): boolean {
  return spawnSync('git', ['cat-file', '-e', `${RELEASE_COMMIT}^{commit}`], { cwd: REPOSITORY_ROOT }).status === 0;
}

/** Returns the path of the release's `bursar` command. The build is cached, and uses the release's own lock file. */
export function buildRelease(): string {
  const directory = join(REPOSITORY_ROOT, '.bursar/releases', RELEASE_COMMIT);
  const cliPath = join(directory, 'dist/bursar.js');
  if (existsSync(cliPath)) return cliPath;
  rmSync(directory, { recursive: true, force: true });
  mkdirSync(directory, { recursive: true });
  const archive = execFileSync('git', ['archive', RELEASE_COMMIT], { cwd: REPOSITORY_ROOT, maxBuffer: 2 ** 28 });
  execFileSync('tar', ['-x'], { cwd: directory, input: archive });
  execFileSync('npm', ['run', '--prefix', directory, 'build'], { cwd: directory, stdio: 'pipe' });
  return cliPath;
}
