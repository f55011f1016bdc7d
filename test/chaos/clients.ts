/** Clients that send streaming and non-streaming requests, sometimes disconnect, and retry on a random sidecar. */

import { setTimeout as sleep } from 'node:timers/promises';
import { request } from 'undici';
import { getSeededRandom } from './random.ts';

export interface ClientRequest {
  number: number;
  /** No two requests use one ApiKey concurrently, so a record's caller and time identify its request. */
  apiKey: number;
  startedAtMs: number;
  hasIdempotencyKey: boolean;
  outcome: 'completed' | 'replayed' | 'disconnected' | 'over budget' | 'no response';
  /** The id of the attempt whose complete response the client received. */
  requestId?: string;
}

export const API_KEY_COUNT = 1000;
const MAX_CONCURRENCY = 400;
const RETRY_TIMEOUT_MS = 120_000;

export async function sendRequests(seed: number, count: number, perSecond: number, ports: number[]) {
  const requests: ClientRequest[] = [];
  const idleApiKeys = Array.from({ length: API_KEY_COUNT }, (_, index) => index);
  const inFlight = new Set<Promise<void>>();
  for (let number = 0, dueAtMs = Date.now(); number < count; number++) {
    if (inFlight.size >= MAX_CONCURRENCY) await Promise.race(inFlight);
    while (idleApiKeys.length === 0) await sleep(10);
    dueAtMs = Math.max(dueAtMs + 1000 / perSecond, Date.now() - 50);
    const delayMs = dueAtMs - Date.now();
    if (delayMs > 0) await sleep(delayMs);
    const hasIdempotencyKey = getSeededRandom(seed, 'keyed', number) < 0.5;
    const clientRequest: ClientRequest = {
      number,
      apiKey: idleApiKeys.shift(),
      startedAtMs: Date.now(),
      hasIdempotencyKey,
      outcome: 'no response',
    };
    requests.push(clientRequest);
    const running = sendWithRetries(seed, clientRequest, ports).then(() => {
      inFlight.delete(running);
      // A disconnected client's request may still be in transit, so its ApiKey is not reused immediately.
      if (clientRequest.outcome === 'disconnected')
        setTimeout(() => idleApiKeys.push(clientRequest.apiKey), 10_000).unref();
      else idleApiKeys.push(clientRequest.apiKey);
    });
    inFlight.add(running);
  }
  await Promise.all(inFlight);
  return requests;
}

async function sendWithRetries(seed: number, clientRequest: ClientRequest, ports: number[]) {
  const stream = getSeededRandom(seed, 'stream', clientRequest.number) < 0.5;
  const body = JSON.stringify({
    model: 'smart',
    max_tokens: 100,
    stream,
    messages: [{ role: 'user', content: String(clientRequest.number) }],
  });
  const headers = { authorization: `Bearer key-${clientRequest.apiKey}`, 'content-type': 'application/json' };
  if (clientRequest.hasIdempotencyKey) headers['idempotency-key'] = `request-${clientRequest.number}`;

  for (let attempt = 0; Date.now() < clientRequest.startedAtMs + RETRY_TIMEOUT_MS; attempt++) {
    const getRandom = (label: string) => getSeededRandom(seed, label, clientRequest.number, attempt);
    const signal =
      getRandom('disconnect') < 0.08 ? AbortSignal.timeout(Math.ceil(getRandom('disconnect delay') * 15)) : undefined;
    const url = `http://127.0.0.1:${ports[Math.floor(getRandom('sidecar') * ports.length)]}/v1/chat/completions`;
    try {
      const response = await request(url, { method: 'POST', headers, body, signal });
      const text = await response.body.text();
      if (response.statusCode === 402) return void Object.assign(clientRequest, { outcome: 'over budget' });
      if (response.statusCode === 200 && (!stream || text.endsWith('[DONE]\n\n'))) {
        const outcome = response.headers['idempotency-replayed'] ? 'replayed' : 'completed';
        return void Object.assign(clientRequest, { outcome, requestId: response.headers['x-request-id'] });
      }
      if (response.headers['x-should-retry'] === 'false') return;
    } catch {
      if (signal?.aborted && !clientRequest.hasIdempotencyKey)
        return void Object.assign(clientRequest, { outcome: 'disconnected' });
    }
    await sleep(Math.min(1000, 10 * 2 ** attempt));
  }
}
