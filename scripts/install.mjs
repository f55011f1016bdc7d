/**
 * Runs `npm ci` if node_modules is missing or differs from the lock file. It runs before any dependency is installed,
 * and it is plain JavaScript so that npm can report an unsupported Node version.
 */

import { spawnSync } from 'node:child_process';
import { existsSync, readFileSync } from 'node:fs';

/** @returns {Record<string, { version: string, optional?: boolean }>} */
function readLockedPackages(/** @type {string} */ lockFile) {
  return existsSync(lockFile) ? JSON.parse(readFileSync(lockFile, 'utf8')).packages : {};
}

const installedPackages = readLockedPackages('node_modules/.package-lock.json');
const isCurrent = Object.entries(readLockedPackages('package-lock.json')).every(
  ([path, { version, optional }]) => path === '' || optional || installedPackages[path]?.version === version,
);

if (!isCurrent) {
  console.error('Installing dependencies');
  // The npm that runs this script exports its own flags to child processes, such as --global or --dry-run.
  const overrideFlags = ['--global=false', '--prefix=.', '--include=dev', '--no-dry-run'];
  const quietFlags = ['--no-audit', '--no-fund', '--loglevel=error'];
  process.exitCode = spawnSync('npm', ['ci', ...overrideFlags, ...quietFlags], { stdio: ['ignore', 2, 2] }).status ?? 1;
}
