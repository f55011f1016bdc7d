/** The requests and responses between the console and the operator during OIDC sign-in. */

import * as z from 'zod';

export interface SignInMethods {
  /** Null if OIDC sign-in is not configured, so the user must paste a token. */
  issuer: string | null;
}

export const signInStartSchema = z.object({ redirectUri: z.url() });
export const signInFinishSchema = signInStartSchema.extend({
  state: z.string(),
  verifier: z.string(),
  query: z.string(),
});

export type SignInStartResponse = { url: string } & Omit<z.output<typeof signInFinishSchema>, 'query'>;
export type SignInFinishResponse = { token: string };
