import { describe, expect, test } from 'vitest';
import { expectError } from '../../harness/client.ts';
import { sendJson, startStream } from '../../harness/provider.ts';
import { HAS_RECORDINGS, loadRecordings } from '../../harness/recordings.ts';
import { useTestHarness } from '../../harness/sidecar.ts';
import { buildGeminiBody, formatGeminiFrame, gemini, vertex } from '../vendors/gemini.ts';
import {
  buildToolLoop,
  buildUserFields,
  findUnrecordedFields,
  PDF_PART,
  PNG_PART,
  RESPONSE_FORMAT,
  SCHEMA,
  TOOLS,
} from './fixtures.ts';
import { setUpVendor } from './setup.ts';

const harness = useTestHarness();
const buildImageFields = (url: string) => buildUserFields({ type: 'image_url', image_url: { url } });

describe('requests', () => {
  test.skipIf(!HAS_RECORDINGS)('contain only the fields of recorded requests', async () => {
    const { captureUpstreamBody } = await setUpVendor(harness, gemini);
    const imageUrlPart = { type: 'image_url', image_url: { url: 'https://example.com/a.png' } };
    const messages = [
      { role: 'system', content: 'Be brief' },
      ...buildToolLoop('call_1', PNG_PART, PDF_PART, imageUrlPart),
    ];
    const tool_choice = { type: 'function', function: { name: 'weather' } };
    const { dropped: _, ...request } = await captureUpstreamBody({
      messages,
      tools: TOOLS,
      tool_choice,
      response_format: RESPONSE_FORMAT,
      temperature: 0.5,
    });
    expect(findUnrecordedFields({ ...request, invented: 1 }, loadRecordings('gemini'))).toEqual(['.invented: number']);
  });

  test('include unsigned tool history, media, tools and a response format', async () => {
    const { captureUpstreamBody } = await setUpVendor(harness, gemini);
    const parameters = { $schema: 'draft-07', properties: { const: { const: 'a' } } };
    const tools = [{ type: 'function', function: { name: 'weather', parameters, strict: true } }];
    const request = await captureUpstreamBody({
      messages: buildToolLoop('call_1', PNG_PART, PDF_PART),
      tools,
      response_format: RESPONSE_FORMAT,
    });
    expect(request.contents.slice(1).map(({ parts }) => parts)).toEqual([
      [
        {
          functionCall: { id: 'call_1', name: 'weather', args: {} },
          thoughtSignature: 'skip_thought_signature_validator',
        },
      ],
      [
        { functionResponse: { id: 'call_1', name: 'weather', response: { output: 'Sunny' } } },
        { inlineData: { mimeType: 'image/png', data: 'aW1hZ2U=' } },
        { inlineData: { mimeType: 'application/pdf', data: 'cGRm' } },
      ],
    ]);
    expect(request.tools[0].functionDeclarations[0].parametersJsonSchema).toEqual({
      properties: { const: { enum: ['a'] } },
    });
    expect(request.toolConfig).toEqual({ functionCallingConfig: { mode: 'VALIDATED' } });
    expect(request.generationConfig).toMatchObject({
      responseMimeType: 'application/json',
      responseJsonSchema: SCHEMA,
    });
  });

  test('convert a lone system prompt into a user turn', async () => {
    const { captureUpstreamBody } = await setUpVendor(harness, gemini);
    const { contents, systemInstruction } = await captureUpstreamBody({
      messages: [{ role: 'system', content: 'Say hi' }],
    });
    expect([contents, systemInstruction]).toEqual([[{ role: 'user', parts: [{ text: 'Say hi' }] }], undefined]);
  });

  test("use each model generation's thinking config, within the output cap", async () => {
    const { captureUpstreamBody } = await setUpVendor(harness, gemini);
    for (const [model, reasoning_effort, thinkingConfig] of [
      ['gemini-2.5-flash', 'none', { includeThoughts: false, thinkingBudget: 0 }],
      ['gemini-2.5-pro', 'none', { includeThoughts: false, thinkingBudget: 128 }],
      ['gemini-2.5-pro', 'medium', { includeThoughts: true, thinkingBudget: 8192 }],
      ['gemini-3-flash-preview', 'minimal', { includeThoughts: true, thinkingLevel: 'MINIMAL' }],
      ['gemini-3.8-flash', 'minimal', { includeThoughts: true, thinkingLevel: 'LOW' }],
      ['gemini-3.1-pro-preview', 'xhigh', { includeThoughts: true, thinkingLevel: 'HIGH' }],
      ['gemini-2.0-flash', 'high', undefined],
    ]) {
      const { generationConfig, dropped } = await captureUpstreamBody({ model, reasoning_effort });
      expect(generationConfig).toEqual({ thinkingConfig, maxOutputTokens: 100, responseModalities: ['TEXT'] });
      expect(dropped).toEqual(thinkingConfig ? undefined : ['reasoning_effort']);
    }
    expect((await captureUpstreamBody({ max_tokens: 128_000 })).generationConfig.maxOutputTokens).toBe(65_535);
  });

  test('keep the parameters that each service supports, and map extra parameters to their fields', async () => {
    const extraParameters = ['top_k', 'labels'];
    const fields = { seed: 1, top_p: 0.5, stop: 'END', presence_penalty: 1, top_k: 3, labels: { team: 'shop' } };
    const vertexBody = await (await setUpVendor(harness, vertex, { extraParameters })).captureUpstreamBody(fields);
    expect(vertexBody).toMatchObject({
      generationConfig: { seed: 1, topP: 0.5, stopSequences: ['END'], presencePenalty: 1, top_k: 3 },
      labels: { team: 'shop' },
      dropped: undefined,
    });
    const geminiRequestBody = await (await setUpVendor(harness, gemini)).captureUpstreamBody({ presence_penalty: 1 });
    expect([geminiRequestBody.dropped, geminiRequestBody.generationConfig.presencePenalty]).toEqual([
      ['presence_penalty'],
      undefined,
    ]);
  });

  test("are rejected if they would read the account's files, exceed the hold or lose their response format", async () => {
    const { postChat, expectUnsupported, upstream } = await setUpVendor(harness, vertex);
    for (const url of ['gs://bucket/a.png', 'https://GenerativeLanguage.googleapis.com/v1beta/files/a']) {
      await expectError(postChat(buildImageFields(url)), 400, 'unsupported_parameter');
    }
    expect(await expectUnsupported(buildImageFields('data:video/mp4;base64,AAAA'))).toBe('messages');
    expect(await expectUnsupported({ model: 'gemini-2.5-pro', tools: TOOLS, response_format: RESPONSE_FORMAT })).toBe(
      'response_format',
    );
    expect(upstream.received).toEqual([]);

    const { captureUpstreamBody } = await setUpVendor(harness, vertex, { allowStoredState: true });
    const { contents } = await captureUpstreamBody(buildImageFields('gs://bucket/a.png'));
    expect(contents[0].parts).toEqual([{ fileData: { mimeType: 'image/png', fileUri: 'gs://bucket/a.png' } }]);
  });

  test("use Vertex's express mode without a project, and accept a base URL with a version", async () => {
    const { sidecar, upstream, postChat } = await setUpVendor(harness, vertex);
    const [provider] = sidecar.manifests;
    await sidecar.apply({
      ...provider,
      spec: { ...provider.spec, project: undefined, baseUrl: `${upstream.origin}/gw/v1/` },
    });
    await postChat({ model: 'google/gemini-2.5-pro' });
    expect(upstream.received[0].url).toBe('/gw/v1/publishers/google/models/gemini-2.5-pro:generateContent');
  });
});

describe('responses', () => {
  const usage = { promptTokenCount: 10, candidatesTokenCount: 5 };

  test('keep every digit of a long integer in tool call arguments', async () => {
    const { postChat, upstream } = await setUpVendor(harness, gemini);
    const responseBody = buildGeminiBody([{ functionCall: { name: 'find', args: { id: 'ID' } } }], 'STOP', usage);
    upstream.handler = (response) => response.end(JSON.stringify(responseBody).replace('"ID"', '9007199254740993'));
    expect(await (await postChat()).text()).toContain('9007199254740993');
  });

  test('round-trip a thought signature on the text part that follows the thought', async () => {
    const { sidecar, upstream, captureUpstreamBody } = await setUpVendor(harness, gemini);
    const parts = [
      { text: 'Hmm', thought: true },
      { text: 'Hello', thoughtSignature: 'c2ln' },
    ];
    upstream.handler = (response) => sendJson(response, 200, buildGeminiBody(parts, 'STOP', usage));
    const userMessage = { role: 'user', content: 'Hi' };
    const response = await sidecar.post('/v1/messages', {
      model: gemini.model,
      max_tokens: 100,
      messages: [userMessage],
    });
    const { content } = await response.json();
    const { contents } = await captureUpstreamBody(
      { messages: [userMessage, { role: 'assistant', content }, userMessage] },
      '/v1/messages',
    );
    expect(contents[1].parts).toEqual([parts[1]]);
  });

  test('charge uncached audio tokens at the audio rate', async () => {
    const { upstream, postChat } = await setUpVendor(harness, gemini, {
      fallbackPrice: { input: 1, output: 0, inputAudio: 1000 },
    });
    const buildAudioDetails = (tokenCount: number) => [{ modality: 'AUDIO', tokenCount }];
    const usageReport = {
      promptTokenCount: 10,
      cachedContentTokenCount: 2,
      promptTokensDetails: buildAudioDetails(7),
      cacheTokensDetails: buildAudioDetails(2),
    };
    upstream.handler = (response) => sendJson(response, 200, buildGeminiBody([{ text: 'Hello' }], 'STOP', usageReport));
    expect((await postChat({ model: 'unlisted' })).headers.get('x-bursar-cost')).toBe('0.005005');
  });

  test('report a blocked prompt as content_filter, and a malformed function call as a charged failure', async () => {
    const { sidecar, upstream, postChat } = await setUpVendor(harness, gemini);
    upstream.handler = (response) =>
      startStream(response).end(formatGeminiFrame({ promptFeedback: { blockReason: 'SAFETY' } }));
    expect(await (await postChat({ stream: true })).text()).toMatch(/"finish_reason":"content_filter".*\[DONE\]/s);

    upstream.handler = (response) => sendJson(response, 200, buildGeminiBody([], 'MALFORMED_FUNCTION_CALL', usage));
    const { message, request_id } = await expectError(postChat(), 502, 'provider_error');
    expect(message).toContain('MALFORMED_FUNCTION_CALL');
    expect((await sidecar.getRecord(request_id)).usage).toMatchObject({ input: 10, output: 5 });
  });

  test('treat only the token counts at the end of a stream as exact', async () => {
    const { sidecar, upstream, postChat } = await setUpVendor(harness, gemini);
    const firstFrame = formatGeminiFrame(buildGeminiBody([{ text: 'Hello' }], undefined, { promptTokenCount: 99 }));
    for (const [finalFrame, expected] of [
      [formatGeminiFrame({ usageMetadata: usage }), { estimated: false, usage: { input: 10, output: 5 } }],
      ['', { estimated: true, usage: { input: 99, output: 2 } }],
    ] as const) {
      upstream.handler = (response) =>
        startStream(response).end(firstFrame + formatGeminiFrame(buildGeminiBody([], 'STOP')) + finalFrame);
      const response = await postChat({ stream: true, model: 'gemini-2.5-flash' });
      await response.text();
      expect(await sidecar.getRecord(response)).toMatchObject(expected);
    }
  });

  test('derive Retry-After from the body of a 429', async () => {
    const { upstream, postChat } = await setUpVendor(harness, gemini);
    upstream.handler = (response) =>
      sendJson(response, 429, [{ error: { code: 429, details: [{ retryDelay: '34.4s' }] } }]);
    expect((await postChat()).headers.get('retry-after')).toBe('35');
  });
});
