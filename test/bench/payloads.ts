/** Generates request and response bodies. The text is random in each run, so no code can be tuned to it. */

import { randomBytes, randomInt } from 'node:crypto';

const WORDS = 'the order was shipped on time, but its invoice "A-17" lists two items\nplease check and reply'.split(
  ' ',
);

/** With `hasNonAscii`, the text includes multi-byte characters, which cost more CPU to decode. */
export function generateText(bytes: number, hasNonAscii = false): string {
  const words = hasNonAscii ? [...WORDS, 'café', '—', '北京'] : WORDS;
  let text = '';
  while (text.length < bytes) text += `${words[randomInt(words.length)]} `;
  return text;
}

export function generateConversation(bytes: number, hasNonAscii = false, exchangeBytes = 8000) {
  const turnCount = 2 * Math.ceil(bytes / exchangeBytes) + 1;
  return Array.from({ length: turnCount }, (_, turn) => ({
    role: turn % 2 ? 'assistant' : 'user',
    content: generateText(bytes / turnCount, hasNonAscii),
  }));
}

const responseText = generateText(300);
const chatEnvelope = { id: 'chatcmpl-bench', created: 1_800_000_000, model: 'gpt-4o', service_tier: 'default' };
const chatUsage = {
  prompt_tokens: 230,
  completion_tokens: 64,
  total_tokens: 294,
  prompt_tokens_details: { cached_tokens: 0, audio_tokens: 0 },
  completion_tokens_details: { reasoning_tokens: 0, audio_tokens: 0 },
};
const generateEmbedding = () => Array.from({ length: 1536 }, () => Number((Math.random() / 10 - 0.05).toFixed(9)));

/** Returns the non-streaming response bodies, keyed by request path. */
export function buildResponseBodies(): Record<string, string | Buffer> {
  const responses = {
    '/v1/chat/completions': {
      ...chatEnvelope,
      object: 'chat.completion',
      choices: [
        { index: 0, message: { role: 'assistant', content: responseText, refusal: null }, finish_reason: 'stop' },
      ],
      usage: chatUsage,
    },
    '/v1/messages': {
      id: 'msg_bench',
      type: 'message',
      role: 'assistant',
      model: 'claude-sonnet-4-5',
      content: [{ type: 'text', text: responseText }],
      stop_reason: 'end_turn',
      usage: { input_tokens: 230, cache_read_input_tokens: 0, cache_creation_input_tokens: 0, output_tokens: 64 },
    },
    '/v1/responses': {
      id: 'resp_bench',
      object: 'response',
      status: 'completed',
      model: 'gpt-4o',
      output: [
        { id: 'msg_bench', type: 'message', role: 'assistant', content: [{ type: 'output_text', text: responseText }] },
      ],
      usage: { input_tokens: 230, input_tokens_details: { cached_tokens: 0 }, output_tokens: 64, total_tokens: 294 },
    },
    '/v1/embeddings': {
      object: 'list',
      data: Array.from({ length: 110 }, (_, index) => ({ object: 'embedding', index, embedding: generateEmbedding() })),
      model: 'text-embedding-3-small',
      usage: { prompt_tokens: 2200, total_tokens: 2200 },
    },
    '/v1/images/generations': {
      created: 1_800_000_000,
      data: [{ b64_json: randomBytes(750_000).toString('base64') }],
      usage: { input_tokens: 20, output_tokens: 1056, total_tokens: 1076 },
    },
    '/v1/audio/transcriptions': { text: responseText, usage: { type: 'duration', seconds: 10 } },
  };
  const jsonBodies = Object.entries(responses).map(([path, response]) => [path, JSON.stringify(response)]);
  return {
    ...Object.fromEntries(jsonBodies),
    '/v1/audio/speech': Buffer.concat([Buffer.from('ID3'), randomBytes(200_000)]),
  };
}

/** Returns `count` SSE content frames. The last also carries the finish, usage and `[DONE]` events. */
export function buildStreamFrames(count: number): string[] {
  const formatFrame = (fields) =>
    `data: ${JSON.stringify({ ...chatEnvelope, object: 'chat.completion.chunk', ...fields })}\n\n`;
  const formatDelta = (delta, finish_reason = null) =>
    formatFrame({ choices: [{ index: 0, delta, finish_reason }], usage: null });
  const frames = Array.from({ length: count }, () => formatDelta({ content: generateText(3) }));
  frames[count - 1] += `${formatDelta({}, 'stop')}${formatFrame({ choices: [], usage: chatUsage })}data: [DONE]\n\n`;
  return frames;
}

/** Returns a multipart form with a WAV file: 10 s of 16-bit mono audio at 16 kHz. */
export function buildTranscriptionForm(boundary: string): Buffer {
  const samples = randomBytes(320_000);
  const packUint32 = (...values) => Buffer.from(new Uint32Array(values).buffer);
  const formatChunk = packUint32(16, 0x1_0001, 16_000, 32_000, 0x10_0002);
  const formatPartHeader = (disposition) => `--${boundary}\r\nContent-Disposition: form-data; ${disposition}\r\n\r\n`;
  const formPrefix = `${formatPartHeader('name="model"')}whisper-1\r\n${formatPartHeader('name="file"; filename="a.wav"\r\nContent-Type: audio/wav')}`;
  const wav = [
    'RIFF',
    packUint32(samples.length + 36),
    'WAVEfmt ',
    formatChunk,
    'data',
    packUint32(samples.length),
    samples,
  ];
  return Buffer.concat([formPrefix, ...wav, `\r\n--${boundary}--\r\n`].map((chunk) => Buffer.from(chunk)));
}
