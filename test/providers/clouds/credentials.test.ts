import { createHmac, hash, verify } from 'node:crypto';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { expectError } from '../../harness/client.ts';
import { waitUntil } from '../../harness/poll.ts';
import { type CapturedRequest, sendJson } from '../../harness/provider.ts';
import { useTestHarness } from '../../harness/sidecar.ts';
import { bedrock } from '../vendors/bedrock.ts';
import { gemini, vertex } from '../vendors/gemini.ts';
import type { Vendor } from '../vendors/vendor.ts';
import { buildWildcardManifests, generateServiceAccountKey, SERVICE_ACCOUNT_SPEC } from './setup.ts';

const harness = useTestHarness();
const MOCK_RESPONSE = { text: 'Hello', usage: { input: 10, cacheRead: 0, output: 20 } };
const startVendorServer = (vendor: Vendor) =>
  harness.startFakeProvider((response) => sendJson(response, 200, vendor.buildResponse(MOCK_RESPONSE)));

describe('SigV4', () => {
  const secrets = { ID: 'AKIDEXAMPLE', SECRET: 'made-up/secret+key', TOKEN: 'made-up-session' };
  const keys = { accessKeyId: { env: 'ID' }, secretAccessKey: { env: 'SECRET' } };

  /** Computes the SigV4 header from the received request, by the algorithm that AWS documents. */
  function computeAuthorization({ url, headers, bytes }: CapturedRequest, headerNames: string[]): string {
    const timestamp = String(headers['x-amz-date']);
    const scope = [timestamp.slice(0, 8), 'us-east-1', 'bedrock', 'aws4_request'];
    const path = url.replace(/[^\w./~-]/g, (character) => `%${Buffer.from(character).toString('hex').toUpperCase()}`);
    const canonicalHeaders = headerNames.map((name) => `${name}:${headers[name]}\n`).join('');
    const canonicalRequest = ['POST', path, '', canonicalHeaders, headerNames.join(';'), hash('sha256', bytes)].join(
      '\n',
    );
    const stringToSign = ['AWS4-HMAC-SHA256', timestamp, scope.join('/'), hash('sha256', canonicalRequest)].join('\n');
    const signature = [...scope, stringToSign].reduce(
      (key, text) => createHmac('sha256', key).update(text).digest(),
      Buffer.from(`AWS4${secrets.SECRET}`),
    );
    const credential = `${secrets.ID}/${scope.join('/')}`;
    return `AWS4-HMAC-SHA256 Credential=${credential}, SignedHeaders=${headerNames.join(';')}, Signature=${signature.toString('hex')}`;
  }

  test.each([
    ['long-lived keys', keys, undefined],
    ['temporary keys', { ...keys, sessionToken: { env: 'TOKEN' } }, secrets.TOKEN],
  ])('signs with %s', async (_, awsCredentials, token) => {
    const upstream = await startVendorServer(bedrock);
    const provider = bedrock.buildProvider('main', `${upstream.origin}/private/`);
    const sidecar = await harness.startSidecarWith(
      buildWildcardManifests(provider, { credentials: undefined, awsCredentials }),
      { secrets },
    );

    const arn = 'arn:aws:bedrock:us-east-1:123456789012:application-inference-profile/a1b2';
    for (const model of [bedrock.model, arn, "odd (name)*'!"]) {
      expect((await sidecar.postChat({ model, messages: [{ role: 'user', content: '北京 ✓' }] })).status).toBe(200);
      const request = upstream.received.at(-1);
      const headerNames = /SignedHeaders=([^,]+)/.exec(request.headers.authorization)[1].split(';');
      expect(headerNames).toEqual(
        expect.arrayContaining(['host', 'x-amz-date', ...(token ? ['x-amz-security-token'] : [])]),
      );
      expect(request.headers.authorization).toBe(computeAuthorization(request, headerNames));
      expect(request.headers['x-amz-security-token']).toBe(token);
      expect(request.url).toBe(`/private/model/${encodeURIComponent(model)}/converse`);
    }
  });
});

describe('a service account', () => {
  const serviceAccount = generateServiceAccountKey();

  async function startWithServiceAccount(expires_in = 3600, formatKeyFile = serviceAccount.formatKeyFile) {
    const upstream = await startVendorServer(vertex);
    const issuer = await harness.startFakeProvider((response) =>
      sendJson(response, 200, { access_token: `token-${issuer.received.length}`, expires_in }),
    );
    const sidecar = await harness.startSidecarWith(
      buildWildcardManifests(vertex.buildProvider('main', upstream.origin), SERVICE_ACCOUNT_SPEC),
      {
        secrets: { KEY_FILE: formatKeyFile(issuer.origin) },
      },
    );
    const captureAuthorization = async () => {
      await (await sidecar.postChat({ model: vertex.model })).text();
      return upstream.received.at(-1).headers.authorization;
    };
    return { sidecar, upstream, issuer, captureAuthorization };
  }

  test('exchanges one signed assertion for a token that many requests share', async () => {
    const { upstream, issuer, captureAuthorization } = await startWithServiceAccount();
    expect(await Promise.all([captureAuthorization(), captureAuthorization(), captureAuthorization()])).toEqual(
      Array(3).fill('Bearer token-1'),
    );
    expect(await captureAuthorization()).toBe('Bearer token-1');
    expect(upstream.received[0].url).toContain('/v1beta1/projects/shop-keys/locations/europe-west4/publishers/');

    expect(issuer.received.map(({ url }) => url)).toEqual(['/token']);
    const form = new URLSearchParams(issuer.received[0].bytes.toString());
    expect(form.get('grant_type')).toBe('urn:ietf:params:oauth:grant-type:jwt-bearer');
    const [header, claims, signature] = form.get('assertion').split('.');
    const decodeJwtPart = (part: string) => JSON.parse(Buffer.from(part, 'base64url').toString());
    expect(
      verify(
        'sha256',
        Buffer.from(`${header}.${claims}`),
        serviceAccount.publicKey,
        Buffer.from(signature, 'base64url'),
      ),
    ).toBe(true);
    expect(decodeJwtPart(header)).toEqual({ alg: 'RS256', typ: 'JWT', kid: 'key-1' });
    expect(decodeJwtPart(claims)).toEqual({
      iss: 'sidecar@shop-keys.example',
      aud: 'https://oauth2.googleapis.com/token',
      scope: 'https://www.googleapis.com/auth/cloud-platform',
      iat: expect.closeTo(Date.now() / 1000, -3),
      exp: decodeJwtPart(claims).iat + 3600,
    });
  });

  test('refreshes a token in the background before it expires, and tolerates a failed refresh', async () => {
    const { issuer, captureAuthorization } = await startWithServiceAccount(200);
    expect([await captureAuthorization(), await captureAuthorization()]).toEqual(['Bearer token-1', 'Bearer token-1']);
    await waitUntil(async () => expect(await captureAuthorization()).not.toBe('Bearer token-1'));

    issuer.handler = (response) => sendJson(response, 503, {});
    const exchangeCount = issuer.received.length;
    await waitUntil(async () =>
      expect((await captureAuthorization()) && issuer.received.length).toBeGreaterThan(exchangeCount + 1),
    );
  });

  test('never reuses an expired or rejected token', async () => {
    const shortLived = await startWithServiceAccount(1);
    expect([await shortLived.captureAuthorization(), await shortLived.captureAuthorization()]).toEqual([
      'Bearer token-1',
      'Bearer token-2',
    ]);

    const { upstream, captureAuthorization } = await startWithServiceAccount();
    upstream.handler = (response) => sendJson(response, 401, vertex.errors['bad-key']('revoked').body);
    expect([await captureAuthorization(), await captureAuthorization()]).toEqual(['Bearer token-1', 'Bearer token-2']);
  });

  test.each([
    [400, { error: 'invalid_grant', error_description: 'No sidecar@shop-keys.example' }, 400, 'provider_http_4xx'],
    [503, 'busy', 503, 'overloaded'],
    [200, {}, 502, 'provider_error'],
  ])(
    'reports a token exchange that fails with status %i, and charges nothing',
    async (issuerStatus, body, status, code) => {
      const { sidecar, upstream, issuer } = await startWithServiceAccount();
      issuer.handler = (response) => sendJson(response, issuerStatus, body);
      const { message } = await expectError(sidecar.postChat({ model: vertex.model }), status, code);
      expect(message).toContain('the token exchange failed');
      expect(message).not.toContain('shop-keys');
      expect(upstream.received).toEqual([]);
      expect((await sidecar.getLimits()).wallet).toEqual({ balance: '100000', held: '0' });
    },
  );

  test.each([
    ['{"type": "external_account"}', 'client_email and private_key'],
    ['{"client_email": "a", "private_key": "secret-words"}', 'not a PEM key'],
  ])('logs why the key file %s is invalid', async (text, cause) => {
    const { sidecar } = await startWithServiceAccount(3600, () => text);
    expect(sidecar.logs).toContainEqual(
      expect.objectContaining({ provider: 'main', cause: expect.stringContaining(cause) }),
    );
    expect(JSON.stringify(sidecar.logs)).not.toContain('secret-words');
  });
});

describe.each([gemini, vertex, bedrock])('$name', (vendor) => {
  test('reads no credential from the environment', async () => {
    const envNames = 'AWS_ACCESS_KEY_ID AWS_SECRET_ACCESS_KEY AWS_BEARER_TOKEN_BEDROCK GOOGLE_API_KEY GEMINI_API_KEY';
    for (const name of envNames.split(' ')) vi.stubEnv(name, 'ambient');
    onTestFinished(() => void vi.unstubAllEnvs());
    const upstream = await startVendorServer(vendor);
    const sidecar = await harness.startSidecarWith(
      buildWildcardManifests(vendor.buildProvider('main', upstream.origin), { credentials: undefined }),
    );
    await sidecar.postChat({ model: vendor.model });
    expect(Object.keys(upstream.received[0].headers).join()).not.toMatch(/authorization|key/);
  });

  test('escapes a model name into one path segment', async () => {
    const upstream = await startVendorServer(vendor);
    const sidecar = await harness.startSidecarWith(
      buildWildcardManifests(vendor.buildProvider('main', upstream.origin)),
    );
    await sidecar.postChat({ model: 'a/../b?c=1#d' });
    expect(upstream.received[0].url).toMatch(/\/models?\/a%2F\.\.%2Fb%3Fc%3D1%23d(:generateContent|\/converse)$/);
    await expectError(sidecar.postChat({ model: '..' }), 400, 'provider_http_4xx');
    expect(upstream.received).toHaveLength(1);
  });
});
