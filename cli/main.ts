/**
 * Declares the commands. `bursar sidecar` starts here, so each action imports its implementation dynamically: nothing
 * that this file imports statically may load zod, yaml or the Kubernetes client.
 */

import { Command } from 'commander';
import manifest from '../package.json' with { type: 'json' };
import { parseNamespace, parsePort } from './arguments.ts';
import { addResourceCommands, addSpendCommands } from './commands/cluster-options.ts';
import { addOperatorCommand } from './commands/operator.ts';
import { addSidecarCommand } from './commands/sidecar-options.ts';

/** Commander's errors quote unrecognized arguments, which may contain an API key or a URL with a password. */
function redactArguments(message: string): string {
  return message.replace(/(too many arguments.*? got \d+):.*/, '$1.').replace(/(unknown option '[^=']*)=.*'/, "$1'");
}

const program = new Command('bursar')
  .description(manifest.description)
  .version(manifest.version)
  .configureOutput({ outputError: (text, write) => write(`${redactArguments(text.trim().replaceAll('\n', ' '))}\n`) });

program
  .command('dev')
  .description('run a sidecar with its own Redis and, without --config, a simulated provider')
  .option('--config <file>', 'use the providers and limits in this file')
  .option('-n, --namespace <name>', "the file's namespace to serve (default: default)", parseNamespace)
  .option('--port <port>', 'the API port, on loopback; 0 for any free port', parsePort, 8484)
  .option('--admin-port <port>', 'for metrics and probes (default: 8485, or with --port any free port)', parsePort)
  .action(async (options) => (await import('./commands/dev.ts')).runDev(options));

addSidecarCommand(program);

program
  .command('check')
  .description('validate a config file')
  .argument('<file>', 'YAML or JSON resources, or - for standard input')
  .option('-n, --namespace <name>', 'the namespace to validate (default: all in the file)', parseNamespace)
  .action(async (file, options) => (await import('./commands/check.ts')).checkConfigFile(file, options));

const keyCommand = program.command('key').description('manage API keys');
keyCommand
  .command('create')
  .description('generate a key; print it once to standard error, and its ApiKey manifest to standard output')
  .argument('<name>', "the ApiKey's name")
  .option('-n, --namespace <name>', "the ApiKey's namespace", parseNamespace)
  .action(async (name, options) => (await import('./commands/key-create.ts')).createKey(name, options));

addResourceCommands(program, keyCommand);
addSpendCommands(program);
addOperatorCommand(program);

// EPIPE is expected when a consumer such as `head` closes the pipe early.
process.stdout.on('error', (error: NodeJS.ErrnoException) => {
  if (error.code !== 'EPIPE') throw error;
});

await program.parseAsync().catch((error) => program.error(`error: ${error instanceof Error ? error.message : error}`));
