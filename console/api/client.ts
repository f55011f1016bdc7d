import { QueryClient } from '@tanstack/preact-query';
import { getToken, setSession } from '../session/session.ts';

const TIMEOUT_MS = 30_000;

export class ApiError extends Error {
  /** The HTTP status, or 0 if no response arrived. */
  readonly status: number;
  readonly requestId: string | undefined;

  constructor(status: number, message: string, requestId?: string) {
    super(message);
    this.status = status;
    this.requestId = requestId;
  }
}

export const queryClient: QueryClient = new QueryClient({
  defaultOptions: {
    // Periodic refetches replace retries. A port-forward works offline, so the browser's online state is ignored.
    queries: { retry: false, staleTime: 2000, networkMode: 'always' },
    mutations: { networkMode: 'always' },
  },
});

/** Sends a GET request, or a POST request if `body` is given. */
export async function fetchJson<Body>(
  path: string,
  { body, token }: { body?: object | undefined; token?: string | null } = {},
): Promise<Body> {
  const response = await fetch(path, {
    method: body ? 'POST' : 'GET',
    headers: { 'content-type': 'application/json', ...(token && { authorization: `Bearer ${token}` }) },
    body: JSON.stringify(body),
    signal: AbortSignal.timeout(TIMEOUT_MS),
  }).catch(() => {
    throw new ApiError(0, 'The operator cannot be reached.');
  });
  // While the operator is unavailable, an ingress responds with its own page, which is not JSON.
  const responseBody = await response.json().catch(() => undefined);
  if (response.ok && responseBody) return responseBody;
  const { message = `The operator did not respond (HTTP ${response.status}).`, request_id } = responseBody?.error ?? {};
  throw new ApiError(response.status, message, request_id);
}

/** Calls the management API as the signed-in user. A 401 response ends the session. */
export async function callApi<Body>(path: string, body?: object): Promise<Body> {
  const token = getToken();
  try {
    return await fetchJson(path, { body, token });
  } catch (error) {
    if ((error as ApiError).status === 401 && token && token === getToken()) {
      setSession({ token: null, notice: 'Your session has expired. Sign in again to continue.' });
    }
    throw error;
  }
}

/** Stores `token` if the API accepts it. On a 401 response, throws an error with `rejectionMessage`. */
export async function signIn(token: string, rejectionMessage: string): Promise<void> {
  const me = await fetchJson('/v1/me', { token }).catch((error: ApiError) => {
    throw error.status === 401 ? new Error(rejectionMessage) : error;
  });
  // The previous user's cached responses must not be shown to the new user.
  queryClient.clear();
  queryClient.setQueryData(['/v1/me'], me);
  setSession({ token });
}
