import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { createSseReader, formatSseFrame } from './sse.ts';

function parseEvents(bytes, splitOffsets) {
  const events = [];
  const reader = createSseReader(
    { keepAlive: () => {} },
    { onEvent: (data, name) => events.push({ data, name }), onNonSseLine: (line) => events.push({ line }) },
  );
  const ends = [...splitOffsets, bytes.length].sort((a, b) => a - b);
  for (const [index, end] of ends.entries()) reader.write(bytes.subarray(ends[index - 1] ?? 0, end));
  reader.end();
  return events;
}

test('events are parsed with any line ending and any chunk boundaries', () => {
  const data = fc.string({ unit: fc.constantFrom(...'北😀é a:{"\n'), minLength: 1 });
  const events = fc.array(fc.record({ data, name: fc.constantFrom(undefined, 'error', 'message_stop') }));
  fc.assert(
    fc.property(events, fc.constantFrom('\n', '\r\n', '\r'), fc.array(fc.nat()), (events, lineEnd, splitOffsets) => {
      const text = events.map(({ data, name }) => `: ping\n\n${formatSseFrame(data, name)}`).join('');
      const bytes = Buffer.from(text.replaceAll('\n', lineEnd));
      const offsets = splitOffsets.map((offset) => offset % (bytes.length + 1));
      expect(parseEvents(bytes, offsets)).toEqual(events);
    }),
    { numRuns: 500 },
  );
});

test('an event is parsed when split at any offset', () => {
  const bytes = Buffer.from(formatSseFrame('{"usage":"北"}'));
  for (let offset = 0; offset <= bytes.length; offset++)
    expect(parseEvents(bytes, [offset])).toEqual([{ data: '{"usage":"北"}' }]);
});

test.each(['', '\n', '\r', '\r\n'])('a non-SSE line ending in %j is parsed at any split', (lineEnd) => {
  const line = '{"error":{"message":"北"}}';
  const bytes = Buffer.from(formatSseFrame('{}') + line + lineEnd);
  for (let offset = 0; offset <= bytes.length; offset++)
    expect(parseEvents(bytes, [offset])).toEqual([{ data: '{}' }, { line }]);
});
