import assert from 'node:assert/strict';
import { type CapturedRequest, formatDeltaFrame, formatFrame, OPENING_FRAME } from '../../harness/provider.ts';
import { buildProvider, PROVIDER_KEY } from '../../harness/resources.ts';
import { type MockResponse, type NormalizedRequest, splitInHalf, type Vendor } from './vendor.ts';

const createErrorBuilder = (status: number, type: string, code: string | null) => (message: string) => ({
  status,
  body: { error: { message, type, param: null, code } },
});

export const openai: Vendor = {
  name: 'openai',
  buildProvider: (name, origin) => buildProvider(name, origin),
  model: 'gpt-5.4',
  signsReasoning: false,
  parseRequest(request) {
    assert.equal(request.url, '/v1/chat/completions');
    assert.equal(request.headers.authorization, `Bearer ${PROVIDER_KEY}`);
    return parseChatRequest(request);
  },
  buildResponse(mockResponse) {
    const message = {
      role: 'assistant',
      content: mockResponse.text ?? null,
      tool_calls: mockResponse.calls && buildToolCalls(mockResponse),
    };
    const choices = [{ index: 0, message, finish_reason: getFinishReason(mockResponse) }];
    return {
      id: 'chatcmpl-1',
      object: 'chat.completion',
      created: 1,
      model: 'gpt-5.4',
      choices,
      usage: buildUsage(mockResponse),
    };
  },
  buildStreamFrames: (mockResponse) => ({
    opening: [OPENING_FRAME],
    content: [
      ...splitInHalf(mockResponse.text).map((content) => formatDeltaFrame({ content })),
      ...buildToolCalls(mockResponse).flatMap((call, index) => [
        formatDeltaFrame({ tool_calls: [{ index, ...call, function: { name: call.function.name, arguments: '' } }] }),
        ...splitInHalf(call.function.arguments).map((chunk) =>
          formatDeltaFrame({ tool_calls: [{ index, function: { arguments: chunk } }] }),
        ),
      ]),
    ],
    closing: [
      formatDeltaFrame({}, getFinishReason(mockResponse)),
      formatFrame({
        id: 'chatcmpl-1',
        object: 'chat.completion.chunk',
        created: 1,
        choices: [],
        usage: buildUsage(mockResponse),
      }),
      formatFrame('[DONE]'),
    ],
  }),
  overloadFrame: formatFrame({ error: { message: 'try later', type: 'server_error', code: 'server_is_overloaded' } }),
  errors: {
    'bad-request': createErrorBuilder(400, 'invalid_request_error', null),
    'bad-key': createErrorBuilder(401, 'invalid_request_error', 'invalid_api_key'),
    'no-credit': createErrorBuilder(429, 'insufficient_quota', 'insufficient_quota'),
    'no-model': createErrorBuilder(404, 'invalid_request_error', 'model_not_found'),
    'rate-limit': createErrorBuilder(429, 'requests', 'rate_limit_exceeded'),
    internal: createErrorBuilder(500, 'server_error', null),
    overload: createErrorBuilder(503, 'server_error', 'server_is_overloaded'),
  },
};

/** Parses only the body, so that vendors with other paths and credentials can share it. */
export function parseChatRequest({ json }: CapturedRequest): NormalizedRequest {
  const parsed: NormalizedRequest = {
    stream: json.stream === true,
    outputCap: json.max_completion_tokens ?? json.max_tokens,
    system: [],
    texts: [],
    media: [],
    tools: (json.tools ?? []).map((tool) => tool.function.name),
    calls: [],
    results: [],
    signatures: [],
  };
  const pendingToolCalls = new Map<string, string>();
  for (const { role, content, tool_calls, tool_call_id, reasoning_details } of json.messages) {
    assert.equal(reasoning_details, undefined);
    const parts = typeof content === 'string' ? [{ type: 'text', text: content }] : (content ?? []);
    const texts = parts.flatMap((part) => part.text || []);
    if (role === 'tool') {
      assert.ok(pendingToolCalls.has(tool_call_id), 'a tool message must match a tool call');
      assert.equal(texts.length, parts.filter((part) => part.text !== '').length, 'a tool message is only text');
      parsed.results.push({ name: pendingToolCalls.get(tool_call_id) as string, text: texts.join('') });
      pendingToolCalls.delete(tool_call_id);
      continue;
    }
    assert.equal(pendingToolCalls.size, 0, 'tool calls must be followed by their results');
    (role === 'system' || role === 'developer' ? parsed.system : parsed.texts).push(...texts);
    parsed.media.push(...parts.flatMap((part) => (part.image_url?.url ?? part.file?.file_data)?.split(',')[1] ?? []));
    for (const { id, function: functionCall } of tool_calls ?? []) {
      assert.ok(id.length <= 40, 'a tool call id has at most 40 characters');
      pendingToolCalls.set(id, functionCall.name);
      parsed.calls.push({ name: functionCall.name, input: JSON.parse(functionCall.arguments) });
    }
  }
  return parsed;
}

function buildToolCalls({ calls = [] }: MockResponse) {
  return calls.map(({ name, input }, index) => ({
    id: `call_${index}`,
    type: 'function',
    function: { name, arguments: JSON.stringify(input) },
  }));
}

function getFinishReason({ truncated, calls }: MockResponse) {
  if (truncated) return 'length';
  return calls ? 'tool_calls' : 'stop';
}

function buildUsage({ usage: { input, cacheRead, output } }: MockResponse) {
  return {
    prompt_tokens: input + cacheRead,
    completion_tokens: output,
    total_tokens: input + cacheRead + output,
    prompt_tokens_details: { cached_tokens: cacheRead },
  };
}
