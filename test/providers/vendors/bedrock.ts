import assert from 'node:assert/strict';
import { crc32 } from 'node:zlib';
import { buildProvider, PROVIDER_KEY } from '../../harness/resources.ts';
import { type MockResponse, splitInHalf, type Vendor } from './vendor.ts';

const createErrorBuilder =
  (status: number, type: string, prefix = '') =>
  (message: string) => ({
    status,
    headers: { 'x-amzn-errortype': `${type}:http://internal.amazon.com/coral/com.amazon.bedrock/` },
    body: { message: prefix + message },
  });

function encodeUint32(value: number): Buffer {
  const bytes = Buffer.alloc(4);
  bytes.writeUInt32BE(value);
  return bytes;
}

const appendChecksum = (...chunks: Buffer[]) => Buffer.concat([...chunks, encodeUint32(crc32(Buffer.concat(chunks)))]);

/** Encodes an AWS event stream frame, independently of the library that the sidecar decodes with. */
export function encodeFrame(headers: Record<string, string>, payload: object): Buffer {
  const headerBytes = Buffer.concat(
    Object.entries(headers).map(([name, value]) =>
      Buffer.from([name.length, ...Buffer.from(name), 7, 0, value.length, ...Buffer.from(value)]),
    ),
  );
  const body = Buffer.from(JSON.stringify(payload));
  return appendChecksum(
    appendChecksum(encodeUint32(16 + headerBytes.length + body.length), encodeUint32(headerBytes.length)),
    headerBytes,
    body,
  );
}

export const encodeConverseEvent = (type: string, payload: object) =>
  encodeFrame({ ':event-type': type, ':message-type': 'event' }, { ...payload, p: 'abcdefgh' });

export const bedrock: Vendor = {
  name: 'bedrock',
  buildProvider: (name, origin) =>
    buildProvider(name, origin, { type: 'bedrock', baseUrl: origin, region: 'us-east-1' }),
  model: 'us.anthropic.claude-sonnet-4-5-20250929-v1:0',
  signsReasoning: true,
  parseRequest({ url, headers, json }) {
    assert.match(url, /^\/model\/[\w.%-]+\/converse(-stream)?$/);
    assert.equal(headers.authorization, `Bearer ${PROVIDER_KEY}`);
    validateMessages(json);
    const blocks = json.messages.flatMap(({ content }) => content);
    const calls = blocks.flatMap(({ toolUse }) => toolUse ?? []);
    const results = blocks.flatMap(({ toolResult }) => toolResult ?? []);
    assert.ok(calls.length === 0 || json.toolConfig, 'a history with tool calls needs toolConfig');
    const thinkingBudget = json.additionalModelRequestFields?.thinking?.budget_tokens;
    assert.ok(!(thinkingBudget >= json.inferenceConfig.maxTokens), 'maxTokens must exceed the thinking budget');
    return {
      stream: url.endsWith('-stream'),
      outputCap: json.inferenceConfig.maxTokens,
      system: (json.system ?? []).flatMap(({ text }) => text ?? []),
      texts: blocks.flatMap(({ text }) => text ?? []),
      media: blocks
        .flatMap((block) => block.toolResult?.content ?? block)
        .flatMap(({ image, document }) => (image ?? document)?.source.bytes ?? []),
      tools: (json.toolConfig?.tools ?? []).flatMap(({ toolSpec }) => toolSpec?.name ?? []),
      calls: calls.map(({ name, input }) => ({ name, input })),
      results: results.map(({ toolUseId, content }) => ({
        name: calls.find((call) => call.toolUseId === toolUseId).name,
        text: content.map(({ text = '' }) => text).join(''),
      })),
      signatures: blocks.flatMap(({ reasoningContent }) => reasoningContent?.reasoningText?.signature ?? []),
    };
  },
  buildResponse: (mockResponse) => ({
    output: { message: { role: 'assistant', content: buildBlocks(mockResponse) } },
    stopReason: getStopReason(mockResponse),
    usage: buildUsage(mockResponse),
  }),
  streamContentType: 'application/vnd.amazon.eventstream',
  buildStreamFrames: (mockResponse) => ({
    opening: [encodeConverseEvent('messageStart', { role: 'assistant' })],
    content: buildBlocks(mockResponse).flatMap(buildBlockEvents),
    closing: [
      encodeConverseEvent('messageStop', { stopReason: getStopReason(mockResponse) }),
      encodeConverseEvent('metadata', { usage: buildUsage(mockResponse) }),
    ],
  }),
  overloadFrame: encodeFrame(
    { ':message-type': 'exception', ':exception-type': 'serviceUnavailableException' },
    { message: 'Bedrock is unable to process your request.' },
  ),
  errors: {
    'bad-request': createErrorBuilder(400, 'ValidationException'),
    'bad-key': createErrorBuilder(403, 'UnrecognizedClientException'),
    'no-credit': createErrorBuilder(403, 'AccessDeniedException'),
    'no-model': createErrorBuilder(400, 'ValidationException', 'The provided model identifier is invalid. '),
    'rate-limit': createErrorBuilder(429, 'ThrottlingException'),
    internal: createErrorBuilder(424, 'ModelErrorException'),
    overload: createErrorBuilder(503, 'ServiceUnavailableException'),
  },
};

function validateMessages({ messages }) {
  const getToolUseIds = (message, kind: string) =>
    (message?.content ?? []).flatMap((block) => block[kind]?.toolUseId ?? []);
  for (const [index, message] of messages.entries()) {
    assert.equal(message.role, index % 2 === 0 ? 'user' : 'assistant');
    assert.ok(message.content.length > 0, 'a message must have content');
    for (const { text } of message.content) assert.notEqual(text?.trim(), '', 'text must not be blank');
    for (const id of getToolUseIds(message, 'toolUse')) assert.match(id, /^[\w.:-]{1,64}$/);
    assert.deepEqual(getToolUseIds(messages[index + 1], 'toolResult').sort(), getToolUseIds(message, 'toolUse').sort());
  }
}

function buildBlocks({ reasoning = '', signature, text, calls = [] }: MockResponse) {
  return [
    ...(signature ? [{ reasoningContent: { reasoningText: { text: reasoning, signature } } }] : []),
    ...(text ? [{ text }] : []),
    ...calls.map((call, index) => ({ toolUse: { toolUseId: `tooluse_${index}`, ...call } })),
  ];
}

function buildBlockEvents({ text, reasoningContent, toolUse }, contentBlockIndex: number): Buffer[] {
  const { input, ...toolUseStart } = toolUse ?? {};
  const reasoning = reasoningContent?.reasoningText;
  const deltas = [
    ...splitInHalf(text).map((text) => ({ text })),
    ...splitInHalf(reasoning?.text).map((text) => ({ reasoningContent: { text } })),
    ...(reasoning ? [{ reasoningContent: { signature: reasoning.signature } }] : []),
    ...splitInHalf(JSON.stringify(input)).map((input) => ({ toolUse: { input } })),
  ];
  return [
    ...(toolUse
      ? [encodeConverseEvent('contentBlockStart', { contentBlockIndex, start: { toolUse: toolUseStart } })]
      : []),
    ...deltas.map((delta) => encodeConverseEvent('contentBlockDelta', { contentBlockIndex, delta })),
    encodeConverseEvent('contentBlockStop', { contentBlockIndex }),
  ];
}

function getStopReason({ truncated, calls }: MockResponse) {
  if (truncated) return 'max_tokens';
  return calls ? 'tool_use' : 'end_turn';
}

function buildUsage({ usage: { input, cacheRead, output } }: MockResponse) {
  return {
    inputTokens: input,
    cacheReadInputTokens: cacheRead,
    outputTokens: output,
    totalTokens: input + cacheRead + output,
  };
}
