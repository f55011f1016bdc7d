/** Fixtures for the route suites: provider responses, Models and audio uploads. */

import type { RequestHandler } from '../harness/provider.ts';
import { sendJson, startStream } from '../harness/provider.ts';
import { buildModel } from '../harness/resources.ts';

export const IDEMPOTENCY_HEADERS = { 'idempotency-key': 'once' };

export const buildOperationModel = (
  name: string,
  operation: string,
  price?: object,
  upstreamModel = 'upstream-model',
) => buildModel(name, [], { operation, endpoints: [{ provider: 'main', model: upstreamModel, price }] });

export const createRawHandler =
  (contentType: string, body: string | Uint8Array, headers = {}): RequestHandler =>
  (response) =>
    response.writeHead(200, { 'content-type': contentType, ...headers }).end(body);

export const createJsonHandler =
  (body: unknown): RequestHandler =>
  (response) =>
    sendJson(response, 200, body);

type StreamEvent = { type: string; [field: string]: unknown };

export const formatEventFrames = (events: StreamEvent[]) =>
  events.map((event) => `event: ${event.type}\ndata: ${JSON.stringify(event)}\n\n`).join('');

export const parseEvents = (stream: string) =>
  [...stream.matchAll(/^data: (\{.*)$/gm)].map(([, data]) => JSON.parse(data));

export const buildMessageItem = (id: string, text = 'Hello there') => ({
  type: 'message',
  id,
  role: 'assistant',
  status: 'completed',
  content: [{ type: 'output_text', text, annotations: [] }],
});

/** Builds a Responses API response that costs $0.0005 at the default `PRICE`. */
export function buildResponse(idSuffix = '1', fields = {}) {
  const usage = { input_tokens: 10, output_tokens: 20, total_tokens: 30 };
  const output = [buildMessageItem(`msg_${idSuffix}`)];
  return {
    id: `resp_${idSuffix}`,
    object: 'response',
    created_at: 1,
    model: 'upstream-model',
    status: 'completed',
    error: null,
    output,
    usage,
    ...fields,
  };
}

/** Builds three opening events, a delta for each of `chunks`, and two closing events. */
export function buildResponseEvents(idSuffix = '1', chunks = ['Hello', ' there']): StreamEvent[] {
  const item = buildMessageItem(`msg_${idSuffix}`, chunks.join(''));
  const position = { item_id: item.id, output_index: 0, content_index: 0 };
  return [
    { type: 'response.created', response: buildResponse(idSuffix, { status: 'in_progress', output: [], usage: null }) },
    { type: 'response.output_item.added', output_index: 0, item: { ...item, content: [] } },
    { type: 'response.content_part.added', ...position, part: { type: 'output_text', text: '', annotations: [] } },
    ...chunks.map((delta) => ({ type: 'response.output_text.delta', ...position, delta, logprobs: [] })),
    { type: 'response.output_item.done', output_index: 0, item },
    { type: 'response.completed', response: buildResponse(idSuffix, { output: [item] }) },
  ].map((event, sequence_number) => ({ ...event, sequence_number }));
}

export const createResponsesHandler =
  (idSuffix = '1'): RequestHandler =>
  (response, { json }) =>
    json.stream
      ? startStream(response).end(formatEventFrames(buildResponseEvents(idSuffix)))
      : sendJson(response, 200, buildResponse(idSuffix));

/** Builds a silent 8 kHz 16-bit mono WAV file whose header declares `declaredBytes` of data. */
export function buildWav(seconds: number, declaredBytes = seconds * 16_000): Buffer<ArrayBuffer> {
  const file = Buffer.alloc(44 + seconds * 16_000);
  file.write('RIFF....WAVEfmt ');
  file.writeUInt32LE(file.length - 8, 4);
  for (const [index, word] of [16, 0x10001, 8000, 16_000, 0x100002].entries()) file.writeUInt32LE(word, 16 + 4 * index);
  file.write('data', 36);
  file.writeUInt32LE(declaredBytes, 40);
  return file;
}

/** Builds an Ogg Opus file: two header pages, then a 5,000-byte page for each second. */
export function buildOggOpus(seconds: number): Buffer<ArrayBuffer> {
  const packets = [
    Buffer.from('OpusHead\x01\x01\0\0\x80\xbb\0\0\0\0\0', 'latin1'),
    Buffer.from('OpusTags\0\0\0\0\0\0\0\0'),
    ...Array(seconds).fill(Buffer.alloc(5000)),
  ];
  const pages = packets.flatMap((packet, index) => {
    const segments = [...Array(Math.floor(packet.length / 255)).fill(255), packet.length % 255];
    const pageHeader = Buffer.alloc(27);
    pageHeader.write('OggS');
    pageHeader[5] = { 0: 2, [packets.length - 1]: 4 }[index] ?? 0;
    pageHeader.writeUInt32LE(Math.max(0, index - 1) * 48_000, 6);
    pageHeader.writeUInt32LE(index, 18);
    pageHeader[26] = segments.length;
    return [pageHeader, Buffer.from(segments), packet];
  });
  return Buffer.concat(pages);
}

export async function encodeUpload(fields: Record<string, string>, file: Buffer<ArrayBuffer> = buildWav(3)) {
  const form = new FormData();
  for (const [name, value] of Object.entries(fields)) form.append(name, value);
  form.append('file', new File([file], 'talk.wav', { type: 'audio/wav' }));
  const encoded = new Response(form);
  const headers = { 'content-type': encoded.headers.get('content-type') as string };
  return { body: Buffer.from(await encoded.arrayBuffer()), headers };
}
