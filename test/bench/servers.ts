/** Starts the mock providers, Redis and the three proxies under comparison: Bursar, Portkey and nginx. */

import { execFileSync } from 'node:child_process';
import { existsSync, mkdirSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { findFreePort } from '../../cli/dev/ports.ts';
import { findProgram } from '../harness/programs.ts';
import {
  API_KEY,
  buildApiKey,
  buildBudget,
  buildManifest,
  buildModel,
  buildProvider,
  buildRateLimit,
  buildWallet,
  type Manifest,
  PROVIDER_KEY,
} from '../harness/resources.ts';
import { formatOrigin, writeProviderCertificate } from './certificates.ts';
import { buildResponseBodies } from './payloads.ts';
import {
  LOAD_CORE,
  OUTPUT_DIRECTORY,
  PROXY_CORE,
  ROOT_DIRECTORY,
  type ServerProcess,
  startServer,
} from './processes.ts';

const PORTKEY_DIRECTORY = join(OUTPUT_DIRECTORY, 'portkey');
const PORTKEY_MAIN = join(PORTKEY_DIRECTORY, 'node_modules/@portkey-ai/gateway/build/start-server.js');
export const LARGE_CONFIG_KEY_COUNT = 10_000;

export function installPortkey(): void {
  if (existsSync(PORTKEY_MAIN)) return;
  // Pin the versions in Portkey's own lock file, since its streaming fails with newer ones.
  const overrides = { hono: '4.9.7', '@hono/node-server': '1.13.5' };
  mkdirSync(PORTKEY_DIRECTORY, { recursive: true });
  writeFileSync(
    join(PORTKEY_DIRECTORY, 'package.json'),
    JSON.stringify({ dependencies: { '@portkey-ai/gateway': '1.15.2' }, overrides }),
  );
  execFileSync('npm', ['install', '--ignore-scripts', '--no-audit', '--prefix', PORTKEY_DIRECTORY], {
    stdio: ['ignore', 2, 2],
  });
}

export async function startPortkey(caEnv = {}): Promise<ServerProcess> {
  const port = await findFreePort();
  const command = [process.execPath, PORTKEY_MAIN, `--port=${port}`, '--headless'];
  return startServer('portkey', PROXY_CORE, port, command, { NODE_ENV: 'production', ...caEnv });
}

async function startNginx(
  name: string,
  core: string,
  location: string,
  upstream = '',
  tls = false,
): Promise<ServerProcess> {
  const port = await findFreePort();
  const tempPathDirectives = ['client_body', 'proxy', 'fastcgi', 'uwsgi', 'scgi'].map(
    (kind) => `${kind}_temp_path ${OUTPUT_DIRECTORY};`,
  );
  const config = `daemon off; master_process off; user root; pid ${join(OUTPUT_DIRECTORY, name)}.pid;
    events { worker_connections 16000; }
    http { access_log off; keepalive_requests 100000000; client_max_body_size 32m; client_body_buffer_size 1m;
      sendfile on; default_type application/json; ${tempPathDirectives.join(' ')} ${upstream}
      server { listen 127.0.0.1:${port} backlog=8192${tls ? ' ssl' : ''}; ${location} } }`;
  writeFileSync(join(OUTPUT_DIRECTORY, `${name}.conf`), config);
  return startServer(name, core, port, [
    await findProgram('nginx'),
    '-e',
    'stderr',
    '-c',
    join(OUTPUT_DIRECTORY, `${name}.conf`),
  ]);
}

/** Serves static responses with nginx, which costs a few microseconds per request, so the proxy is the bottleneck. */
export async function startStaticProvider(tls = false): Promise<ServerProcess> {
  for (const [path, body] of Object.entries(buildResponseBodies())) {
    mkdirSync(dirname(join(OUTPUT_DIRECTORY, 'responses', path)), { recursive: true });
    writeFileSync(join(OUTPUT_DIRECTORY, 'responses', path), body);
  }
  const fileDirectives = `root ${join(OUTPUT_DIRECTORY, 'responses')}; open_file_cache max=100; etag off; tcp_nopush on; error_page 405 =200 $uri;`;
  const pemFile = tls && (await writeProviderCertificate());
  const tlsDirectives = pemFile
    ? `ssl_certificate ${pemFile}; ssl_certificate_key ${pemFile}; ssl_protocols TLSv1.3;`
    : '';
  const location = `${tlsDirectives} ${fileDirectives} location /v1/audio/speech { default_type audio/mpeg; }`;
  return startNginx('provider', LOAD_CORE, location, '', tls);
}

export async function startStreamProvider(intervalMs: number, frameCount = 64, tls = false): Promise<ServerProcess> {
  const port = await findFreePort();
  const command = [
    process.execPath,
    join(import.meta.dirname, 'stream-provider.ts'),
    String(port),
    String(intervalMs),
    String(frameCount),
    ...(tls ? [await writeProviderCertificate()] : []),
  ];
  return startServer('stream-provider', LOAD_CORE, port, command);
}

export function startNginxProxy(providerPort: number, buffering: boolean): Promise<ServerProcess> {
  const proxyDirectives = `proxy_pass http://provider; proxy_http_version 1.1; proxy_set_header Connection "";`;
  const upstream = `upstream provider { server 127.0.0.1:${providerPort}; keepalive 1000; keepalive_requests 100000000; }`;
  const location = `location / { ${proxyDirectives} proxy_buffering ${buffering ? 'on' : 'off'}; proxy_max_temp_file_size 0; }`;
  return startNginx('nginx', PROXY_CORE, location, upstream);
}

export async function startBenchRedis(): Promise<ServerProcess> {
  const port = await findFreePort();
  const command = [
    await findProgram('redis-server'),
    '--port',
    String(port),
    '--bind',
    '127.0.0.1',
    '--save',
    '',
    '--dir',
    OUTPUT_DIRECTORY,
  ];
  return startServer('redis', LOAD_CORE, port, command);
}

/**
 * Writes a config with a Wallet, a Budget, and request and token rate limits, at catalogue prices. Returns its path.
 * With `large`, the config has 10,000 keys and 200 budgets, 5 of which match each request.
 */
export function writeConfig(
  providerPort: number,
  { large = false, tls = false, extraManifests = [] as Manifest[] } = {},
): string {
  const origin = formatOrigin(providerPort, tls);
  const unreachableLimit = { limit: 1_000_000_000_000, per: 'minute' };
  const speechEndpoints = [{ provider: 'openai', model: 'tts-1', price: { perMillionCharacters: 15 } }];
  const manifests = [
    buildProvider('openai', origin, { models: ['gpt-*', 'text-embedding-*', 'whisper-1'] }),
    buildManifest('Provider', 'anthropic', {
      type: 'anthropic',
      baseUrl: origin,
      credentials: { env: 'PROVIDER_KEY' },
      models: ['claude-*'],
    }),
    buildModel('tts-1', [], { operation: 'speech', endpoints: speechEndpoints }),
    buildWallet(100_000_000),
    buildBudget('monthly', 100_000_000, { period: 'month' }),
    buildRateLimit('per-key', { scope: 'Key', requests: unreachableLimit, tokens: unreachableLimit }),
    buildApiKey('app', API_KEY, {}, { team: 'team-0' }),
    ...extraManifests,
  ];
  if (large) {
    const getTeamLabels = (index) => ({ team: `team-${Math.floor(index / 4) % 50}` });
    for (let index = 1; index < LARGE_CONFIG_KEY_COUNT; index++)
      manifests.push(buildApiKey(`key-${index}`, `${API_KEY}-${index}`, {}, getTeamLabels(index)));
    for (let index = 0; index < 199; index++) {
      manifests.push(
        buildBudget(`budget-${index}`, 100_000_000, {
          period: 'month',
          selector: { matchLabels: getTeamLabels(index) },
        }),
      );
    }
  }
  const file = join(OUTPUT_DIRECTORY, large ? 'large.yaml' : 'bursar.yaml');
  writeFileSync(file, manifests.map((item) => JSON.stringify(item)).join('\n---\n'));
  return file;
}

/** Starts the built `bursar sidecar` with its default settings. */
export async function startBursar(
  configFile: string,
  redis: ServerProcess,
  { commandPrefix = [] as string[], caEnv = {} } = {},
): Promise<ServerProcess> {
  const port = await findFreePort();
  // Store every response of an Idempotency-Key run. The default quota would store most as markers, which is less work.
  const redisUrl = `redis://127.0.0.1:${redis.port}?answerStorageMiB=4096`;
  const flags = ['--config', configFile, '--redis', redisUrl, '--port', String(port), '--admin-port', '0'];
  // To record a CPU profile: BURSAR_BENCH_NODE_FLAGS=--cpu-prof
  const nodeCommand = [process.execPath, ...(process.env.BURSAR_BENCH_NODE_FLAGS?.split(' ') ?? [])];
  return startServer(
    'bursar',
    PROXY_CORE,
    port,
    [...commandPrefix, ...nodeCommand, join(ROOT_DIRECTORY, 'dist/bursar.js'), 'sidecar', ...flags],
    { PROVIDER_KEY, ...caEnv },
  );
}
