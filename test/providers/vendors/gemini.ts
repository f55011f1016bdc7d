import assert from 'node:assert/strict';
import type { CapturedRequest } from '../../harness/provider.ts';
import { buildProvider, PROVIDER_KEY } from '../../harness/resources.ts';
import { type MockResponse, type NormalizedRequest, splitInHalf, type Vendor } from './vendor.ts';

const MODEL = 'gemini-3-flash-preview';
const PLACEHOLDER_SIGNATURE = 'skip_thought_signature_validator';

const buildErrorBody = (code: number, status: string, message: string, details?: object[]) => ({
  error: { code, message, status, details },
});
const createErrorBuilder = (code: number, status: string, details?: object[]) => (message: string) => ({
  status: code,
  body: buildErrorBody(code, status, message, details),
});
const buildQuotaDetails = (quotaId: string) => [
  { '@type': 'type.googleapis.com/google.rpc.QuotaFailure', violations: [{ quotaId }] },
  { '@type': 'type.googleapis.com/google.rpc.RetryInfo', retryDelay: '1s' },
];

export const formatGeminiFrame = (body: object) => `data: ${JSON.stringify(body)}\r\n\r\n`;

export function buildGeminiBody(parts: object[], finishReason?: string, usageMetadata?: object) {
  const candidates = [{ content: { role: 'model', parts }, finishReason }];
  return { candidates, usageMetadata, modelVersion: MODEL, responseId: 'response-1' };
}

export const gemini: Vendor = {
  name: 'gemini',
  buildProvider: (name, origin) => buildProvider(name, origin, { type: 'gemini', baseUrl: origin }),
  model: MODEL,
  signsReasoning: true,
  parseRequest: (request) => parseGeminiRequest('/v1beta/models/', request),
  buildResponse: (mockResponse) =>
    buildGeminiBody(
      buildParts(mockResponse, (text) => [text]),
      getFinishReason(mockResponse),
      buildUsage(mockResponse),
    ),
  buildStreamFrames: (mockResponse) => ({
    opening: [formatGeminiFrame(buildGeminiBody([{ text: '' }]))],
    content: buildParts(mockResponse, splitInHalf).map((part) => formatGeminiFrame(buildGeminiBody([part]))),
    closing: [
      formatGeminiFrame(buildGeminiBody([{ text: '' }], getFinishReason(mockResponse), buildUsage(mockResponse))),
    ],
  }),
  overloadFrame: `${JSON.stringify(buildErrorBody(503, 'UNAVAILABLE', 'The model is overloaded.'), null, 2)}\n`,
  errors: {
    'bad-request': createErrorBuilder(400, 'INVALID_ARGUMENT'),
    'bad-key': createErrorBuilder(400, 'INVALID_ARGUMENT', [{ reason: 'API_KEY_INVALID' }]),
    'no-credit': createErrorBuilder(
      429,
      'RESOURCE_EXHAUSTED',
      buildQuotaDetails('GenerateRequestsPerDayPerProjectPerModel'),
    ),
    'no-model': createErrorBuilder(404, 'NOT_FOUND'),
    'rate-limit': createErrorBuilder(
      429,
      'RESOURCE_EXHAUSTED',
      buildQuotaDetails('GenerateRequestsPerMinutePerProjectPerModel'),
    ),
    internal: createErrorBuilder(500, 'INTERNAL'),
    overload: createErrorBuilder(503, 'UNAVAILABLE'),
  },
};

export const vertex: Vendor = {
  ...gemini,
  name: 'vertex',
  buildProvider: (name, origin) =>
    buildProvider(name, origin, { type: 'vertex', baseUrl: origin, project: 'shop-prod', region: 'europe-west4' }),
  parseRequest: (request) =>
    parseGeminiRequest('/v1beta1/projects/shop-prod/locations/europe-west4/publishers/google/models/', request),
  errors: {
    ...gemini.errors,
    'bad-key': createErrorBuilder(401, 'UNAUTHENTICATED'),
    'no-credit': createErrorBuilder(403, 'PERMISSION_DENIED', [{ reason: 'BILLING_DISABLED' }]),
  },
};

function parseGeminiRequest(modelsPath: string, { url, headers, json }: CapturedRequest): NormalizedRequest {
  assert.match(url.replace(modelsPath, ''), /^[\w.-]+:(generateContent|streamGenerateContent\?alt=sse)$/);
  assert.equal(headers['x-goog-api-key'], PROVIDER_KEY);
  const allParts = json.contents.flatMap(({ parts }) => parts);
  for (const [index, { role, parts }] of json.contents.entries()) {
    assert.match(role, /^(user|model)$/);
    assert.ok(parts.length > 0, 'a turn must have parts');
    const calls = parts.filter(({ functionCall }) => functionCall);
    if (calls.length === 0) continue;
    if (url.includes('gemini-3')) assert.ok(calls[0].thoughtSignature, "a turn's first call needs a signature");
    assert.deepEqual(
      json.contents[index + 1].parts.flatMap(({ functionResponse }) => functionResponse?.name ?? []).sort(),
      calls.map(({ functionCall }) => functionCall.name).sort(),
    );
  }
  return {
    stream: url.endsWith('alt=sse'),
    outputCap: json.generationConfig.maxOutputTokens,
    system: (json.systemInstruction?.parts ?? []).map(({ text }) => text),
    texts: allParts.flatMap(({ text }) => text ?? []),
    media: allParts.flatMap(({ inlineData }) => inlineData?.data ?? []),
    tools: (json.tools?.[0].functionDeclarations ?? []).map(({ name }) => name),
    calls: allParts.flatMap(({ functionCall: call }) => (call ? { name: call.name, input: call.args } : [])),
    results: allParts.flatMap(({ functionResponse: result }) =>
      result ? { name: result.name, text: result.response.output ?? result.response.error } : [],
    ),
    signatures: allParts
      .flatMap(({ thoughtSignature }) => thoughtSignature ?? [])
      .filter((value) => value !== PLACEHOLDER_SIGNATURE),
  };
}

/** Puts the signature on the first function call, or on the first text part if there is no call. */
function buildParts({ reasoning, signature, text, calls = [] }: MockResponse, splitText: (text: string) => string[]) {
  const thoughts = reasoning ? splitText(reasoning).map((text) => ({ text, thought: true })) : [];
  const texts: object[] = text ? splitText(text).map((text) => ({ text })) : [];
  const callParts: object[] = calls.map(({ name, input }) => ({ functionCall: { name, args: input } }));
  Object.assign(callParts[0] ?? texts[0] ?? {}, { thoughtSignature: signature });
  return [...thoughts, ...texts, ...callParts];
}

const getFinishReason = ({ truncated }: MockResponse) => (truncated ? 'MAX_TOKENS' : 'STOP');

function buildUsage({ usage: { input, cacheRead, output } }: MockResponse) {
  const thoughtsTokenCount = Math.floor(output / 3);
  return {
    promptTokenCount: input + cacheRead,
    cachedContentTokenCount: cacheRead,
    candidatesTokenCount: output - thoughtsTokenCount,
    thoughtsTokenCount,
    totalTokenCount: input + cacheRead + output,
  };
}
