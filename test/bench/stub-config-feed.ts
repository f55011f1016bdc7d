/** Starts a sidecar with the flags of an injected pod, and a stub of the operator's config feed for it. */

import { once } from 'node:events';
import { readFileSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:https';
import { join } from 'node:path';
import { findFreePort } from '../../cli/dev/ports.ts';
import { loadConfig } from '../../config/file/load.ts';
import { createAuthority, issueCertificate } from '../../operator/services/tls/authority.ts';
import { PROVIDER_KEY } from '../harness/resources.ts';
import { OUTPUT_DIRECTORY, PROXY_CORE, ROOT_DIRECTORY, type ServerProcess, startServer } from './processes.ts';

export async function startStubConfigFeed(configFile: string, redis: ServerProcess) {
  const [config] = loadConfig(readFileSync(configFile), { purpose: 'serve', env: { PROVIDER_KEY } }).configs;
  const update = JSON.stringify({ version: '1', config, redis: { url: `redis://127.0.0.1:${redis.port}` } });
  const authority = await createAuthority();
  const feedServer = createServer(await issueCertificate(authority, ['127.0.0.1']), (_, response) => {
    response.write(`${update}\n`);
  });
  await once(feedServer.listen(0, '127.0.0.1').unref(), 'listening');
  const tokenFile = join(OUTPUT_DIRECTORY, 'token');
  writeFileSync(tokenFile, 'made-up');

  const startSidecar = async (): Promise<ServerProcess> => {
    const port = await findFreePort();
    const command = [process.execPath, '--disable-sigusr1', join(ROOT_DIRECTORY, 'dist/bursar.js'), 'sidecar'];
    const operatorFlags = ['--operator', `https://127.0.0.1:${feedServer.address().port}`, '--token-file', tokenFile];
    const portFlags = ['--port', String(port), '--admin-port', '0', '--admin-host', '127.0.0.1'];
    const env = { BURSAR_OPERATOR_CA: authority.cert };
    return startServer('bursar', PROXY_CORE, port, [...command, ...operatorFlags, ...portFlags], env);
  };
  return { startSidecar };
}
