/** Declares the commands that connect to a cluster. They also run as `kubectl bursar`. */

import { type Command, InvalidArgumentError, Option } from 'commander';
import { DIMENSIONS_HELP, parseDimensions } from '../../core/api/dimensions.ts';
import { REQUEST_ID_HELP, REQUEST_ID_PATTERN } from '../../core/request-id.ts';
import { createIntegerParser, parseNamespace } from '../arguments.ts';

interface ClusterCommandSettings {
  /** Adds `-A`. */
  allNamespaces?: boolean;
  /** Whether the command covers every readable organization when `-n` is omitted. */
  defaultsToAllNamespaces?: boolean;
  /** The values that `-o` accepts. Default: json. */
  outputFormats?: string[] | undefined;
}

/** Adds a command with kubectl's flags. Its action must use `import()`, to load the Kubernetes client only on demand. */
function addClusterCommand(parent: Command, name: string, settings: ClusterCommandSettings = {}): Command {
  const defaultNamespaceHelp = settings.defaultsToAllNamespaces ? 'all that you may read' : "the context's namespace";
  const command = parent
    .command(name)
    .option('-n, --namespace <name>', `the organization (default: ${defaultNamespaceHelp})`, parseNamespace)
    .option('--context <name>', 'the kubeconfig context (default: the current one)')
    .option('--kubeconfig <file>', 'default: KUBECONFIG, or ~/.kube/config')
    .addOption(
      new Option('-o, --output <format>', 'machine-readable output format').choices(settings.outputFormats ?? ['json']),
    );
  return settings.allNamespaces ? command.option('-A, --all-namespaces', 'every organization') : command;
}

/** `keyCommand` is `bursar key`, the parent of `key revoke`. */
export function addResourceCommands(program: Command, keyCommand: Command): void {
  addClusterCommand(program, 'status', { allNamespaces: true })
    .description('show the wallet, budgets and rate limits of an organization')
    .action(async (options) => (await import('./status.ts')).showStatus(options));

  addClusterCommand(program, 'approvals', { allNamespaces: true })
    .description('list pending approval requests, or show one')
    .argument('[request]', "an ApprovalRequest's name")
    .option('--all', 'include requests that are no longer pending')
    .action(async (name, options) => (await import('./approvals.ts')).showApprovals(name, options));

  addClusterCommand(program, 'approve')
    .description('show a change and, after confirmation, vote to approve it')
    .argument('<request>', "the ApprovalRequest's name")
    .option('--reason <text>', 'stored with the vote')
    .option('-y, --yes', 'skip the confirmation prompt')
    .action(async (name, options) => (await import('./vote.ts')).castVote('approve', name, options));

  addClusterCommand(program, 'deny')
    .description('vote to deny a change, which closes its request')
    .argument('<request>', "the ApprovalRequest's name")
    .requiredOption('--reason <text>', 'shown to the requester')
    .action(async (name, options) => (await import('./vote.ts')).castVote('deny', name, options));

  addClusterCommand(keyCommand, 'revoke')
    .description('make every sidecar reject a key')
    .argument('<name>', "the ApiKey's name")
    .action(async (name, options) => (await import('./key-revoke.ts')).revokeKey(name, options));
}

/** These commands query the operator. By default they cover every organization that the user may read. */
export function addSpendCommands(program: Command): void {
  const addCommand = (name: string, outputFormats?: string[]): Command =>
    addClusterCommand(program, name, { allNamespaces: true, defaultsToAllNamespaces: true, outputFormats });

  addCommand('report', ['csv', 'json'])
    .description('show what was spent in a month, for chargeback')
    .addOption(
      new Option('--month <yyyy-mm>', 'in UTC (default: this month)').argParser(parseMonth).conflicts(['from', 'to']),
    )
    .option('--from <yyyy-mm-dd>', 'the first day, instead of --month', parseDay)
    .option('--to <yyyy-mm-dd>', 'the last day (default: today)', parseDay)
    .option('--by <names>', `${DIMENSIONS_HELP} (default: organization)`, collectDimensions)
    .action(async (options) => (await import('./report.ts')).showReport(options));

  addCommand('top')
    .description('show which workloads are spending now')
    .option('--window <seconds>', 'the window over which rates are averaged', createIntegerParser(10, 3600), 300)
    .option('--once', 'print one table, even on a terminal')
    .action(async (options) => (await import('./top.ts')).showTop(options));

  addCommand('requests')
    .description('list the latest requests')
    .option('--failed', 'list only failed requests')
    .option('--limit <count>', 'the maximum number of requests', createIntegerParser(1, 1000), 20)
    .action(async (options) => (await import('./requests.ts')).showRequests(options));

  addCommand('request')
    .description("show one request's attempts, usage and cost")
    .argument('<id>', 'from the X-Request-Id header, or an error', parseRequestId)
    .action(async (id, options) => (await import('./requests.ts')).showRequest(id, options));

  addCommand('doctor')
    .description('check the installation and its organizations, and suggest a fix for each finding')
    .action(async (options) => (await import('./doctor.ts')).showDiagnosis(options));
}

function parseMonth(text: string): string {
  if (/^\d{4}-(0[1-9]|1[0-2])$/.test(text)) return text;
  throw new InvalidArgumentError('Expected a year and a month, such as 2027-01.');
}

function parseDay(text: string): string {
  // The round trip rejects days such as 30 February, which Date rolls over into March.
  if (/^\d{4}-\d\d-\d\d$/.test(text) && new Date(text).toJSON()?.startsWith(text)) return text;
  throw new InvalidArgumentError('Expected a valid date, such as 2027-01-31.');
}

/** Accumulates the dimensions of repeated `--by` flags. */
function collectDimensions(text: string, previous: string[] = []): string[] {
  const dimensions = parseDimensions(text);
  if (dimensions) return [...previous, ...dimensions];
  throw new InvalidArgumentError(`Expected ${DIMENSIONS_HELP}.`);
}

function parseRequestId(text: string): string {
  const id = text.trim().toUpperCase().replace(/^REQ_/, 'req_');
  if (REQUEST_ID_PATTERN.test(id)) return id;
  throw new InvalidArgumentError(`Expected ${REQUEST_ID_HELP}.`);
}
