import type { Plugin } from 'esbuild';

/**
 * An ES import of one of Node's modules evaluates all of its lazy exports. For node:http that loads Node's own copy of
 * undici, which costs 30 ms and 14 MB. A CommonJS wrapper evaluates only the exports that are used.
 */
export const lazyBuiltins: Plugin = {
  name: 'lazy-builtins',
  setup(build) {
    build.onResolve({ filter: /^node:(http|https|tls|util|fs)$/ }, ({ path, kind }) =>
      kind === 'import-statement' ? { path, namespace: 'builtin' } : undefined,
    );
    build.onLoad({ filter: /^/, namespace: 'builtin' }, ({ path }) => ({
      contents: `module.exports = process.getBuiltinModule('${path}');`,
    }));
  },
};
