/** An HTTP client for a sidecar's API and metrics ports. */

import OpenAI from 'openai';
import { expect } from 'vitest';
import { API_KEY } from './resources.ts';

/** Holds about $0.003 at the default `PRICE`. */
export const CHAT_REQUEST = {
  model: 'smart',
  messages: [{ role: 'user' as const, content: 'Hi' }],
  max_tokens: 100,
};

export type Client = ReturnType<typeof createClient>;

export function createClient(port: number, adminPort: number, key = API_KEY) {
  const url = `http://127.0.0.1:${port}`;
  const authorization = `Bearer ${key}`;
  const get = (path: string, headers = {}) => fetch(url + path, { headers: { authorization, ...headers } });
  const post = (path: string, body: unknown, headers = {}, signal?: AbortSignal) =>
    fetch(url + path, {
      method: 'POST',
      headers: { authorization, 'content-type': 'application/json', ...headers },
      body: typeof body === 'string' || body instanceof Uint8Array ? body : JSON.stringify(body),
      signal,
    });
  const getMetrics = async () => (await fetch(`http://127.0.0.1:${adminPort}/metrics`)).text();
  return {
    url,
    port,
    adminPort,
    get,
    post,
    getMetrics,
    openai: new OpenAI({ baseURL: `${url}/v1`, apiKey: key, organization: null, project: null, maxRetries: 0 }),
    /** Posts `CHAT_REQUEST`, with `fields` added or overridden. */
    postChat: (fields = {}, headers = {}, signal?: AbortSignal) =>
      post('/v1/chat/completions', { ...CHAT_REQUEST, ...fields }, headers, signal),
    getLimits: async (headers = {}) => (await get('/v1/limits', headers)).json(),
    getRecord: async (response: Response | string) =>
      (
        await get(`/v1/requests/${typeof response === 'string' ? response : response.headers.get('x-request-id')}`)
      ).json(),
    /** Sums the series whose name and labels start with `prefix`. */
    sumMetric: async (prefix: string) =>
      (await getMetrics())
        .split('\n')
        .filter((line) => line.startsWith(prefix))
        .reduce((sum, line) => sum + Number(line.split(' ').at(-1)), 0),
  };
}

/** Asserts `status`, `code`, and the body and headers that every error has. Returns the body's `error` object. */
export async function expectError(pending: Response | Promise<Response>, status: number, code: string) {
  const response = await pending;
  const { error } = await response.json();
  expect({ status: response.status, code: error?.code }, error?.message).toEqual({ status, code });
  expect(Object.keys(error).sort()).toEqual(['code', 'message', 'param', 'request_id', 'retriable', 'type']);
  expect(error.request_id).toMatch(/^req_[0-9A-HJKMNP-TV-Z]{26}$/);
  expect(response.headers.get('x-request-id')).toBe(error.request_id);
  expect(response.headers.get('request-id')).toBe(error.request_id);
  expect(response.headers.get('x-should-retry')).toBe(String(error.retriable));
  return error;
}
