/** The two client APIs that every provider supports, each used through its official SDK. */

import Anthropic from '@anthropic-ai/sdk';
import type { Client } from '../harness/client.ts';
import { API_KEY } from '../harness/resources.ts';
import type { ToolCall } from './vendors/vendor.ts';

export const SYSTEM_PROMPT = 'Answer briefly.';
export const USER_PROMPT = 'What is the weather in 北京?';
export const TOOL = {
  name: 'get_weather',
  description: 'Looks up the weather',
  schema: { type: 'object' as const, properties: { city: { type: 'string' as const } } },
};

export interface SdkResult {
  text: string;
  calls: ToolCall[];
  /** The finish reason, as chat completions names it. */
  stop: string | undefined;
  usage: { input: number; cacheRead: number; output: number };
  /** Builds the messages for the next turn: the assistant message as the SDK returned it, and the tool `results`. */
  buildFollowUpMessages(results: string[]): unknown[];
}

export interface ClientApi {
  name: string;
  path: string;
  finalFrame: string;
  /** Builds a request body with a system prompt, a user prompt and then `history`. */
  buildBody(fields?: object, history?: unknown[]): object;
  /** The request fields that declare `TOOL`. */
  tools: object;
  /** Builds a user message from a base64 `image` and `pdf`. */
  buildMediaMessage(image: string, pdf: string): object;
  sendRequest(sidecar: Client, body: object, stream: boolean, headers?: Record<string, string>): Promise<SdkResult>;
}

export const createAnthropicClient = ({ url }: Client) =>
  new Anthropic({ baseURL: url, apiKey: API_KEY, authToken: null, maxRetries: 0, timeout: 60_000 });

export const chatApi: ClientApi = {
  name: 'chat',
  path: '/v1/chat/completions',
  finalFrame: 'data: [DONE]',
  buildBody: (fields, history = []) => ({
    model: 'smart',
    max_tokens: 2000,
    messages: [{ role: 'system', content: SYSTEM_PROMPT }, { role: 'user', content: USER_PROMPT }, ...history],
    ...fields,
  }),
  tools: {
    tools: [
      { type: 'function', function: { name: TOOL.name, description: TOOL.description, parameters: TOOL.schema } },
    ],
  },
  buildMediaMessage: (image, pdf) => ({
    role: 'user',
    content: [
      { type: 'image_url', image_url: { url: `data:image/png;base64,${image}` } },
      { type: 'file', file: { filename: 'report.pdf', file_data: `data:application/pdf;base64,${pdf}` } },
    ],
  }),
  async sendRequest({ openai }, body, stream, headers) {
    const { completions } = openai.chat;
    const { choices, usage } = await (stream
      ? completions.stream({ ...body, stream_options: { include_usage: true } }, { headers }).finalChatCompletion()
      : completions.create(body, { headers }));
    const [{ message, finish_reason }] = choices;
    const calls = message.tool_calls ?? [];
    const cacheRead = usage.prompt_tokens_details.cached_tokens;
    return {
      text: message.content ?? '',
      calls: calls.map((call) => ({ name: call.function.name, input: JSON.parse(call.function.arguments) })),
      stop: finish_reason,
      usage: { input: usage.prompt_tokens - cacheRead, cacheRead, output: usage.completion_tokens },
      buildFollowUpMessages: (results) => [
        message,
        ...calls.map(({ id }, index) => ({ role: 'tool', tool_call_id: id, content: results[index] })),
      ],
    };
  },
};

const FINISH_REASONS = { end_turn: 'stop', tool_use: 'tool_calls', max_tokens: 'length', refusal: 'content_filter' };

export const messagesApi: ClientApi = {
  name: 'messages',
  path: '/v1/messages',
  finalFrame: 'event: message_stop',
  buildBody: (fields, history = []) => ({
    model: 'smart',
    max_tokens: 2000,
    system: SYSTEM_PROMPT,
    messages: [{ role: 'user', content: USER_PROMPT }, ...history],
    ...fields,
  }),
  tools: { tools: [{ name: TOOL.name, description: TOOL.description, input_schema: TOOL.schema }] },
  buildMediaMessage: (image, pdf) => ({
    role: 'user',
    content: [
      { type: 'image', source: { type: 'base64', media_type: 'image/png', data: image } },
      { type: 'document', source: { type: 'base64', media_type: 'application/pdf', data: pdf } },
    ],
  }),
  async sendRequest(sidecar, body, stream, headers) {
    const client = createAnthropicClient(sidecar).messages;
    const { content, stop_reason, usage } = await (stream
      ? client.stream(body, { headers }).finalMessage()
      : client.create(body, { headers }));
    const calls = content.filter(({ type }) => type === 'tool_use');
    return {
      text: content.map((block) => (block.type === 'text' ? block.text : '')).join(''),
      calls: calls.map(({ name, input }) => ({ name, input })),
      stop: FINISH_REASONS[stop_reason],
      usage: { input: usage.input_tokens, cacheRead: usage.cache_read_input_tokens, output: usage.output_tokens },
      buildFollowUpMessages: (results) => [
        { role: 'assistant', content },
        {
          role: 'user',
          content: calls.map(({ id }, index) => ({ type: 'tool_result', tool_use_id: id, content: results[index] })),
        },
      ],
    };
  },
};

export const CLIENT_APIS = [chatApi, messagesApi];
