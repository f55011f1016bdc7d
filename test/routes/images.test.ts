import { describe, expect, test } from 'vitest';
import { waitUntil } from '../harness/poll.ts';
import { createGatedHandler } from '../harness/provider.ts';
import { useTestHarness } from '../harness/sidecar.ts';
import { createJsonHandler, createRawHandler, formatEventFrames } from './fixtures.ts';
import { startMediaSidecar } from './media-setup.ts';

const harness = useTestHarness();

describe('images', () => {
  const usage = {
    input_tokens: 10,
    output_tokens: 1100,
    output_tokens_details: { image_tokens: 1000, text_tokens: 100 },
  };

  test('priced per image are held for n images and charged for those returned', async () => {
    const handler = createGatedHandler(
      createJsonHandler({ created: 1, data: [{ url: 'https://example.com/1' }, { b64_json: 'AAAA' }] }),
    );
    const sidecar = await startMediaSidecar(harness, handler);
    const pendingResult = sidecar.openai.images.generate({ model: 'paint', prompt: 'A cat', n: 3 }).withResponse();
    await waitUntil(async () => expect((await sidecar.getLimits()).wallet.held).toBe('0.12'));
    handler.open();
    expect(await sidecar.getRecord((await pendingResult).response)).toMatchObject({
      cost: '0.08',
      estimated: false,
      usage: { output: 0 },
    });
  });

  test('priced per token are charged as reported, or else by size and quality', async () => {
    const sidecar = await startMediaSidecar(harness, createJsonHandler({ data: [{ b64_json: 'AAAA' }], usage }));
    const postImageGeneration = () =>
      sidecar.post('/v1/images/generations', { model: 'paint-tokens', prompt: 'A cat', quality: 'low' });
    expect(await sidecar.getRecord(await postImageGeneration())).toMatchObject({ cost: '0.03305', estimated: false });
    sidecar.upstream.handler = createJsonHandler({ data: [{ b64_json: 'AAAA' }] });
    expect(await sidecar.getRecord(await postImageGeneration())).toMatchObject({
      estimated: true,
      usage: { output: 196 },
    });
  });

  test('stream to the SDK, and a stream truncated after a partial image is charged for the image', async () => {
    const events = [
      { type: 'image_generation.partial_image', b64_json: 'AAAA', partial_image_index: 0 },
      { type: 'image_generation.completed', b64_json: 'B'.repeat(2e6), usage },
    ];
    const sidecar = await startMediaSidecar(harness, createRawHandler('text/event-stream', formatEventFrames(events)));
    const { data, response } = await sidecar.openai.images
      .generate({ model: 'paint-tokens', prompt: 'A cat', stream: true })
      .withResponse();
    expect(await Array.fromAsync(data)).toEqual(events);
    expect(await sidecar.getRecord(response)).toMatchObject({ cost: '0.03305', estimated: false });

    sidecar.upstream.handler = createRawHandler('text/event-stream', formatEventFrames(events.slice(0, 1)));
    const truncatedResponse = await sidecar.post('/v1/images/generations', {
      model: 'paint',
      prompt: 'A cat',
      stream: true,
    });
    expect(await truncatedResponse.text()).toMatch(/event: error\n.*provider_error.*\n\n$/);
    expect(await sidecar.getRecord(truncatedResponse)).toMatchObject({ cost: '0.04', estimated: true });
  });
});
