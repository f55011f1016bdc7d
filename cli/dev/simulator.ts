/** A mock of OpenAI's chat API. Its response says that it is simulated, and its token counts are exact. */

import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { createServer, type IncomingMessage, type ServerResponse } from 'node:http';
import type { AddressInfo } from 'node:net';
import { json } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';

export interface Simulator {
  /** The `baseUrl` for a Provider. */
  url: string;
  close(): Promise<void>;
}

interface ChatRequest {
  model: string;
  messages: unknown[];
  n?: number | null;
  max_tokens?: number | null;
  max_completion_tokens?: number | null;
  stream?: boolean | null;
  stream_options?: { include_usage?: boolean } | null;
}

/** An output token is a word, and an input token is four bytes of the messages. */
const RESPONSE_WORDS = 'This answer is simulated. No model was called, and no real money was spent.'.split(/(?= )/);
const INPUT_BYTES_PER_TOKEN = 4;
/** The delay between stream chunks, which makes streaming visible in a terminal. */
const WORD_DELAY_MS = 15;
/** OpenAI's limit on `n`. */
const MAX_CHOICES = 128;

export async function startSimulator(): Promise<Simulator> {
  const server = createServer((request, response) => void handleRequest(request, response)).listen(0, '127.0.0.1');
  await once(server, 'listening');
  return {
    url: `http://127.0.0.1:${(server.address() as AddressInfo).port}/v1`,
    close: async () => {
      server.close().closeAllConnections();
      await once(server, 'close');
    },
  };
}

async function handleRequest(request: IncomingMessage, response: ServerResponse): Promise<void> {
  if (request.method !== 'POST' || request.url !== '/v1/chat/completions') {
    return sendError(response, 404, 'The simulated provider serves only POST /v1/chat/completions.');
  }
  const chatRequest = (await json(request).catch(() => undefined)) as ChatRequest | undefined;
  if (typeof chatRequest?.model !== 'string' || !Array.isArray(chatRequest.messages)) {
    return sendError(response, 400, 'The body must be JSON with a model and messages.');
  }
  const choiceCount = chatRequest.n ?? 1;
  if (!Number.isInteger(choiceCount) || choiceCount < 1 || choiceCount > MAX_CHOICES) {
    return sendError(response, 400, `n must be from 1 to ${MAX_CHOICES}.`);
  }

  const words = RESPONSE_WORDS.slice(0, chatRequest.max_completion_tokens ?? chatRequest.max_tokens ?? undefined);
  const finish_reason = words.length < RESPONSE_WORDS.length ? 'length' : 'stop';
  const prompt_tokens = Math.ceil(Buffer.byteLength(JSON.stringify(chatRequest.messages)) / INPUT_BYTES_PER_TOKEN);
  const completion_tokens = words.length * choiceCount;
  const usage = { prompt_tokens, completion_tokens, total_tokens: prompt_tokens + completion_tokens };
  const metadata = {
    id: `chatcmpl-simulated-${randomUUID()}`,
    created: Math.floor(Date.now() / 1000),
    model: chatRequest.model,
  };
  const indexes = [...Array(choiceCount).keys()];

  if (!chatRequest.stream) {
    const message = { role: 'assistant', content: words.join(''), refusal: null };
    const choices = indexes.map((index) => ({ index, message, logprobs: null, finish_reason }));
    return sendJson(response, 200, { ...metadata, object: 'chat.completion', choices, usage });
  }

  const sendChunk = (fields: object): void => {
    response.write(`data: ${JSON.stringify({ ...metadata, object: 'chat.completion.chunk', ...fields })}\n\n`);
  };
  const sendDelta = (delta: object, finish_reason: string | null = null): void => {
    for (const index of indexes) sendChunk({ choices: [{ index, delta, logprobs: null, finish_reason }] });
  };
  response.writeHead(200, { 'content-type': 'text/event-stream' });
  sendDelta({ role: 'assistant', content: '' });
  for (const content of words) {
    await sleep(WORD_DELAY_MS);
    sendDelta({ content });
  }
  sendDelta({}, finish_reason);
  if (chatRequest.stream_options?.include_usage) sendChunk({ choices: [], usage });
  response.end('data: [DONE]\n\n');
}

function sendError(response: ServerResponse, status: number, message: string): void {
  sendJson(response, status, { error: { message, type: 'invalid_request_error', param: null, code: null } });
}

function sendJson(response: ServerResponse, status: number, body: object): void {
  response.writeHead(status, { 'content-type': 'application/json' }).end(JSON.stringify(body));
}
