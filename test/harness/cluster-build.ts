import { execFileSync } from 'node:child_process';
import { join } from 'node:path';

/** Global setup: builds dist/, which the suites run, so that a suite run alone never tests a stale bundle. */
export default function buildBundle(): void {
  execFileSync(process.execPath, ['scripts/build.ts'], { cwd: join(import.meta.dirname, '../..'), stdio: 'inherit' });
}
