import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { RingBuffer } from './ring-buffer.ts';

test('a span reads back unchanged or as undefined, and the newest is always readable', () => {
  fc.assert(
    fc.property(fc.array(fc.string({ unit: fc.constantFrom(...'ab北'), maxLength: 10 })), (texts) => {
      const ring = new RingBuffer(32);
      const spans = texts.map((text) => ring.write(text));
      const actual = spans.map((span) => ring.read(span)?.toString());
      expect(actual.at(-1)).toBe(texts.at(-1));
      for (const [index, text] of actual.entries()) expect([texts[index], undefined]).toContain(text);
    }),
    { numRuns: 1000 },
  );
});
