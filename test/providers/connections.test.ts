import { once } from 'node:events';
import { createServer as createHttpServer } from 'node:http';
import { type AddressInfo, connect, type Server, type Socket } from 'node:net';
import { createServer as createTlsServer } from 'node:tls';
import { beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { type Certificate, createAuthority, issueCertificate } from '../../operator/services/tls/authority.ts';
import { expectError } from '../harness/client.ts';
import { buildCompletion, sendJson } from '../harness/provider.ts';
import { buildProvider } from '../harness/resources.ts';
import { useTestHarness } from '../harness/sidecar.ts';
import {
  buildPricedModel,
  buildWildcardManifests,
  generateServiceAccountKey,
  SERVICE_ACCOUNT_SPEC,
} from './clouds/setup.ts';
import { vertex } from './vendors/gemini.ts';
import { VENDORS } from './vendors/index.ts';

const harness = useTestHarness();
const MOCK_RESPONSE = { text: 'Hello', usage: { input: 10, cacheRead: 0, output: 20 } };

let authority: Certificate;
let caBundle: string;
let certificate: Certificate;
beforeAll(async () => {
  authority = await createAuthority();
  caBundle = authority.cert;
  certificate = await issueCertificate(authority, ['127.0.0.1']);
});

async function listenOnLoopback(server: Server): Promise<string> {
  server.on('connection', (socket) => void sockets.push(socket));
  const sockets: Socket[] = [];
  onTestFinished(() => {
    server.close();
    for (const socket of sockets) socket.destroy();
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  return `127.0.0.1:${(server.address() as AddressInfo).port}`;
}

function pipeToAddress(socket, address: string): void {
  const targetSocket = connect(Number(address.split(':').at(-1)), '127.0.0.1').on('error', () => socket.destroy());
  socket
    .on('error', () => targetSocket.destroy())
    .pipe(targetSocket)
    .pipe(socket);
}

/** Starts a TLS server under a private CA, which always responds with `body`. */
async function startPrivateCaServer(body: unknown) {
  const { origin, received } = await harness.startFakeProvider((response) => sendJson(response, 200, body));
  const host = await listenOnLoopback(createTlsServer(certificate, (socket) => pipeToAddress(socket, origin)));
  return { host, origin: `https://${host}`, received };
}

async function startProxy() {
  const tunnels: { target: string; credentials: string }[] = [];
  const server = createHttpServer().on('connect', ({ url, headers }, socket) => {
    tunnels.push({ target: url, credentials: atob(headers['proxy-authorization']?.split(' ')[1] ?? '') });
    socket.write('HTTP/1.1 200 OK\r\n\r\n');
    pipeToAddress(socket, url);
  });
  return { proxyUrl: `http://egress:made-up@${await listenOnLoopback(server)}`, tunnels };
}

describe.each(VENDORS)('$name', (vendor) => {
  test('trusts a private CA only with caBundle, and goes through proxyUrl', async () => {
    const upstream = await startPrivateCaServer(vendor.buildResponse(MOCK_RESPONSE));
    const { proxyUrl, tunnels } = await startProxy();
    const provider = vendor.buildProvider('main', upstream.origin);
    const sidecar = await harness.startSidecarWith([
      ...buildWildcardManifests(provider, { models: [] }),
      buildPricedModel('smart', vendor.model),
    ]);
    const postChatWithSpec = async (spec: object) => {
      await sidecar.apply(...buildWildcardManifests(provider, { models: [], ...spec }));
      return sidecar.postChat();
    };

    expect((await expectError(postChatWithSpec({}), 502, 'provider_error')).message).toContain('UNABLE_TO_VERIFY');
    expect((await postChatWithSpec({ caBundle })).status).toBe(200);
    expect(tunnels).toEqual([]);
    expect((await postChatWithSpec({ caBundle, proxyUrl })).status).toBe(200);
    expect(tunnels).toEqual([{ target: upstream.host, credentials: 'egress:made-up' }]);
    await expectError(postChatWithSpec({ proxyUrl }), 502, 'provider_error');

    expect(upstream.received.map((request) => vendor.parseRequest(request).texts)).toEqual([['Hi'], ['Hi']]);
    expect(upstream.received[1].headers).not.toHaveProperty('proxy-authorization');
  });
});

test("a service account's token exchange uses caBundle and proxyUrl too", async () => {
  const upstream = await startPrivateCaServer(vertex.buildResponse(MOCK_RESPONSE));
  const issuer = await startPrivateCaServer({ access_token: 'token-1', expires_in: 3600 });
  const { proxyUrl, tunnels } = await startProxy();
  const provider = vertex.buildProvider('main', upstream.origin);
  const sidecar = await harness.startSidecarWith(
    [...buildWildcardManifests(provider, SERVICE_ACCOUNT_SPEC), buildPricedModel('smart', vertex.model)],
    {
      secrets: { KEY_FILE: generateServiceAccountKey().formatKeyFile(issuer.origin) },
    },
  );
  expect((await expectError(sidecar.postChat(), 502, 'provider_error')).message).toContain(
    'token exchange failed (UNABLE_TO',
  );

  await sidecar.apply(...buildWildcardManifests(provider, { ...SERVICE_ACCOUNT_SPEC, caBundle, proxyUrl }));
  expect((await sidecar.postChat()).status).toBe(200);
  expect(tunnels.map(({ target }) => target)).toEqual([issuer.host, upstream.host]);
});

test("a provider's host name is sent by SNI and verified, and its TLS session is resumed", async () => {
  const { origin } = await harness.startFakeProvider((response) =>
    sendJson(response, 200, buildCompletion(), { connection: 'close' }),
  );
  const handshakes = [];
  const startWithCertificate = async (certificate: Certificate) => {
    const server = createTlsServer(certificate, (socket) => {
      handshakes.push([socket.servername, socket.isSessionReused()]);
      pipeToAddress(socket, origin);
    });
    const tlsOrigin = (await listenOnLoopback(server)).replace('127.0.0.1', 'https://localhost');
    return harness.startSidecar([buildProvider('main', tlsOrigin, { caBundle })]);
  };
  const sidecar = await startWithCertificate(await issueCertificate(authority, ['localhost']));
  expect([(await sidecar.postChat()).status, (await sidecar.postChat()).status]).toEqual([200, 200]);
  expect(handshakes).toEqual([
    ['localhost', false],
    ['localhost', true],
  ]);
  const error = await expectError((await startWithCertificate(certificate)).postChat(), 502, 'provider_error');
  expect(error.message).toContain('ERR_TLS_CERT_ALTNAME_INVALID');
});

test('a proxy may use TLS, and may tunnel to a provider that does not', async () => {
  const plainProxy = await startProxy();
  const host = await listenOnLoopback(
    createTlsServer(certificate, (socket) => pipeToAddress(socket, plainProxy.proxyUrl)),
  );
  const proxyUrl = `https://egress:made%40up@${host}`;
  const sidecar = await harness.startSidecar((origin) => [buildProvider('main', origin, { caBundle, proxyUrl })]);
  expect(await (await sidecar.postChat({ stream: true })).text()).toContain('[DONE]');
  expect(plainProxy.tunnels).toEqual([
    { target: new URL(sidecar.upstream.origin).host, credentials: 'egress:made@up' },
  ]);
});

test.each([
  ['rejects the tunnel', (socket) => socket.end('HTTP/1.1 407 No\r\n\r\n'), 502, 'provider_error', '(407)'],
  ['never responds', () => {}, 503, 'overloaded', 'timed out'],
])('a proxy that %s fails the request, which costs nothing', async (_name, handleConnect, status, code, cause) => {
  const host = await listenOnLoopback(createHttpServer().on('connect', (_request, socket) => handleConnect(socket)));
  const timeout = status === 503 ? '1s' : '1m';
  const sidecar = await harness.startSidecar((origin) => [
    buildProvider('main', origin, { proxyUrl: `http://${host}`, timeout }),
  ]);
  expect((await expectError(sidecar.postChat(), status, code)).message).toContain(cause);
  expect((await sidecar.getLimits()).wallet).toEqual({ balance: '100', held: '0' });
});
