import { describe, expect, test } from 'vitest';
import { expectError } from '../../harness/client.ts';
import { type RequestHandler, sendJson } from '../../harness/provider.ts';
import { useTestHarness } from '../../harness/sidecar.ts';
import { bedrock } from '../vendors/bedrock.ts';
import { gemini, vertex } from '../vendors/gemini.ts';
import type { Vendor } from '../vendors/vendor.ts';
import { buildPricedModel, buildWildcardManifests } from './setup.ts';

const harness = useTestHarness();

const TOKENS_PER_INPUT = 7;
const buildTexts = (count: number) => Array.from({ length: count }, (_, index) => `text ${index}`);
const buildVector = (text: string, dimensions = 4) => [Number(text.split(' ')[1]), ...Array(dimensions - 1).fill(0.5)];

const handleBatchEmbed: RequestHandler = (response, { json }) =>
  sendJson(response, 200, {
    embeddings: json.requests.map((item) => ({
      values: buildVector(item.content.parts[0].text, item.outputDimensionality),
    })),
  });
const handlePredict: RequestHandler = (response, { json }) =>
  sendJson(response, 200, {
    predictions: json.instances.map(({ content }) => ({
      embeddings: {
        values: buildVector(content, json.parameters.outputDimensionality),
        statistics: { token_count: TOKENS_PER_INPUT },
      },
    })),
  });
const handleEmbedContent: RequestHandler = (response, { json }) =>
  sendJson(response, 200, {
    embedding: { values: buildVector(json.content.parts[0].text, json.embedContentConfig.outputDimensionality) },
    usageMetadata: { promptTokenCount: TOKENS_PER_INPUT },
  });
const handleTitan: RequestHandler = (response, { json }) =>
  sendJson(response, 200, {
    embedding: buildVector(json.inputText, json.dimensions),
    inputTextTokenCount: TOKENS_PER_INPUT,
  });
const handleCohere: RequestHandler = (response, { json }) =>
  sendJson(
    response,
    200,
    { embeddings: { float: json.texts.map((text) => buildVector(text, json.output_dimension)) } },
    { 'x-amzn-bedrock-input-token-count': json.texts.length * TOKENS_PER_INPUT },
  );

const TITAN = 'amazon.titan-embed-text-v2:0';

async function startEmbeddingSidecar(vendor: Vendor, model: string, handler: RequestHandler) {
  const upstream = await harness.startFakeProvider(handler);
  const embeddingModel = buildPricedModel('embedder', model, {
    operation: 'embedding',
    extraParameters: ['input_type'],
  });
  const sidecar = await harness.startSidecarWith([
    ...buildWildcardManifests(vendor.buildProvider('main', upstream.origin)),
    embeddingModel,
  ]);
  const postEmbeddings = (input: unknown, fields = {}, headers = {}) =>
    sidecar.post('/v1/embeddings', { model: 'embedder', input, ...fields }, headers);
  return { sidecar, upstream, postEmbeddings };
}

describe.each([
  {
    vendor: gemini,
    model: 'gemini-embedding-001',
    handler: handleBatchEmbed,
    path: ':batchEmbedContents',
    maxBatchSize: 100,
  },
  { vendor: vertex, model: 'text-embedding-005', handler: handlePredict, path: ':predict', maxBatchSize: 250 },
  { vendor: vertex, model: 'gemini-embedding-001', handler: handlePredict, path: ':predict', maxBatchSize: 1 },
  { vendor: vertex, model: 'gemini-embedding-2', handler: handleEmbedContent, path: ':embedContent', maxBatchSize: 1 },
  { vendor: bedrock, model: TITAN, handler: handleTitan, path: '/invoke', maxBatchSize: 1 },
  { vendor: bedrock, model: 'cohere.embed-v4:0', handler: handleCohere, path: '/invoke', maxBatchSize: 96 },
])('$vendor.name $model', ({ vendor, model, handler, path, maxBatchSize }) => {
  test('splits inputs above the batch limit across requests, keeps their order, and charges the sum', async () => {
    const { sidecar, upstream, postEmbeddings } = await startEmbeddingSidecar(vendor, model, handler);
    const input = buildTexts(2 * maxBatchSize + 1);
    // The SDK requests base64 encoding.
    const { data, response } = await sidecar.openai.embeddings
      .create({ model: 'embedder', input, dimensions: 3 })
      .withResponse();

    expect(data.data).toEqual(
      input.map((text, index) => ({ object: 'embedding', index, embedding: buildVector(text, 3) })),
    );
    expect(upstream.received.map(({ url }) => url.endsWith(`/${encodeURIComponent(model)}${path}`))).toEqual([
      true,
      true,
      true,
    ]);
    const estimated = vendor === gemini;
    expect(data.usage.prompt_tokens).toBe(input.length * (estimated ? 2 : TOKENS_PER_INPUT));
    expect(await sidecar.getRecord(response)).toMatchObject({
      estimated,
      usage: { input: data.usage.prompt_tokens, output: 0 },
    });
    expect((await (await postEmbeddings('text 5')).json()).data[0].embedding).toEqual([5, 0.5, 0.5, 0.5]);

    upstream.handler = (response) => response.end('<html>');
    const parseError = await expectError(postEmbeddings('text 5'), 502, 'provider_error');
    expect(await sidecar.getRecord(parseError.request_id)).toMatchObject({ cost: '0.00002', estimated: true });
  });
});

test('a failure after some batches is charged for those batches, and does not fall back', async () => {
  const { sidecar, upstream, postEmbeddings } = await startEmbeddingSidecar(bedrock, TITAN, (response, received) =>
    received.json.inputText === 'text 2'
      ? sendJson(response, 429, { message: 'slow' })
      : handleTitan(response, received),
  );
  const model = sidecar.manifests.findLast(({ kind }) => kind === 'Model');
  await sidecar.apply({
    ...model,
    spec: { ...model.spec, endpoints: [...model.spec.endpoints, ...model.spec.endpoints] },
  });
  const { request_id } = await expectError(postEmbeddings(buildTexts(5)), 429, 'provider_rate_limit');
  expect(upstream.received).toHaveLength(3);
  expect(await sidecar.getRecord(request_id)).toMatchObject({
    cost: '0.00014',
    usage: { input: 2 * TOKENS_PER_INPUT },
  });
  expect((await sidecar.getLimits()).wallet.held).toBe('0');
});

test('a response merged from several batches is replayed in full', async () => {
  const { upstream, postEmbeddings } = await startEmbeddingSidecar(bedrock, TITAN, handleTitan);
  const sendRequest = async () => (await postEmbeddings(buildTexts(3), {}, { 'idempotency-key': 'once' })).text();
  expect(await sendRequest()).toBe(await sendRequest());
  expect(upstream.received).toHaveLength(3);
});

test('long texts are batched by size', async () => {
  const { upstream, postEmbeddings } = await startEmbeddingSidecar(vertex, 'text-embedding-005', handlePredict);
  await postEmbeddings([50_000, 15_000, 15_000, 15_000].map((length) => 'text 1 '.padEnd(length, 'x')));
  expect(upstream.received.map(({ json }) => json.instances.length)).toEqual([1, 2, 1]);
});

test('Cohere v3 accepts input_type, and unsupported parameters are rejected before anything is sent', async () => {
  const { upstream, postEmbeddings } = await startEmbeddingSidecar(bedrock, 'cohere.embed-english-v3', (response) =>
    sendJson(response, 200, { embeddings: [[1, 2]] }),
  );
  expect((await expectError(postEmbeddings('a', { dimensions: 256 }), 422, 'capability_unsupported')).param).toBe(
    'dimensions',
  );
  expect((await expectError(postEmbeddings([1, 2, 3]), 422, 'capability_unsupported')).param).toBe('input');
  expect((await postEmbeddings('a', { dimensions: 1024 })).status).toBe(200);
  await postEmbeddings('b', { input_type: 'search_query' });
  expect(upstream.received.map(({ json }) => json)).toEqual([
    { texts: ['a'], input_type: 'search_document' },
    { texts: ['b'], input_type: 'search_query' },
  ]);
  await expectError(postEmbeddings(['one vector', 'for two texts']), 502, 'provider_error');
});
