/** The browser side of OIDC sign-in. The server side is in operator/api/console/. */

import type { SignInFinishResponse, SignInStartResponse } from '../../core/api/sign-in.ts';
import { fetchJson, signIn } from '../api/client.ts';
import { setSession } from './session.ts';

const CALLBACK_PATH = '/console/callback';
const SIGN_IN_STORAGE_KEY = 'bursar.sign-in';

export async function startSignIn(): Promise<void> {
  const body = { redirectUri: location.origin + CALLBACK_PATH };
  const { url, ...secrets } = await fetchJson<SignInStartResponse>('/console/sign-in/start', { body });
  sessionStorage.setItem(SIGN_IN_STORAGE_KEY, JSON.stringify({ ...secrets, returnTo: location.href }));
  location.assign(url);
}

/** Does nothing unless the identity provider has just redirected to CALLBACK_PATH. */
export async function finishSignIn(): Promise<void> {
  if (location.pathname !== CALLBACK_PATH) return;
  const query = location.search;
  const { returnTo, ...secrets } = JSON.parse(sessionStorage.getItem(SIGN_IN_STORAGE_KEY) ?? '{}');
  sessionStorage.removeItem(SIGN_IN_STORAGE_KEY);
  history.replaceState(null, '', returnTo ?? '/console/');
  try {
    if (!returnTo) throw new Error('it was not started in this tab');
    const { token } = await fetchJson<SignInFinishResponse>('/console/sign-in/finish', { body: { ...secrets, query } });
    await signIn(token, "Bursar does not accept the identity provider's access token; check its audience and claims");
  } catch (error) {
    setSession({ token: null, notice: `Sign-in failed: ${(error as Error).message}` });
  }
}
