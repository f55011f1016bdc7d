import assert from 'node:assert/strict';
import { buildProvider, PROVIDER_KEY } from '../../harness/resources.ts';
import { type MockResponse, type NormalizedRequest, splitInHalf, type Vendor } from './vendor.ts';

const buildErrorBody = (type: string, message: string, details?: object) => ({
  type: 'error',
  error: { type, message, details },
});
const createErrorBuilder = (status: number, type: string, details?: object) => (message: string) => ({
  status,
  body: buildErrorBody(type, message, details),
});

export const formatEvent = (type: string, data = {}) =>
  `event: ${type}\ndata: ${JSON.stringify({ type, ...data })}\n\n`;

const MESSAGE_FIELDS = {
  id: 'msg_1',
  type: 'message',
  role: 'assistant',
  model: 'claude-sonnet-4-6',
  stop_sequence: null,
};

export const anthropic: Vendor = {
  name: 'anthropic',
  buildProvider: (name, origin) => buildProvider(name, origin, { type: 'anthropic', baseUrl: origin }),
  model: 'claude-sonnet-4-6',
  signsReasoning: true,
  parseRequest({ url, headers, json }) {
    assert.match(url, /^\/v1\/messages(\?beta=true)?$/);
    assert.equal(headers['x-api-key'], PROVIDER_KEY);
    assert.match(String(headers['anthropic-version']), /^(2023-06-01|2026-10-21)$/);
    assert.ok(json.max_tokens > (json.thinking?.budget_tokens ?? 0), 'max_tokens must exceed the thinking budget');
    const parsed: NormalizedRequest = {
      stream: json.stream === true,
      outputCap: json.max_tokens,
      system: toBlocks(json.system ?? []).map(({ text }) => text),
      texts: [],
      media: [],
      tools: (json.tools ?? []).map(({ name }) => name),
      calls: [],
      results: [],
      signatures: [],
    };
    const pendingToolCalls = new Map<string, string>();
    for (const { role, content } of json.messages) {
      if (role === 'assistant') assert.equal(pendingToolCalls.size, 0, 'each tool_use needs its tool_result');
      for (const block of toBlocks(content)) parseBlock(role, block, parsed, pendingToolCalls);
    }
    return parsed;
  },
  buildResponse: (mockResponse) => ({
    ...MESSAGE_FIELDS,
    content: buildBlocks(mockResponse),
    stop_reason: getStopReason(mockResponse),
    usage: buildUsage(mockResponse),
  }),
  buildStreamFrames: (mockResponse) => ({
    opening: [
      formatEvent('message_start', {
        message: {
          ...MESSAGE_FIELDS,
          content: [],
          stop_reason: null,
          usage: { ...buildUsage(mockResponse), output_tokens: 1 },
        },
      }),
      formatEvent('ping'),
    ],
    content: buildBlocks(mockResponse).flatMap(buildBlockEvents),
    closing: [
      formatEvent('message_delta', {
        delta: { stop_reason: getStopReason(mockResponse), stop_sequence: null },
        usage: { output_tokens: mockResponse.usage.output },
      }),
      formatEvent('message_stop'),
    ],
  }),
  overloadFrame: formatEvent('error', buildErrorBody('overloaded_error', 'Overloaded')),
  errors: {
    'bad-request': createErrorBuilder(400, 'invalid_request_error'),
    'bad-key': createErrorBuilder(401, 'authentication_error'),
    'no-credit': createErrorBuilder(429, 'rate_limit_error', { error_code: 'enforced_spend_limit_reached' }),
    'no-model': createErrorBuilder(404, 'not_found_error'),
    'rate-limit': createErrorBuilder(429, 'rate_limit_error'),
    internal: createErrorBuilder(500, 'api_error'),
    overload: createErrorBuilder(529, 'overloaded_error'),
  },
};

const toBlocks = (content) => (typeof content === 'string' ? [{ type: 'text', text: content }] : content);

function parseBlock(role: string, block, parsed: NormalizedRequest, pendingToolCalls: Map<string, string>) {
  if (block.type === 'text') {
    assert.notEqual(block.text.trim(), '', 'a text block must not be blank');
    (role === 'system' ? parsed.system : parsed.texts).push(block.text);
  } else if (block.type === 'thinking') {
    assert.ok(block.signature, 'a thinking block needs its signature');
    parsed.signatures.push(block.signature);
  } else if (block.type === 'tool_use') {
    assert.match(block.id, /^[\w-]+$/);
    assert.equal(typeof block.input, 'object');
    pendingToolCalls.set(block.id, block.name);
    parsed.calls.push({ name: block.name, input: block.input });
  } else if (block.type === 'tool_result') {
    assert.ok(pendingToolCalls.has(block.tool_use_id), 'a tool_result must match a tool_use');
    const content = toBlocks(block.content ?? []);
    const text = content.map((part) => part.text ?? '').join('');
    parsed.results.push({ name: pendingToolCalls.get(block.tool_use_id) as string, text });
    parsed.media.push(...content.flatMap((part) => part.source?.data ?? []));
    pendingToolCalls.delete(block.tool_use_id);
  } else if (block.source?.data) {
    parsed.media.push(block.source.data);
  }
}

function buildBlocks({ reasoning = '', signature, text, calls = [] }: MockResponse) {
  return [
    ...(signature ? [{ type: 'thinking', thinking: reasoning, signature }] : []),
    ...(text ? [{ type: 'text', text }] : []),
    ...calls.map((call, index) => ({ type: 'tool_use', id: `toolu_${index}`, ...call })),
  ];
}

function buildBlockEvents(block, index: number): string[] {
  const [emptyFields, deltas] = {
    text: [{ text: '' }, splitInHalf(block.text).map((text) => ({ type: 'text_delta', text }))],
    thinking: [
      { thinking: '', signature: '' },
      [
        ...splitInHalf(block.thinking).map((thinking) => ({ type: 'thinking_delta', thinking })),
        { type: 'signature_delta', signature: block.signature },
      ],
    ],
    tool_use: [
      { input: {} },
      splitInHalf(JSON.stringify(block.input)).map((partial_json) => ({ type: 'input_json_delta', partial_json })),
    ],
  }[block.type];
  return [
    formatEvent('content_block_start', { index, content_block: { ...block, ...emptyFields } }),
    ...deltas.map((delta) => formatEvent('content_block_delta', { index, delta })),
    formatEvent('content_block_stop', { index }),
  ];
}

function getStopReason({ truncated, calls }: MockResponse) {
  if (truncated) return 'max_tokens';
  return calls ? 'tool_use' : 'end_turn';
}

function buildUsage({ usage: { input, cacheRead, output } }: MockResponse) {
  return {
    input_tokens: input,
    cache_read_input_tokens: cacheRead,
    cache_creation_input_tokens: 0,
    output_tokens: output,
  };
}
