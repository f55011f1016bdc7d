/** Replays Anthropic's recordings through both client APIs, and chat completion recordings through Messages. */

import { createParser } from 'eventsource-parser';
import { describe, expect, test } from 'vitest';
import { expectError } from '../harness/client.ts';
import { HAS_RECORDINGS, loadRecordings, replayRecording } from '../harness/recordings.ts';
import { buildManifest } from '../harness/resources.ts';
import { useTestHarness } from '../harness/sidecar.ts';
import { type ClientApi, chatApi, messagesApi } from './client-apis.ts';
import { setUpVendors } from './vendor-setup.ts';
import { anthropic } from './vendors/anthropic.ts';
import { openai } from './vendors/openai.ts';
import type { Vendor } from './vendors/vendor.ts';

const harness = useTestHarness();

const ADVISOR_MODEL = buildManifest('Model', 'advisor', {
  endpoints: [{ provider: 'first', model: 'claude-opus-4-8' }],
});

const isStream = ({ contentType, request, status }) =>
  status === 200 ? contentType.startsWith('text/event-stream') : request.stream === true;

function parseFrames(body: string) {
  const frames = [];
  createParser({ onEvent: ({ data }) => data !== '[DONE]' && frames.push(JSON.parse(data)) }).feed(`${body}\n\n`);
  return frames;
}

const parseToolCall = ({ name, json }) => ({ name, input: JSON.parse(json || '{}') });

/** Extracts the text and tool calls of `recording`, independently of the sidecar's code. */
function extractAnthropicContent(recording) {
  const blocks = isStream(recording) ? [] : JSON.parse(recording.body).content;
  for (const { index, content_block, delta, type } of isStream(recording) ? parseFrames(recording.body) : []) {
    if (content_block) blocks[index] = { ...content_block, json: '' };
    if (type !== 'content_block_delta') continue;
    blocks[index].text += delta.text ?? '';
    blocks[index].json += delta.partial_json ?? '';
  }
  return {
    text: blocks.map((block) => (block.type === 'text' ? block.text : '')).join(''),
    calls: blocks
      .filter(({ type }) => type === 'tool_use')
      .map(({ name, json, input }) => parseToolCall({ name, json: json || JSON.stringify(input) })),
  };
}

function extractChatContent(recording) {
  const deltas = isStream(recording)
    ? parseFrames(recording.body).map(({ choices }) => choices?.[0]?.delta ?? {})
    : [JSON.parse(recording.body).choices[0].message];
  const calls = new Map();
  for (const { id, index, function: functionCall } of deltas.flatMap((delta) => delta.tool_calls ?? [])) {
    const key = isStream(recording) ? (index ?? id) : calls.size;
    const call = calls.get(key) ?? { name: functionCall.name, json: '' };
    calls.set(key, { ...call, json: call.json + (functionCall.arguments ?? '') });
  }
  const getText = (content) => (Array.isArray(content) ? content.map(({ text }) => text).join('') : (content ?? ''));
  return {
    text: deltas.map(({ content, refusal }) => getText(content) + (refusal ?? '')).join(''),
    calls: [...calls.values()].map(parseToolCall),
  };
}

/** Sums the token counts of a recording's `iterations`, which together are the billed usage. */
function sumIterationUsage({ body }) {
  const iterations = JSON.parse(/"iterations": ?(\[.*?\])/.exec(body)[1]);
  const sumField = (field: string) => iterations.reduce((total, iteration) => total + iteration[field], 0);
  return {
    input: sumField('input_tokens'),
    cache_read: sumField('cache_read_input_tokens'),
    cache_write: sumField('cache_creation_input_tokens'),
    output: sumField('output_tokens'),
  };
}

function isFailure(recording) {
  if (recording.status !== 200) return true;
  const bodies = isStream(recording) ? parseFrames(recording.body) : [JSON.parse(recording.body)];
  return bodies.some(
    (body) => body.error || body.choices?.[0]?.error || !(isStream(recording) || body.content || body.choices),
  );
}

async function expectRecordingsReplay(
  name: string,
  vendor: Vendor,
  api: ClientApi,
  extractContent: (recording) => object,
) {
  const { sidecar, first } = await setUpVendors(harness, [vendor]);
  const allRecordings = loadRecordings(name);
  expect(allRecordings.length).toBeGreaterThan(200);
  for (const recording of allRecordings) {
    const { source, status } = recording;
    const stream = isStream(recording);
    first.upstream.handler = (response) => replayRecording(response, recording, stream);
    if (status !== 200) {
      const [expectedStatus, code] = status === 429 ? [429, 'provider_rate_limit'] : [400, 'provider_http_4xx'];
      const error = await expectError(sidecar.post(api.path, api.buildBody({ stream })), expectedStatus, code);
      expect(error.message, source).toContain(`(HTTP ${status}): `);
    } else if (isFailure(recording)) {
      await expect
        .soft(api.sendRequest(sidecar, api.buildBody(), stream), source)
        .rejects.toThrow(/Provider \\?"first\\?"/);
    } else {
      expect
        .soft(await api.sendRequest(sidecar, api.buildBody(), stream).catch(String), source)
        .toMatchObject(extractContent(recording));
      const usage =
        recording.usage ?? (recording.body.includes('"iterations"') ? sumIterationUsage(recording) : undefined);
      const record = await sidecar.getRecord(sidecar.logs.findLast((line) => line.request_id).request_id);
      expect.soft(record, source).toMatchObject(usage ? { usage } : { estimated: true });
      if (recording.usage) expect.soft(record.estimated, source).toBe(false);
    }
  }
}

describe.skipIf(!HAS_RECORDINGS)('recorded traffic', () => {
  test.each([messagesApi, chatApi])("Anthropic's responses are complete through $name, with exact usage", (api) =>
    expectRecordingsReplay('anthropic-messages', anthropic, api, extractAnthropicContent),
  );

  test('chat completions are complete through messages, with exact usage', () =>
    expectRecordingsReplay('openai-chat', openai, messagesApi, extractChatContent));

  test('recorded Messages requests and responses pass through unchanged, unless they reference stored state', async () => {
    const { sidecar, first } = await setUpVendors(harness, [anthropic], [ADVISOR_MODEL]);
    const rejectedParams = new Set<string>();
    for (const recording of loadRecordings('anthropic-messages').filter(({ status }) => status === 200)) {
      first.upstream.handler = (response) => replayRecording(response, recording);
      const response = await sidecar.post(messagesApi.path, { ...recording.request, model: 'smart' });
      if (!response.ok) {
        const { param } = await expectError(response, 400, 'unsupported_parameter');
        rejectedParams.add(param.replace(/^messages.*\]\./, ''));
        continue;
      }
      expect(first.upstream.received.at(-1).json).toEqual({ ...recording.request, model: anthropic.model });
      const stripPings = (text: string) => text.replace(/event: ping\n.*\n\n/g, '').trim();
      expect(stripPings(await response.text()), recording.source).toBe(stripPings(recording.body));
    }
    expect([...rejectedParams].sort()).toEqual(['container', 'file_id', 'source.file_id']);
  });

  test.each([
    { name: 'anthropic-messages', api: messagesApi, vendor: openai },
    { name: 'openai-chat', api: chatApi, vendor: anthropic },
  ])('each request in $name is served by $vendor.name, or rejected as unsupported', async ({ name, api, vendor }) => {
    const { sidecar } = await setUpVendors(harness, [vendor], [ADVISOR_MODEL]);
    const outcomeCounts: Record<string, number> = {};
    for (const { request, source } of loadRecordings(name)) {
      const response = await sidecar.post(api.path, { ...request, model: 'smart' });
      const text = await response.text();
      const outcome = response.ok ? 'served' : JSON.parse(text).error.code;
      expect.soft(outcome, `${source}: ${text}`).toMatch(/^(served|unsupported_parameter|capability_unsupported)$/);
      outcomeCounts[outcome] = (outcomeCounts[outcome] ?? 0) + 1;
    }
    expect(outcomeCounts.served).toBeGreaterThan(loadRecordings(name).length / 2);
  });
});
