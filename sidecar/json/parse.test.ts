import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { getText, parseLazily } from './parse.ts';
import { LARGE_BODY, LONG_STRING_BYTES, scanJson } from './scanner.ts';
import { getPrefix, isBlank, joinTexts, RawText, splitOnce, writeJson } from './text.ts';

const parseBytes = (bytes: Buffer) => parseLazily(bytes, scanJson(bytes));
const createRawText = (content: string) => getText(parseBytes(Buffer.from(`{"a":"${content}"}`)), 'a');

// Characters in their JSON-encoded form.
const WHITESPACE = [' ', '\\n', '\\t', '\\u0020', '\u3000', '\\u2028'];
const NON_WHITESPACE = [
  'a',
  ',',
  ':',
  '{',
  '\x7f',
  'é',
  '北',
  '😀',
  '\\"',
  '\\\\',
  '\\/',
  '\\u002c',
  '\\uD83D\\ude00',
  '\\ud800',
];
const createStringArbitrary = (units: string[]) =>
  fc.string({ unit: fc.constantFrom(...units), maxLength: 150, size: 'max' });
const padding = fc.constantFrom('x', ' ').map((unit) => unit.repeat(LONG_STRING_BYTES));
const longContent = fc
  .tuple(createStringArbitrary(WHITESPACE), createStringArbitrary([...WHITESPACE, ...NON_WHITESPACE]), padding)
  .map((parts) => parts.join(''));
const string = fc.oneof(longContent, createStringArbitrary(NON_WHITESPACE)).map((content) => `"${content}"`);
const key = fc.oneof(fc.constantFrom('"a"', '"b"', '"0"', '"__proto__"', '"toJSON"'), string);
const { object } = fc.letrec((tie) => ({
  value: fc.oneof({ maxDepth: 3 }, string, fc.constantFrom('1', 'null'), tie('object'), tie('array')),
  array: fc.array(tie('value'), { maxLength: 3 }).map((items) => `[${items}]`),
  object: fc
    .array(fc.tuple(key, fc.constantFrom(':', ' :\n '), tie('value')), { maxLength: 4 })
    .map((members) => `{${members.map((member) => member.join(''))}}`),
}));

test('the result equals that of JSON.parse, including key order', () => {
  fc.assert(
    fc.property(object, (json) => {
      const value = parseBytes(Buffer.from(json));
      expect(JSON.stringify(value)).toBe(JSON.stringify(JSON.parse(json)));
      expect(Reflect.ownKeys({ ...value })).toEqual(Object.keys(JSON.parse(json)));
    }),
    { numRuns: 300 },
  );
});

test('corrupted input gives the same result or error as JSON.parse', () => {
  const corruption = fc.constantFrom('"', '\\', '\\x', '\\u12', '\\u12g4', '\n', '\0', '\x1f', '}', ':', '');
  const captureResult = (parseJson) => {
    try {
      return JSON.stringify(parseJson());
    } catch (error) {
      return error.message;
    }
  };
  fc.assert(
    fc.property(object, fc.nat(), corruption, fc.boolean(), (json, randomIndex, corruption, isTruncated) => {
      const offset = randomIndex % json.length;
      const bytes = Buffer.from(json.slice(0, offset) + corruption + (isTruncated ? '' : json.slice(offset + 1)));
      expect(captureResult(() => parseBytes(bytes))).toBe(captureResult(() => JSON.parse(bytes.toString())));
    }),
    { numRuns: 1000 },
  );
});

test('string validation matches JSON.parse for every ASCII byte, escaped or not, at each offset in a word', () => {
  for (let byte = 0; byte < 0x80; byte++) {
    for (const prefix of ['', 'x', 'é', '北', '\\', 'x\\', '\\u00e']) {
      const json = `{"a":"${prefix}${String.fromCharCode(byte)}${'x'.repeat(LONG_STRING_BYTES)}"}`;
      let isValid = true;
      try {
        JSON.parse(json);
      } catch {
        isValid = false;
      }
      expect(scanJson(Buffer.from(json)).longStrings.length > 0, json.slice(0, 16)).toBe(isValid);
    }
  }
});

test('the text helpers give the same results for a RawText and its decoded string', () => {
  fc.assert(
    fc.property(longContent, (content) => {
      const [raw, text] = [createRawText(content), JSON.parse(`"${content}"`)];
      expect(raw).toBeInstanceOf(RawText);
      expect(isBlank(raw)).toBe(text.trim() === '');
      expect(text.startsWith(getPrefix(raw))).toBe(true);
      expect(getPrefix(raw).trimStart().slice(0, 64)).toBe(text.trimStart().slice(0, 64));
      expect(splitOnce(raw, ',')?.map(String)).toEqual(splitOnce(text, ','));
    }),
    { numRuns: 300 },
  );
});

test('writeJson preserves the original bytes of a RawText, and JSON.stringify decodes it', () => {
  fc.assert(
    fc.property(longContent, longContent, (first, second) => {
      const texts = [createRawText(first), '"short"', createRawText(second)];
      const value = { one: texts[2], all: joinTexts(texts, '\n') };
      const json = `{"one":"${second}","all":"${first}\\n\\"short\\"\\n${second}"}`;
      expect(Buffer.concat(writeJson(value)).toString()).toBe(json);
      expect(JSON.parse(JSON.stringify(value))).toEqual(JSON.parse(json));
    }),
  );
});

test('a large body also keeps shorter strings raw, and strings of any size round-trip', () => {
  const repeatCounts = [1, 30, 30, 1000, 1000, 30, LARGE_BODY.bytes / 4, 30];
  const messages = repeatCounts.map((count, index) => ({ [`né${index}`]: `${index}é"\n`.repeat(count) }));
  const json = JSON.stringify({ messages });
  const texts = parseBytes(Buffer.from(json)).messages.map((message, index) => getText(message, `né${index}`));
  expect(texts.map((text) => text instanceof RawText)).toEqual(repeatCounts.map((count) => count > 1));
  const chunks = writeJson({ messages: texts.map((text, index) => ({ [`né${index}`]: text })) });
  expect(Buffer.concat(chunks).toString()).toBe(json);
  expect(chunks).toHaveLength(7);
});
