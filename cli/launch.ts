#!/usr/bin/env node
/**
 * The entry point of the `bursar` command. Heap sizes can be set only when Node starts, so a server command
 * replaces its process once, except on Windows.
 */

const MIN_NODE_MAJOR = 26;
const nodeMajor = Number.parseInt(process.versions.node, 10);
/** Threads share one malloc arena, and a freed buffer of 4 MiB or more is returned to the system at once. */
const GLIBC_TUNABLES = ['arena_max=1', 'mmap_threshold=4194304', 'trim_threshold=4194304']
  .map((setting) => `glibc.malloc.${setting}`)
  .join(':');

// V8 sizes its heap for the machine, and lets a large heap grow to four times its live data between collections.
// Without a container limit, constrainedMemory() is 0 or more than the machine has.
const containerLimitBytes = process.constrainedMemory();
const hasContainerLimit =
  containerLimitBytes > 0 && containerLimitBytes < process.getBuiltinModule('node:os').totalmem();
const OLD_SPACE_FLAG = `--max-old-space-size=${hasContainerLimit ? Math.floor(containerLimitBytes / 2 ** 20) : 1024}`;
// After a burst of concurrent requests V8 would allocate every later request in the old generation, which nearly
// doubles its CPU time. V8's flags can change between releases, and Node does not start with an unknown one.
const PRETENURING_FLAGS = nodeMajor === MIN_NODE_MAJOR ? ['--no-allocation-site-pretenuring'] : [];
// sidecar/gc-trigger.ts needs --expose-gc.
const SIDECAR_FLAGS = [OLD_SPACE_FLAG, '--max-semi-space-size=8', '--expose-gc', ...PRETENURING_FLAGS];
const NODE_FLAGS_BY_COMMAND: ReadonlyMap<string, string[]> = new Map([
  ['sidecar', SIDECAR_FLAGS],
  ['dev', SIDECAR_FLAGS],
  ['operator', [OLD_SPACE_FLAG, '--max-semi-space-size=4']],
]);

if (nodeMajor < MIN_NODE_MAJOR) {
  console.error(`bursar needs Node ${MIN_NODE_MAJOR} or later, and this is ${process.versions.node}`);
  process.exit(1);
}

const [nodePath = process.execPath, ...scriptArguments] = process.argv;
const getFlagName = (flag: string): string => flag.replaceAll('_', '-').replace(/=.*/, '');
// A flag that the user has set takes precedence. After the exec every flag is set, which ends the recursion.
const givenFlags = [...process.execArgv, ...(process.env.NODE_OPTIONS ?? '').split(' ')].map(getFlagName);
const missingFlags = NODE_FLAGS_BY_COMMAND.get(scriptArguments[1] ?? '')?.filter(
  (flag) => !givenFlags.includes(getFlagName(flag)),
);
if (missingFlags?.length && process.platform !== 'win32') {
  const argv = [nodePath, ...missingFlags, ...process.execArgv, ...scriptArguments];
  process.execve?.(process.execPath, argv, { GLIBC_TUNABLES, ...process.env });
}

await import('./main.ts');
