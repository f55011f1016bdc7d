/** Bundles the browser code. */

import { basename } from 'node:path';
import { fileURLToPath } from 'node:url';
import { build } from 'esbuild';

/** Returns the contents of each file that the console serves, by file name. */
export async function bundleConsole(): Promise<Map<string, Uint8Array>> {
  const { outputFiles } = await build({
    absWorkingDir: fileURLToPath(new URL('../console', import.meta.url)),
    entryPoints: ['main.tsx', 'shell/page.html', 'shell/logo.svg'].map((path) => ({ in: path, out: 'console' })),
    loader: { '.html': 'copy', '.svg': 'copy' },
    outdir: 'dist',
    write: false,
    bundle: true,
    format: 'esm',
    target: 'es2022',
    minify: true,
    logLevel: 'warning',
  });
  return new Map(outputFiles.map(({ path, contents }) => [basename(path), contents]));
}
