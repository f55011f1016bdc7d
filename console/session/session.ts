/** The token is in sessionStorage: it survives a reload, is cleared with the tab, and is never sent automatically. */

import { useSyncExternalStore } from 'preact/compat';

const TOKEN_STORAGE_KEY = 'bursar.token';

export interface Session {
  token: string | null;
  /** Why `token` is null, unless the user signed out. Shown on the sign-in page. */
  notice?: string | undefined;
}

let session: Session = { token: sessionStorage.getItem(TOKEN_STORAGE_KEY) };
const listeners = new Set<() => void>();

export function getToken(): string | null {
  return session.token;
}

export function setSession(next: Session): void {
  session = next;
  if (next.token) sessionStorage.setItem(TOKEN_STORAGE_KEY, next.token);
  else sessionStorage.removeItem(TOKEN_STORAGE_KEY);
  for (const listener of listeners) listener();
}

function subscribe(listener: () => void): () => void {
  listeners.add(listener);
  return () => listeners.delete(listener);
}

export function useSession(): Session {
  return useSyncExternalStore(subscribe, () => session);
}
