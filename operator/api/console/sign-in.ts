/**
 * OIDC's authorization code flow with PKCE, as a public client. The page holds the state and verifier, so any replica
 * can finish a sign-in. The operator sends the requests to the issuer, so the page connects to no other origin.
 */

import { Router } from 'express';
import * as oauth from 'oauth4webapi';
import { Agent, fetch } from 'undici';
import type * as z from 'zod';
import {
  type SignInFinishResponse,
  type SignInMethods,
  type SignInStartResponse,
  signInFinishSchema,
  signInStartSchema,
} from '../../../core/api/sign-in.ts';
import type { Dependencies } from '../../dependencies.ts';
import type { ConsoleClient, OidcSettings } from '../../settings.ts';
import { parseInput, readBody } from '../input.ts';

const ISSUER_TIMEOUT_MS = 10_000;

export function createSignInRouter({ log, settings }: Dependencies<'log' | 'settings'>): Router {
  const { oidc, consoleClient } = settings;
  const router = Router();
  const flow = oidc && consoleClient && new AuthorizationCodeFlow(oidc, consoleClient);
  const methods: SignInMethods = { issuer: flow ? oidc.issuer : null };
  router.get('/', (_request, response) => void response.json(methods));
  if (!flow) return router;

  const addRoute = <Body>(path: string, schema: z.ZodType<Body>, handleBody: (body: Body) => Promise<object>): void => {
    router.post(path, async (request, response) => {
      response.set('Cache-Control', 'no-store');
      try {
        response.json(await handleBody(parseInput(schema, await readBody(request, response))));
      } catch (error) {
        const message = describeError(error as Error);
        log.warn({ error: message, cause: (error as { cause?: { code?: string } }).cause?.code }, 'a sign-in failed');
        response.status(400).json({ error: { message } });
      }
    });
  };
  addRoute('/start', signInStartSchema, (body) => flow.start(body));
  addRoute('/finish', signInFinishSchema, (body) => flow.finish(body));
  return router;
}

function describeError(error: Error): string {
  if (error instanceof oauth.AuthorizationResponseError || error instanceof oauth.ResponseBodyError) {
    return `the identity provider rejected the sign-in: ${error.error_description ?? error.error}`;
  }
  return error.message;
}

class AuthorizationCodeFlow {
  readonly #issuer: URL;
  readonly #settings: ConsoleClient;
  readonly #httpOptions: oauth.HttpRequestOptions<string, unknown>;

  constructor({ issuer, caBundle }: OidcSettings, settings: ConsoleClient) {
    this.#issuer = new URL(issuer);
    this.#settings = settings;
    const dispatcher = new Agent({ connect: { ca: caBundle || undefined } });
    this.#httpOptions = {
      signal: () => AbortSignal.timeout(ISSUER_TIMEOUT_MS),
      [oauth.customFetch]: (url, options) =>
        fetch(url, { ...(options as object), dispatcher }).catch((error) => {
          throw new Error('the operator cannot reach the identity provider', { cause: error.cause });
        }) as unknown as Promise<Response>,
    };
  }

  async start({ redirectUri }: z.output<typeof signInStartSchema>): Promise<SignInStartResponse> {
    const { clientId, scopes, parameters } = this.#settings;
    const [state, verifier] = [oauth.generateRandomState(), oauth.generateRandomCodeVerifier()];
    const url = new URL((await this.#discoverServer()).authorization_endpoint as string);
    const query = {
      ...parameters,
      response_type: 'code',
      client_id: clientId,
      redirect_uri: redirectUri,
      scope: scopes.join(' '),
      state,
      code_challenge: await oauth.calculatePKCECodeChallenge(verifier),
      code_challenge_method: 'S256',
    };
    for (const [name, value] of Object.entries(query)) url.searchParams.set(name, value);
    return { url: url.href, redirectUri, state, verifier };
  }

  async finish(body: z.output<typeof signInFinishSchema>): Promise<SignInFinishResponse> {
    const { redirectUri, state, verifier, query } = body;
    const server = await this.#discoverServer();
    const client = { client_id: this.#settings.clientId };
    const callbackParameters = oauth.validateAuthResponse(server, client, new URLSearchParams(query), state);
    const grant = [server, client, oauth.None(), callbackParameters, redirectUri, verifier] as const;
    const response = await oauth.authorizationCodeGrantRequest(...grant, this.#httpOptions);
    // Any refresh token is discarded, so a session ends when its access token expires.
    return { token: (await oauth.processAuthorizationCodeResponse(server, client, response)).access_token };
  }

  async #discoverServer(): Promise<oauth.AuthorizationServer> {
    const response = await oauth.discoveryRequest(this.#issuer, this.#httpOptions);
    if (!response.ok) throw new Error(`the identity provider's discovery endpoint returned ${response.status}`);
    return oauth.processDiscoveryResponse(this.#issuer, response);
  }
}
