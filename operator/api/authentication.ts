import { ApiError } from '../../core/errors.ts';
import { TokenReviewer } from '../../kube/token-reviewer.ts';
import type { Dependencies } from '../dependencies.ts';
import { OidcVerifier } from './oidc.ts';
import type { Caller } from './route.ts';

/** Resolves an Authorization header to a caller. Throws the same 401 for every missing or invalid token. */
type Authenticator = (authorization: string | undefined) => Promise<Caller>;

export function createAuthenticator({ kube, log, settings }: Dependencies<'kube' | 'log' | 'settings'>): Authenticator {
  const oidc = settings.oidc && new OidcVerifier(settings.oidc);
  const reviewer = new TokenReviewer(kube);

  const verifyToken = async (token: string): Promise<Caller | undefined> => {
    if (oidc?.canVerify(token)) {
      return oidc.verify(token).catch((err) => {
        log.warn({ err }, "cannot get the OIDC issuer's keys");
        throw new ApiError('overloaded', "the OIDC issuer's keys cannot be fetched", { retryAfterMs: 1000 });
      });
    }
    // A sidecar's token has a different audience, so the TokenReview rejects it.
    const { authenticated, user } = await reviewer.reviewToken(token);
    return authenticated && user ? { groups: [], ...user } : undefined;
  };

  return async (authorization) => {
    const token = /^bearer +(\S+)$/i.exec(authorization ?? '')?.[1];
    const caller = token && (await verifyToken(token));
    if (caller) return caller;
    const headers = ['WWW-Authenticate', 'Bearer'];
    throw new ApiError('invalid_api_key', 'the token is missing or not valid', { headers });
  };
}
