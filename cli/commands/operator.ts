import { type Command, InvalidArgumentError, Option } from 'commander';
import { parseRedisUrl } from '../../ledger/redis/url.ts';
import type { Settings, SidecarTemplate } from '../../operator/settings.ts';
import { createIntegerParser, parsePort } from '../arguments.ts';

/** Commander passes the previous value as a second argument, which JSON.parse would treat as a reviver. */
const parseJson = (text: string): unknown => JSON.parse(text);

export function addOperatorCommand(program: Command): void {
  program
    .command('operator')
    .description('run the operator, with the in-cluster service account or KUBECONFIG; the Helm chart does this')
    .requiredOption('--namespace <name>', 'the namespace of its Secrets, Service and Lease')
    .addOption(
      new Option('--redis-url <url>', 'the Redis that stores the ledger').env('BURSAR_REDIS_URL').makeOptionMandatory(),
    )
    .option('--redis-password-secret <name>', "a Secret with Redis' password, created if missing")
    .addOption(new Option('--redis-ca <pem>', "the CA bundle that verifies Redis' certificate").env('BURSAR_REDIS_CA'))
    .addOption(
      new Option('--redis-users <kind>', 'how sidecars authenticate to Redis')
        .choices(['managed', 'supplied', 'shared'])
        .default('managed'),
    )
    .requiredOption('--sidecar <json>', 'the image, resources and env of injected sidecars', parseSidecarTemplate)
    .option('--oidc <json>', "the management API's OIDC issuer, as the chart's managementApi.oidc", parseJson)
    .option('--console-client <json>', "the console's OIDC client, as the chart's console.oidc", parseJson)
    .option('--name <name>', 'the name of its Service, Lease and webhook configurations', 'bursar')
    .option('--port <port>', 'the TLS port, for webhooks and sidecar config', parsePort, 8443)
    .option('--service-port <port>', "its Service's port", parsePort, 443)
    .option('--admin-port <port>', 'the port for metrics and probes', parsePort, 8080)
    .option('--bind-address <address>', 'the address to listen on (default: all interfaces)')
    .option('--lease-seconds <seconds>', 'the duration of the leader election Lease', createIntegerParser(3, 120), 15)
    .addOption(new Option('--log-level <level>').choices(['debug', 'info', 'warn', 'error']).default('info'))
    .action(runOperator);
}

async function runOperator(settings: Settings): Promise<void> {
  // Not a commander argument parser, whose error would print the URL with its password.
  parseRedisUrl(settings.redisUrl);
  const { startOperator } = await import('../../operator/main.ts');
  let stop = async (): Promise<void> => {};
  for (const signal of ['SIGTERM', 'SIGINT']) process.once(signal, () => stop().then(() => process.exit(0)));
  stop = await startOperator(settings);
}

function parseSidecarTemplate(text: string): SidecarTemplate {
  try {
    const template = JSON.parse(text);
    if (typeof template.image === 'string') return template;
  } catch {
    // Invalid JSON gets the same error as a missing image.
  }
  throw new InvalidArgumentError('Expected JSON such as {"image": "bursar:0.1.0"}.');
}
