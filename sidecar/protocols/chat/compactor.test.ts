import * as fc from 'fast-check';
import { ChatCompletionStream } from 'openai/lib/ChatCompletionStream';
import { expect, test } from 'vitest';
import { formatClosingFrames, formatDeltaFrame } from '../../../test/harness/provider.ts';
import { ChatCompactor } from './compactor.ts';

const textArbitrary = fc.string({ unit: fc.constantFrom(...'北😀 a"\n0'), maxLength: 4 });
const deltaArbitrary = fc.oneof(
  fc.record({ content: textArbitrary }),
  fc.record({ role: fc.constant('assistant'), content: textArbitrary, refusal: fc.constant(null) }),
  fc.record({ refusal: textArbitrary }),
  fc.record({ reasoning_content: textArbitrary }),
  fc.record({ content: textArbitrary, reasoning: textArbitrary }),
  fc.record({ content: textArbitrary, annotations: fc.constant([{ url: 'a' }]) }),
  fc
    .tuple(fc.nat(1), textArbitrary)
    .map(([index, text]) => ({ tool_calls: [{ index, function: { arguments: text } }] })),
);

const extractChunks = (stream) => [...stream.matchAll(/^data: (\{.*)$/gm)].map(([, data]) => data);

function assembleWithSdk(stream) {
  return ChatCompletionStream.fromReadableStream(
    new Response(extractChunks(stream).join('\n')).body,
  ).finalChatCompletion();
}

/** Assembles the fields that the SDK does not know, as a client that appends every delta does. */
function assembleByAppending(stream) {
  const fields = {};
  for (const { index, delta } of extractChunks(stream).flatMap((data) => JSON.parse(data).choices)) {
    for (const name of ['reasoning', 'reasoning_content', 'annotations']) {
      if (delta[name]) fields[index + name] = (fields[index + name] ?? '') + delta[name];
    }
  }
  return fields;
}

function compactFrames(frames) {
  const compactor = new ChatCompactor();
  for (const frame of frames) compactor.add(frame);
  return compactor.finish();
}

test('a compacted stream assembles to the same message and keeps its final frames byte for byte', async () => {
  const calls = [0, 1].map((index) => ({
    index,
    id: `call_${index}`,
    type: 'function',
    function: { name: 'f', arguments: '' },
  }));
  const firstFrames = [0, 1].map((choice) => formatDeltaFrame({ role: 'assistant', tool_calls: calls }, null, choice));
  const finalFrames = [formatDeltaFrame({}, 'stop', 1), ...formatClosingFrames().split(/(?<=\n\n)/)];
  await fc.assert(
    fc.asyncProperty(
      fc.array(fc.tuple(deltaArbitrary, fc.nat(1), fc.integer({ min: 1, max: 3 })), { maxLength: 30 }),
      async (deltas) => {
        const deltaFrames = deltas.flatMap(([fields, choice, repeatCount]) =>
          Array(repeatCount).fill(formatDeltaFrame(fields, null, choice)),
        );
        const frames = [...firstFrames, ...deltaFrames, ...finalFrames];
        const [original, compacted] = [frames.join(''), compactFrames(frames)];
        expect(await assembleWithSdk(compacted)).toEqual(await assembleWithSdk(original));
        expect(assembleByAppending(compacted)).toEqual(assembleByAppending(original));
        expect(compacted.endsWith(finalFrames.join(''))).toBe(true);
      },
    ),
    { numRuns: 200 },
  );
});

test('merges 1,000 text deltas into one frame', () => {
  expect(compactFrames(Array(1000).fill(formatDeltaFrame({ content: 'a' })))).toBe(
    formatDeltaFrame({ content: 'a'.repeat(1000) }),
  );
});
