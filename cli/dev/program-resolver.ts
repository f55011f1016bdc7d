/** Finds an external program on PATH, or installs its package into the programs directory without root. */

import { execFile, spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync } from 'node:fs';
import { mkdir, mkdtemp, rm, symlink } from 'node:fs/promises';
import { basename, delimiter, join, resolve } from 'node:path';
import { promisify } from 'node:util';

export interface PackageSource {
  name: string;
  /** The package managers that can install from this source, in order of preference. */
  installers: string[];
  /** Distinguishes this source's packages in the programs directory. */
  directoryPrefix: string;
  /** Installs the package's programs into `directory`/env/bin. Resolves with true on success. */
  installPackage(installer: string, packageSpec: string, directory: string): Promise<boolean>;
}

export interface ProgramSpec {
  source: PackageSource;
  packageSpec: string;
  /** The minimum version that is accepted from PATH. */
  minVersion: string;
  /** The arguments that make the program print its version. Default: `--version`. */
  versionArgs?: string[];
}

/** A large binary read from a cold disk on a busy machine needs several seconds to print its version. */
const VERSION_TIMEOUT_MS = 30_000;

const pendingInstalls = new Map<string, Promise<void>>();

/** Returns the path of `name`: from PATH if it has `minVersion` or later, else from its package, installed once. */
export async function resolveProgram(name: string, spec: ProgramSpec): Promise<string> {
  for (const path of searchPath(name)) {
    if (await hasMinVersion(path, spec)) return path;
  }
  const prefix = join(getProgramsDirectory(), spec.source.directoryPrefix + spec.packageSpec.replace('=', '-'));
  if (!existsSync(prefix)) {
    await pendingInstalls.getOrInsertComputed(prefix, () =>
      installProgram(name, spec, prefix).finally(() => pendingInstalls.delete(prefix)),
    );
  }
  return join(prefix, 'bin', name);
}

export function getProgramsDirectory(): string {
  return resolve(process.env.BURSAR_PROGRAMS_DIR || '.bursar/programs');
}

export function searchPath(name: string): string[] {
  const directories = (process.env.PATH ?? '').split(delimiter).filter(Boolean);
  return directories.map((directory) => resolve(directory, name)).filter((path) => existsSync(path));
}

/** Runs `program` with its output on stderr. Resolves with true if it exits with status 0. */
export async function runInstaller(program: string, args: string[], cwd?: string): Promise<boolean> {
  const [status] = await once(spawn(program, args, { cwd, stdio: ['ignore', 2, 2] }), 'exit');
  return status === 0;
}

async function hasMinVersion(path: string, { versionArgs = ['--version'], minVersion }: ProgramSpec): Promise<boolean> {
  // Some kubectl wrappers contact the current cluster before they print a version, so the kubeconfig is empty.
  const options = { timeout: VERSION_TIMEOUT_MS, env: { ...process.env, KUBECONFIG: '/dev/null' } };
  // Some programs exit with an error after printing their version, and others print it to stderr.
  const { stdout, stderr, code } = await promisify(execFile)(path, versionArgs, options).catch((error) => error);
  const version: string | undefined = (code ? stdout : stdout || stderr)?.match(/\d+\.\d+/)?.[0];
  return version !== undefined && version.localeCompare(minVersion, 'en', { numeric: true }) >= 0;
}

/**
 * Installs into a unique directory and then symlinks `prefix` to it. An interrupted install is therefore never used,
 * and concurrent installs need no lock: the first symlink wins.
 */
async function installProgram(name: string, spec: ProgramSpec, prefix: string): Promise<void> {
  const { source, packageSpec, minVersion } = spec;
  const [installer] = source.installers.flatMap(searchPath);
  if (!installer) {
    throw new Error(
      `${name} ${minVersion} or later is needed. Put it on PATH, or install ${source.installers.join(' or ')} so that Bursar can fetch ${packageSpec} from ${source.name}`,
    );
  }
  process.stderr.write(`Installing ${packageSpec} from ${source.name} into ${getProgramsDirectory()}\n`);
  await mkdir(getProgramsDirectory(), { recursive: true });
  const directory = await mkdtemp(`${prefix}.`);
  try {
    if (!(await source.installPackage(installer, packageSpec, directory))) {
      throw new Error(
        `${basename(installer)} could not install ${packageSpec}. Put ${name} ${minVersion} or later on PATH`,
      );
    }
    await symlink(join(basename(directory), 'env'), prefix);
  } catch (error) {
    await rm(directory, { recursive: true, force: true });
    if (!existsSync(prefix)) throw error;
  }
}
