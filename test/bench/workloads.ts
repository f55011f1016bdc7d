import { randomUUID } from 'node:crypto';
import { API_KEY } from '../harness/resources.ts';
import type { Load } from './load.ts';
import { buildTranscriptionForm, generateConversation, generateText } from './payloads.ts';
import { LARGE_CONFIG_KEY_COUNT } from './servers.ts';

export interface Workload extends Omit<Load, 'connections'> {
  name: string;
  title: string;
  connections?: number;
  /** Portkey's `x-portkey-provider`, or false to skip Portkey for this workload. Default: openai. */
  portkey?: 'anthropic' | false;
  /** Also measures nginx, which is a lower bound only for workloads that are proxied unchanged. */
  nginx?: true;
  largeConfig?: true;
  /** Also measures a second sidecar as a baseline, with the small config and plain chat requests. */
  compareWithPlainChat?: true;
  /** Uses TLS between the proxy and the provider. */
  tls?: true;
  /** SSE frames per stream. A stream lasts 1.28 s regardless of this count. */
  frameCount?: number;
}

const CHAT_PATH = '/v1/chat/completions';
const smallBody = { model: 'gpt-4o', max_tokens: 256, messages: generateConversation(850) };
const claudeBody = { ...smallBody, model: 'claude-sonnet-4-5' };
const shortTurns = generateConversation(350_000, false, 700);
const MESSAGES_REQUEST = { path: '/v1/messages', headers: { 'anthropic-version': '2023-06-01' } };

export const CHAT_LOAD = { path: CHAT_PATH, body: smallBody };
export const STREAM_LOAD = { path: CHAT_PATH, body: { ...smallBody, stream: true } };

export const WORKLOADS: Workload[] = [
  { name: 'chat', title: 'Chat, 1 KB', ...CHAT_LOAD, nginx: true },
  { name: 'chat-tls', title: 'Chat, with TLS to the provider', ...CHAT_LOAD, tls: true },
  {
    name: 'keyed',
    title: 'Chat with an Idempotency-Key',
    ...CHAT_LOAD,
    getCounterHeader: () => ['Idempotency-Key', `${randomUUID()}-%d`, 1e9],
  },
  { name: 'unbatched', title: 'Chat, one request at a time', ...CHAT_LOAD, connections: 1, portkey: false },
  {
    name: 'replay',
    title: 'Replay',
    ...CHAT_LOAD,
    headers: { 'Idempotency-Key': 'replayed' },
    compareWithPlainChat: true,
  },
  {
    name: 'large-config',
    title: 'Chat; 10,000 keys, 200 budgets',
    ...CHAT_LOAD,
    largeConfig: true,
    compareWithPlainChat: true,
    portkey: false,
  },
  {
    name: 'many-keys',
    title: 'Chat; 10,000 keys, a different key per request',
    ...CHAT_LOAD,
    largeConfig: true,
    compareWithPlainChat: true,
    portkey: false,
    getCounterHeader: () => ['Authorization', `Bearer ${API_KEY}-%d`, LARGE_CONFIG_KEY_COUNT - 1],
  },
  {
    name: 'chat-translated',
    title: 'Chat, translated for Anthropic',
    path: CHAT_PATH,
    body: claudeBody,
    portkey: 'anthropic',
  },
  { name: 'messages', title: 'Messages', ...MESSAGES_REQUEST, body: claudeBody, portkey: 'anthropic' },
  {
    name: 'messages-translated',
    title: 'Messages, translated for OpenAI',
    ...MESSAGES_REQUEST,
    body: smallBody,
    portkey: false,
  },
  {
    name: 'responses',
    title: 'Responses',
    path: '/v1/responses',
    body: { model: 'gpt-4o', max_output_tokens: 256, input: smallBody.messages },
  },
  {
    name: 'large',
    title: 'Chat, 400 KB',
    path: CHAT_PATH,
    body: { ...smallBody, messages: generateConversation(390_000) },
    nginx: true,
  },
  {
    name: 'large-unicode',
    title: 'Chat, 400 KB, not all ASCII',
    path: CHAT_PATH,
    body: { ...smallBody, messages: generateConversation(360_000, true) },
  },
  {
    name: 'large-translated',
    title: 'Chat, 400 KB, translated',
    path: CHAT_PATH,
    body: { ...claudeBody, messages: generateConversation(390_000) },
    portkey: 'anthropic',
  },
  {
    name: 'many-messages',
    title: 'Chat, 400 KB in 1,000 messages',
    path: CHAT_PATH,
    body: { ...smallBody, messages: shortTurns },
  },
  {
    name: 'many-messages-translated',
    title: 'Chat, 400 KB in 1,000 messages, translated',
    path: CHAT_PATH,
    body: { ...claudeBody, messages: shortTurns },
    portkey: 'anthropic',
  },
  {
    name: 'embeddings',
    title: 'Embeddings, 2 MB response',
    path: '/v1/embeddings',
    body: { model: 'text-embedding-3-small', input: Array.from({ length: 110 }, () => generateText(80)) },
    connections: 16,
    nginx: true,
  },
  {
    name: 'image',
    title: 'Image, 1 MB response',
    path: '/v1/images/generations',
    body: { model: 'gpt-image-1', prompt: generateText(80) },
    connections: 16,
  },
  {
    name: 'speech',
    title: 'Speech, 200 KB response',
    path: '/v1/audio/speech',
    body: { model: 'tts-1', voice: 'alloy', input: generateText(200) },
    connections: 16,
  },
  {
    name: 'transcription',
    title: 'Transcription, 320 KB upload',
    path: '/v1/audio/transcriptions',
    body: buildTranscriptionForm('bench-boundary-7d93b2a1'),
    headers: { 'Content-Type': 'multipart/form-data; boundary=bench-boundary-7d93b2a1' },
    connections: 16,
  },
  {
    name: 'stream',
    title: 'Streams of 64 frames, 500 concurrent',
    ...STREAM_LOAD,
    connections: 500,
    frameCount: 64,
    nginx: true,
  },
  {
    name: 'stream-tls',
    title: 'Streams of 64 frames, 500 concurrent, with TLS to the provider',
    ...STREAM_LOAD,
    connections: 500,
    frameCount: 64,
    tls: true,
  },
  {
    name: 'few-streams',
    title: 'Streams of 64 frames, 100 concurrent',
    ...STREAM_LOAD,
    connections: 100,
    frameCount: 64,
    nginx: true,
  },
  {
    name: 'long-stream',
    title: 'Streams of 640 frames, 50 concurrent',
    ...STREAM_LOAD,
    connections: 50,
    frameCount: 640,
    portkey: false,
  },
];
