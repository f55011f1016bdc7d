import { defineConfig } from 'vitest/config';

export default defineConfig({
  test: {
    include: ['{cli,console,operator,sidecar,kube,ledger,pricing,config,crds,core,test}/**/*.test.ts'],
    globalSetup: [
      'test/harness/cluster-build.ts',
      'test/harness/install-programs.ts',
      'test/harness/redis-server-setup.ts',
    ],
    // Node loads the built bundle as it ships, without Vite's transforms.
    server: { deps: { external: [/\/dist\//] } },
    // Suites start real servers, which is slow on a busy two-core machine. No test asserts on speed.
    testTimeout: 60_000,
    hookTimeout: 180_000,
    maxWorkers: 3,
  },
});
