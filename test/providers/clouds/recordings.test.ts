import Anthropic from '@anthropic-ai/sdk';
import { describe, expect, test } from 'vitest';
import type { Client } from '../../harness/client.ts';
import { HAS_RECORDINGS, loadRecordings, replayRecording } from '../../harness/recordings.ts';
import { API_KEY } from '../../harness/resources.ts';
import { useTestHarness } from '../../harness/sidecar.ts';
import { bedrock } from '../vendors/bedrock.ts';
import { gemini, vertex } from '../vendors/gemini.ts';
import { buildPricedModel, buildWildcardManifests } from './setup.ts';

const harness = useTestHarness();
const CONCURRENCY = 16;

function extractGeminiContent({ body, contentType }) {
  const frames = contentType.includes('event-stream') ? body.match(/(?<=^data: ).*/gm) : [body];
  const parts = frames.flatMap((frame) => JSON.parse(frame).candidates?.[0].content?.parts ?? []);
  const joinText = (thought?: true) => parts.map((part) => (part.thought === thought && part.text) || '').join('');
  const calls = parts.flatMap(({ functionCall: call }) => (call ? { name: call.name, input: call.args } : []));
  return { text: joinText(), reasoning: joinText(true), calls };
}

function extractBedrockContent({ body, bodyBase64 }) {
  const blocks = body ? JSON.parse(body).output.message.content : [];
  for (let rest = Buffer.from(bodyBase64 ?? '', 'base64'); rest.length > 0; rest = rest.subarray(rest.readUInt32BE())) {
    const { start, delta } = JSON.parse(rest.subarray(12 + rest.readUInt32BE(4), rest.readUInt32BE() - 4).toString());
    if (start?.toolUse) blocks.push({ toolUse: { ...start.toolUse, json: '' } });
    else if (delta?.toolUse) blocks.at(-1).toolUse.json += delta.toolUse.input;
    else if (delta) blocks.push(delta);
  }
  return {
    text: blocks.map(({ text }) => text).join(''),
    reasoning: blocks.map(({ reasoningContent: part }) => (part?.reasoningText ?? part)?.text).join(''),
    calls: blocks
      .flatMap(({ toolUse }) => (toolUse && toolUse.type !== 'server_tool_use' ? toolUse : []))
      .map(({ name, input, json }) => ({ name, input: input ?? JSON.parse(json || '{}') })),
  };
}

async function sendChatRequest(sidecar: Client, request, stream: boolean) {
  let reasoning = '';
  const completions = sidecar.openai.chat.completions;
  const { choices, usage } = stream
    ? await completions
        .stream({ ...request, stream_options: { include_usage: true } })
        .on('chunk', (chunk) => {
          reasoning += chunk.choices[0]?.delta.reasoning_content ?? '';
        })
        .finalChatCompletion()
    : await completions.create(request);
  const { content, tool_calls = [], reasoning_content = '' } = choices[0].message;
  const { cached_tokens: cache_read, cache_write_tokens: cache_write } = usage.prompt_tokens_details;
  return {
    text: content ?? '',
    reasoning: stream ? reasoning : reasoning_content,
    calls: tool_calls.map((call) => ({ name: call.function.name, input: JSON.parse(call.function.arguments) })),
    endsInToolCalls: choices[0].finish_reason === 'tool_calls',
    usage: {
      input: usage.prompt_tokens - cache_read - cache_write,
      cache_read,
      cache_write,
      output: usage.completion_tokens,
    },
  };
}

async function sendMessagesRequest(sidecar: Client & { anthropic: Anthropic }, request, stream: boolean) {
  const { messages } = sidecar.anthropic;
  const { content, usage, stop_reason } = await (stream
    ? messages.stream(request).finalMessage()
    : messages.create(request));
  return {
    text: content.map(({ text }) => text).join(''),
    reasoning: content.map(({ thinking }) => thinking).join(''),
    calls: content.filter(({ type }) => type === 'tool_use').map(({ name, input }) => ({ name, input })),
    endsInToolCalls: stop_reason === 'tool_use',
    usage: {
      input: usage.input_tokens,
      cache_read: usage.cache_read_input_tokens,
      cache_write: usage.cache_creation_input_tokens,
      output: usage.output_tokens,
    },
  };
}

const isGeminiApi = ({ host }) => host.startsWith('generativelanguage');
const googleRecordings = loadRecordings('gemini');
const SUITES = [
  { vendor: gemini, vendorRecordings: googleRecordings.filter(isGeminiApi), extractContent: extractGeminiContent },
  {
    vendor: vertex,
    vendorRecordings: googleRecordings.filter((recording) => !isGeminiApi(recording)),
    extractContent: extractGeminiContent,
  },
  { vendor: bedrock, vendorRecordings: loadRecordings('bedrock-converse'), extractContent: extractBedrockContent },
];

describe.skipIf(!HAS_RECORDINGS).each(SUITES)(
  'every recording of $vendor.name',
  ({ vendor, vendorRecordings, extractContent }) => {
    test.each([sendChatRequest, sendMessagesRequest].map((sendRequest) => ({ sendRequest })))(
      'is translated and charged exactly by $sendRequest.name',
      async ({ sendRequest }) => {
        const cases = vendorRecordings.flatMap((recording) => {
          const stream = /stream/i.test(recording.path);
          return (stream ? [false, true] : [false]).map((shouldSplit) => ({ recording, stream, shouldSplit }));
        });
        const upstream = await harness.startFakeProvider((response, received) => {
          const { recording, shouldSplit } = cases[Number(vendor.parseRequest(received).texts[0])];
          return replayRecording(response, recording, shouldSplit);
        });
        const client = await harness.startSidecarWith([
          ...buildWildcardManifests(vendor.buildProvider('main', upstream.origin)),
          buildPricedModel('smart', vendor.model),
        ]);
        const anthropic = new Anthropic({ baseURL: client.url, apiKey: API_KEY, authToken: null, maxRetries: 0 });
        const sidecar = { ...client, anthropic };

        async function checkCase(index: number) {
          const { recording, stream } = cases[index];
          const request = { model: 'smart', max_tokens: 100, messages: [{ role: 'user', content: String(index) }] };
          const actual = await sendRequest(sidecar, request, stream).catch((error) => error);
          if (recording.status !== 200) {
            const { message } = JSON.parse(recording.body).error ?? JSON.parse(recording.body);
            expect(actual.status, recording.source).toBe(400);
            expect(actual.headers.get('x-bursar-provider-status')).toBe(String(recording.status));
            expect(actual.error.error ?? actual.error).toMatchObject({
              code: 'provider_http_4xx',
              message: expect.stringContaining(message),
            });
            return undefined;
          }
          const expected = extractContent(recording);
          const usage = recording.usage ?? expect.objectContaining({ output: 0 });
          expect(actual, recording.source).toEqual({ ...expected, endsInToolCalls: expected.calls.length > 0, usage });
          return actual.usage;
        }

        const usages = [];
        const pendingIndexes = cases.keys();
        const runWorker = async () => {
          for (const index of pendingIndexes) usages.push(await checkCase(index));
        };
        await Promise.all(Array.from({ length: CONCURRENCY }, runWorker));

        // The cost at the default `PRICE`, in units of $0.00001.
        const expectedCost = usages.reduce(
          (sum, usage) => sum + (usage ? usage.input + usage.cache_read + usage.cache_write + 2 * usage.output : 0),
          0,
        );
        expect(expectedCost).toBeGreaterThan(0);
        expect((await sidecar.getLimits()).wallet).toEqual({ balance: String((1e10 - expectedCost) / 1e5), held: '0' });
      },
    );
  },
);
