import { getProgramsDirectory } from '../../cli/dev/program-resolver.ts';
import { findProgram, PROGRAM_NAMES } from './programs.ts';

const BENCHMARK_PROGRAMS = ['nginx', 'wrk'];

/** Global setup: installs the programs first, so that no download counts against a test's timeout. */
export default async function installPrograms(): Promise<void> {
  // An absolute path, so that commands run in other working directories find the same programs.
  process.env.BURSAR_PROGRAMS_DIR = getProgramsDirectory();
  for (const name of PROGRAM_NAMES.filter((name) => !BENCHMARK_PROGRAMS.includes(name))) {
    // A missing program should fail only the tests that use it.
    await findProgram(name).catch((error: Error) => console.error(error.message));
  }
}
