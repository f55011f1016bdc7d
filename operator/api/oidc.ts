/** Verifies OIDC access tokens, and maps their claims to an identity as the API server would. */

import {
  createRemoteJWKSet,
  customFetch,
  decodeJwt,
  errors,
  type JWTPayload,
  type JWTVerifyGetKey,
  jwtVerify,
} from 'jose';
import { Agent, fetch } from 'undici';
import type { OidcSettings } from '../settings.ts';
import type { Caller } from './route.ts';

const DISCOVERY_TIMEOUT_MS = 5000;
const CLOCK_TOLERANCE_SECONDS = 5;
/** An issuer must not assert Kubernetes' built-in identities: `system:masters` bypasses RBAC. */
const RESERVED_PREFIX = 'system:';

export class OidcVerifier {
  readonly #settings: OidcSettings;
  readonly #dispatcher: Agent;
  #keys: Promise<JWTVerifyGetKey> | undefined;

  constructor(settings: OidcSettings) {
    this.#settings = settings;
    this.#dispatcher = new Agent({ connect: { ca: settings.caBundle || undefined } });
  }

  /** Tests the unverified `iss` and `aud` claims. The cluster may trust the same issuer for another audience. */
  canVerify(token: string): boolean {
    try {
      const { iss, aud } = decodeJwt(token);
      return iss === this.#settings.issuer && [aud].flat().includes(this.#settings.audience);
    } catch {
      return false;
    }
  }

  /** Resolves with undefined for an invalid token. Rejects if the issuer's keys cannot be fetched. */
  async verify(token: string): Promise<Caller | undefined> {
    const { issuer, audience } = this.#settings;
    this.#keys ??= this.#discoverKeys().catch((error) => {
      this.#keys = undefined;
      throw error;
    });
    const keys = await this.#keys;
    try {
      const options = { issuer, audience, requiredClaims: ['exp'], clockTolerance: CLOCK_TOLERANCE_SECONDS };
      return this.#mapClaims((await jwtVerify(token, keys, options)).payload);
    } catch (error) {
      // jose uses its generic error code for a response that is not a key set.
      const issuerErrorCodes: string[] = [errors.JOSEError.code, errors.JWKSTimeout.code, errors.JWKSInvalid.code];
      if (error instanceof errors.JOSEError && !issuerErrorCodes.includes(error.code)) return undefined;
      throw error;
    }
  }

  async #discoverKeys(): Promise<JWTVerifyGetKey> {
    const dispatcher = this.#dispatcher;
    const url = `${this.#settings.issuer.replace(/\/$/, '')}/.well-known/openid-configuration`;
    const response = await fetch(url, { dispatcher, signal: AbortSignal.timeout(DISCOVERY_TIMEOUT_MS) });
    if (!response.ok) throw new Error(`${url} responded with ${response.status}`);
    const { jwks_uri } = (await response.json()) as { jwks_uri: string };
    return createRemoteJWKSet(new URL(jwks_uri), {
      [customFetch]: (keysUrl, { signal }) => fetch(keysUrl, { dispatcher, signal }) as unknown as Promise<Response>,
    });
  }

  #mapClaims(claims: JWTPayload): Caller | undefined {
    const { usernameClaim, usernamePrefix, groupsClaim, groupsPrefix } = this.#settings;
    const name = claims[usernameClaim];
    if (typeof name !== 'string' || name === '') return undefined;
    if (usernameClaim === 'email' && (claims.email_verified ?? true) !== true) return undefined;
    const username = usernamePrefix + name;
    if (username.startsWith(RESERVED_PREFIX)) return undefined;
    const groups = toStringArray(claims[groupsClaim])
      .map((group) => groupsPrefix + group)
      .filter((group) => !group.startsWith(RESERVED_PREFIX));
    // RFC 9068 has `scope`; Entra ID and Okta send `scp`.
    const scopes = toStringArray(claims.scope ?? claims.scp).flatMap((text) => text.split(' '));
    return { username, groups: [...groups, 'system:authenticated'], scopes };
  }
}

function toStringArray(claim: unknown): string[] {
  return [claim].flat().filter((item) => typeof item === 'string');
}
