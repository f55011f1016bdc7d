import { ClusterClient, type ClusterOptions } from '../cluster/client.ts';
import { printJson, printLines } from '../output.ts';

export async function revokeKey(name: string, options: ClusterOptions): Promise<void> {
  const cluster = new ClusterClient(options);
  const key = await cluster.patch('ApiKey', name, { spec: { revoked: true } });
  if (options.output) return printJson(key);
  printLines([
    `ApiKey ${name} ${cluster.namespacePhrase} is revoked. If its manifest is in git, set spec.revoked there too.`,
  ]);
}
