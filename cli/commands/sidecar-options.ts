import { type Command, Option } from 'commander';
import { createIntegerParser, parseNamespace, parsePort } from '../arguments.ts';

export function addSidecarCommand(program: Command): void {
  program
    .command('sidecar')
    .description('serve the LLM APIs on localhost under the limits of a config file, or of the operator')
    .option('--config <file>', 'YAML or JSON resources; reloaded when it changes')
    .addOption(new Option('--redis <url>', 'the ledger').env('BURSAR_REDIS_URL'))
    .option('-n, --namespace <name>', 'the namespace to serve', parseNamespace, 'default')
    .option('--port <port>', 'the API, on loopback; 0 for any free port', parsePort, 8484)
    .option('--admin-port <port>', 'metrics and probes; 0 for any free port', parsePort, 8485)
    .option('--admin-host <address>', 'where the admin port listens', '127.0.0.1')
    .addOption(
      new Option('--operator <url>', 'take config and Redis from the operator, trusting the CA in BURSAR_OPERATOR_CA')
        .conflicts(['config', 'namespace'])
        // An empty host listens on all interfaces, so that the kubelet and Prometheus can connect.
        .implies({ adminHost: '' }),
    )
    .option('--token-file <file>', "with --operator: the pod's token", '/var/run/secrets/bursar.dev/token')
    .option('--grace-seconds <seconds>', "with --operator: the pod's grace period", createIntegerParser(0, 2 ** 31), 30)
    .action(async (options) =>
      options.operator
        ? (await import('./injected-sidecar.ts')).runInjectedSidecar(options)
        : (await import('./sidecar.ts')).runSidecar(options),
    );
}
