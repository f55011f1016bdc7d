import { describe, expect, test } from 'vitest';
import { expectError } from '../harness/client.ts';
import { useTestHarness } from '../harness/sidecar.ts';
import { createJsonHandler, createRawHandler } from './fixtures.ts';
import { EMBEDDINGS_RESPONSE, startMediaSidecar } from './media-setup.ts';

const harness = useTestHarness();

describe('embeddings', () => {
  test("are returned to the SDK as base64, and charged by the provider's token count", async () => {
    const embedding = Buffer.from(Float32Array.of(0.5, -2).buffer).toString('base64');
    const sidecar = await startMediaSidecar(
      harness,
      createJsonHandler({ ...EMBEDDINGS_RESPONSE, data: [{ index: 0, embedding }] }),
    );
    for (const input of ['Hi', ['a', 'b'], [1, 2], [[1], [2]]]) {
      const { data, response } = await sidecar.openai.embeddings.create({ model: 'embed', input }).withResponse();
      expect(data.data[0].embedding).toEqual([0.5, -2]);
      expect(response.headers.get('x-bursar-cost')).toBe('0.00003');
    }
    for (const input of [undefined, [], [[]], ['a', 1], {}]) {
      expect(
        (await expectError(sidecar.post('/v1/embeddings', { model: 'embed', input }), 400, 'invalid_request')).param,
      ).toBe('input');
    }
  });

  test('of 2 MB are forwarded byte for byte, unless a vector is malformed', async () => {
    const embedding = Array.from({ length: 1536 }, (_, index) => Math.sin(index) / 1e5);
    const body = JSON.stringify({ ...EMBEDDINGS_RESPONSE, data: Array(48).fill({ embedding }) }, null, 1);
    expect(body.length).toBeGreaterThan(2e6);
    const sidecar = await startMediaSidecar(harness, createRawHandler('application/json', body));
    const postEmbeddings = () => sidecar.post('/v1/embeddings', { model: 'embed', input: Array(48).fill('Hi') });
    const response = await postEmbeddings();
    expect((await response.text()) === body).toBe(true);
    expect(response.headers.get('x-bursar-cost')).toBe('0.00003');
    for (const malformedBody of [
      body.slice(0, 1e6),
      body.replace('0,', 'null,'),
      body.replace(/\[\s*0,[^\]]*\]/, '[]'),
    ]) {
      sidecar.upstream.handler = createRawHandler('application/json', malformedBody);
      await expectError(postEmbeddings(), 502, 'provider_error');
    }
  });
});
