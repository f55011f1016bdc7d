/** Exchanges a service account key for access tokens (RFC 7523). Ambient credentials are never used. */

import { createPrivateKey, type KeyObject } from 'node:crypto';
import { SignJWT } from 'jose/jwt/sign';
import type { ProviderConfig } from '../../../config/sidecar-config.ts';
import { ConnectionPool } from '../../http/connection-pool.ts';
import { fetchText } from '../../http/fetch-text.ts';
import { asCount, asObject, asString, tryParseJson } from '../../json/values.ts';
import { classifyStatus, ProviderFailure } from '../../protocols/failure.ts';

/** The default `token_uri`. It is the JWT audience even if the key file has another `token_uri`. */
const GOOGLE_TOKEN_URL = 'https://oauth2.googleapis.com/token';
const SCOPE = 'https://www.googleapis.com/auth/cloud-platform';
/** A token is valid for an hour. Below this remaining lifetime, it is refreshed in the background. */
const REFRESH_MARGIN_MS = 300_000;
/** Below this remaining lifetime, requests wait for the refresh. */
const MIN_REMAINING_MS = 30_000;
const EXCHANGE_TIMEOUT_MS = 15_000;

export class ServiceAccount {
  readonly project: string | undefined;
  readonly #email: string;
  readonly #keyId: string | undefined;
  readonly #key: KeyObject;
  readonly #tokenUrl: URL;
  readonly #connectionPool: ConnectionPool;
  #token: { value: string; expiresAtMs: number } | undefined;
  #pendingRefresh: Promise<string> | undefined;

  constructor(keyFile: string, provider: ProviderConfig) {
    const file = asObject(tryParseJson(keyFile));
    this.#email = asString(file.client_email);
    if (this.#email === '' || typeof file.private_key !== 'string') {
      throw new Error("serviceAccount must be a service account's JSON key, with client_email and private_key");
    }
    try {
      this.#key = createPrivateKey(file.private_key);
    } catch {
      throw new Error('the private_key of serviceAccount is not a PEM key');
    }
    this.project = asString(file.project_id) || undefined;
    this.#keyId = asString(file.private_key_id) || undefined;
    this.#tokenUrl = new URL(asString(file.token_uri) || GOOGLE_TOKEN_URL);
    const timeoutMs = Math.min(provider.timeoutMs, EXCHANGE_TIMEOUT_MS);
    this.#connectionPool = new ConnectionPool(this.#tokenUrl.origin, { ...provider, timeoutMs });
  }

  async getToken(): Promise<string> {
    const token = this.#token;
    const remainingMs = (token?.expiresAtMs ?? 0) - Date.now();
    if (token && remainingMs > REFRESH_MARGIN_MS) return token.value;
    this.#pendingRefresh ??= this.#fetchToken().finally(() => {
      this.#pendingRefresh = undefined;
    });
    if (!token || remainingMs <= MIN_REMAINING_MS) return this.#pendingRefresh;
    // A later request retries the refresh, and reports the failure once the current token has expired.
    this.#pendingRefresh.catch(() => {});
    return token.value;
  }

  /** Discards the cached token after Google has rejected it before its expiry. */
  invalidateToken(): void {
    this.#token = undefined;
  }

  async #fetchToken(): Promise<string> {
    const requestedAtMs = Date.now();
    const assertion = await new SignJWT({ scope: SCOPE })
      .setProtectedHeader({ alg: 'RS256', typ: 'JWT', kid: this.#keyId })
      .setIssuer(this.#email)
      .setAudience(GOOGLE_TOKEN_URL)
      .setIssuedAt()
      .setExpirationTime('1h')
      .sign(this.#key);
    const form = new URLSearchParams({ grant_type: 'urn:ietf:params:oauth:grant-type:jwt-bearer', assertion });
    const request = {
      path: this.#tokenUrl.pathname + this.#tokenUrl.search,
      headers: ['content-type', 'application/x-www-form-urlencoded'],
      body: [Buffer.from(String(form))],
    };
    const [status, body] = await fetchText(this.#connectionPool, request, EXCHANGE_TIMEOUT_MS).catch((error: Error) => {
      throw new ProviderFailure('failed', `the token exchange failed (${error.message})`);
    });
    const response = asObject(tryParseJson(body));
    const value = asString(response.access_token);
    if (status !== 200 || value === '') {
      const kind = status >= 400 && status < 500 && status !== 429 ? 'account' : classifyStatus(status);
      const cause = asString(response.error_description ?? response.error) || 'the response has no access_token';
      throw new ProviderFailure(kind, `the token exchange failed: ${cause}`, { status });
    }
    this.#token = { value, expiresAtMs: requestedAtMs + asCount(response.expires_in) * 1000 };
    return value;
  }
}
