/** A fake provider on a real socket, and builders for its chat completion responses. */

import { once } from 'node:events';
import { createServer, type IncomingHttpHeaders, type ServerResponse } from 'node:http';
import type { AddressInfo } from 'node:net';
import { buffer } from 'node:stream/consumers';

export interface CapturedRequest {
  url: string;
  headers: IncomingHttpHeaders;
  bytes: Buffer;
  // biome-ignore lint/suspicious/noExplicitAny: tests read arbitrary fields of the request body
  json: any;
  /** Resolves when the connection closes or the response ends; true if the response was incomplete. */
  closed: Promise<boolean>;
}

export type RequestHandler = (response: ServerResponse, received: CapturedRequest) => unknown;

export interface FakeProvider {
  origin: string;
  received: CapturedRequest[];
  /** Assign another handler to change the responses. */
  handler: RequestHandler;
  stop(): Promise<void>;
}

export async function startProvider(handler: RequestHandler = sendChatResponse): Promise<FakeProvider> {
  const server = createServer(async (request, response) => {
    // Another test may have picked this port before this server bound it, and be polling it for its own server.
    if (request.method !== 'POST') return void request.socket.destroy();
    // Node ignores a duplicate Host or Authorization header, which nginx and most gateways reject.
    const duplicateHeader = Object.entries(request.headersDistinct).find(([, values = []]) => values.length > 1);
    if (duplicateHeader)
      return sendJson(response, 400, { error: { message: `the header ${duplicateHeader[0]} is repeated` } });
    const closed = new Promise<boolean>((resolve) => response.on('close', () => resolve(!response.writableEnded)));
    const bytes = await buffer(request).catch(() => undefined);
    if (!bytes) return;
    const json = request.headers['content-type']?.includes('json') ? JSON.parse(bytes.toString()) : undefined;
    const received = { url: request.url ?? '', headers: request.headers, bytes, json, closed };
    provider.received.push(received);
    await provider.handler(response, received);
  });
  server.keepAliveTimeout = 120_000;
  await once(server.listen({ port: 0, host: '127.0.0.1', backlog: 4096 }), 'listening');
  const provider: FakeProvider = {
    origin: `http://127.0.0.1:${(server.address() as AddressInfo).port}`,
    received: [],
    handler,
    stop: async () => void server.close().closeAllConnections(),
  };
  return provider;
}

/** Costs $0.0005 at the default `PRICE`. */
export const USAGE = { prompt_tokens: 10, completion_tokens: 20, total_tokens: 30 };

export function buildCompletion(content = 'Hello there', usage: unknown = USAGE) {
  const choices = [{ index: 0, message: { role: 'assistant', content }, finish_reason: 'stop' }];
  return { id: 'chatcmpl-1', object: 'chat.completion', created: 1, model: 'upstream-model', choices, usage };
}

export function formatFrame(data: unknown): string {
  return `data: ${typeof data === 'string' ? data : JSON.stringify(data)}\n\n`;
}

const CHUNK_FIELDS = { id: 'chatcmpl-1', object: 'chat.completion.chunk', created: 1, model: 'upstream-model' };

export function formatDeltaFrame(delta: unknown, finish_reason: string | null = null, index = 0): string {
  return formatFrame({ ...CHUNK_FIELDS, choices: [{ index, delta, finish_reason }] });
}

export const OPENING_FRAME = formatDeltaFrame({ role: 'assistant', content: '' });

export function formatClosingFrames(usage: unknown = USAGE): string {
  return formatDeltaFrame({}, 'stop') + formatFrame({ ...CHUNK_FIELDS, choices: [], usage }) + formatFrame('[DONE]');
}

export function sendJson(response: ServerResponse, status: number, body: unknown, headers = {}): void {
  response.writeHead(status, { 'content-type': 'application/json', ...headers }).end(JSON.stringify(body));
}

export function startStream(response: ServerResponse, frames = ''): ServerResponse {
  response.writeHead(200, { 'content-type': 'text/event-stream' }).flushHeaders();
  if (frames) response.write(frames);
  return response;
}

export function sendChatResponse(response: ServerResponse, { json }: CapturedRequest): void {
  if (json.stream)
    startStream(response).end(
      OPENING_FRAME +
        formatDeltaFrame({ content: 'Hello' }) +
        formatDeltaFrame({ content: ' there' }) +
        formatClosingFrames(),
    );
  else sendJson(response, 200, buildCompletion());
}

export function createErrorHandler(
  status: number,
  error: unknown = { message: 'it went wrong' },
  headers = {},
): RequestHandler {
  return (response) => sendJson(response, status, { error }, headers);
}

/** Returns a handler that delays every response until its `open` method is called. */
export function createGatedHandler(handler: RequestHandler = sendChatResponse): RequestHandler & { open(): void } {
  const { promise, resolve } = Promise.withResolvers<void>();
  return Object.assign(
    (response: ServerResponse, received: CapturedRequest) => promise.then(() => handler(response, received)),
    {
      open: () => resolve(),
    },
  );
}
