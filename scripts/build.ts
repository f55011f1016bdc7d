/** Builds dist/ as one flat directory, so that every module finds the Lua scripts and assets next to its own file. */

import { existsSync, globSync, mkdirSync, readdirSync, readFileSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { basename, join } from 'node:path';
import { build } from 'esbuild';
import { bundleConsole } from './bundle-console.ts';
import { lazyBuiltins } from './lazy-builtins.ts';

const { outputFiles } = await build({
  entryPoints: { bursar: 'cli/launch.ts', sidecar: 'sidecar/main.ts', 'load-worker': 'config/file/load-worker.ts' },
  outdir: 'dist',
  write: false,
  bundle: true,
  splitting: true,
  format: 'esm',
  platform: 'node',
  target: 'node26',
  // V8 keeps source text in memory. Identifiers are not minified, so that stack traces stay readable.
  minifyWhitespace: true,
  minifySyntax: true,
  legalComments: 'linked',
  // The CommonJS libraries in the bundle call require() for Node's built-in modules.
  banner: { js: "const require = process.getBuiltinModule('node:module').createRequire(import.meta.url);" },
  plugins: [lazyBuiltins],
  logLevel: 'warning',
});

const files: Map<string, Uint8Array> = new Map([
  ...outputFiles.map(({ path, contents }) => [basename(path), contents] as const),
  ...globSync('ledger/scripts/*.lua').map((path) => [basename(path), readFileSync(path)] as const),
  ...(await bundleConsole()),
]);

/** Processes may be running from dist/, so a file is replaced atomically, and only if its contents differ. */
function writeOutputFile(name: string, contents: Uint8Array): void {
  const path = join('dist', name);
  if (existsSync(path) && readFileSync(path).equals(contents)) return;
  writeFileSync(`${path}.${process.pid}`, contents, { mode: name === 'bursar.js' ? 0o755 : 0o644 });
  renameSync(`${path}.${process.pid}`, path);
}

mkdirSync('dist', { recursive: true });
for (const [name, contents] of files) writeOutputFile(name, contents);
for (const name of readdirSync('dist')) {
  if (!files.has(name)) rmSync(join('dist', name), { recursive: true, force: true });
}
