/** An OIDC issuer on loopback, over TLS, with the authorization code flow for one public client. */

import { createHash, randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { createServer } from 'node:https';
import express from 'express';
import { exportJWK, generateKeyPair, SignJWT } from 'jose';
import { createAuthority, issueCertificate } from '../../operator/services/tls/authority.ts';

export const CLIENT_ID = 'console';

export async function startIssuer() {
  const authority = await createAuthority();
  const { publicKey, privateKey } = await generateKeyPair('ES256');
  const keys = [{ ...(await exportJWK(publicKey)), kid: 'first' }];
  /** `user` holds the claims for the next sign-in. If it is undefined, the sign-in is denied. */
  const state = { available: true, user: undefined };
  const signToken = (claims: object, key = privateKey) => {
    const now = Math.floor(Date.now() / 1000);
    const payload = { iss: url, aud: 'bursar', iat: now, exp: now + 600, ...claims };
    return new SignJWT(payload).setProtectedHeader({ alg: 'ES256', kid: 'first' }).sign(key);
  };

  const grants = new Map();
  const app = express();
  app.use((_, response, next) => (state.available ? next() : response.sendStatus(503)));
  app.get('/keys', (_, response) => response.json({ keys }));
  app.get('/.well-known/openid-configuration', (_, response) => {
    const endpoints = { authorization_endpoint: `${url}/authorize`, token_endpoint: `${url}/token` };
    const signing = { jwks_uri: `${url}/keys`, id_token_signing_alg_values_supported: ['ES256'] };
    response.json({ issuer: url, ...endpoints, ...signing });
  });
  app.get('/authorize', ({ query }, response) => {
    const code = randomUUID();
    grants.set(code, { ...query, user: state.user });
    const isValid = query.client_id === CLIENT_ID && query.response_type === 'code';
    const outcome = isValid && state.user ? { code } : { error: 'access_denied', error_description: 'not assigned' };
    response.redirect(`${query.redirect_uri}?${new URLSearchParams({ ...outcome, state: query.state })}`);
  });
  app.post('/token', express.urlencoded(), async ({ body }, response) => {
    const grant = grants.get(body.code);
    grants.delete(body.code);
    const isPkceValid =
      grant?.code_challenge_method === 'S256' &&
      grant.code_challenge === createHash('sha256').update(body.code_verifier).digest('base64url') &&
      grant.redirect_uri === body.redirect_uri;
    if (!isPkceValid) return response.status(400).json({ error: 'invalid_grant' });
    response.json({
      token_type: 'Bearer',
      access_token: await signToken({ scope: grant.scope, ...grant.user }),
      id_token: await signToken({ sub: grant.user.sub, aud: CLIENT_ID }),
    });
  });

  const server = createServer(await issueCertificate(authority, ['127.0.0.1']), app);
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const url = `https://127.0.0.1:${server.address().port}`;
  return {
    url,
    ca: authority.cert,
    state,
    issueToken: async (claims: object, key = privateKey) => ({ token: await signToken(claims, key) }),
    stop: () => server.close().closeAllConnections(),
  };
}
