import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { JsonBody } from './json-body.ts';

const whitespace = fc.constantFrom('', ' ', '\n\t ');
const name = fc.oneof(
  fc.constantFrom('model', 'stream', 'a"b', '\\', '北京', '{', ','),
  fc.string({ unit: 'grapheme' }),
);
const json = fc.oneof(
  fc.json({ stringUnit: 'grapheme' }),
  fc.constantFrom('9007199254740993', '1.0', '"\\\\"', '"\\"}"', '[ ]'),
);
const member = fc.record({ name, json, before: whitespace, after: whitespace });
const members = fc.uniqueArray(member, { selector: ({ name }) => name });
const formatMember = ({ name, json, before, after }) =>
  `${before}${JSON.stringify(name)}${after}:${before}${json}${after}`;

test('edits change only the named fields and preserve every other byte', () => {
  const edits = fc.array(fc.tuple(name, fc.option(json))).map((entries) => new Map(entries));
  fc.assert(
    fc.property(members, edits, (members, edits) => {
      const body = new JsonBody(Buffer.from(`{${members.map(formatMember).join(',')}}`));
      expect(body.fields).toEqual(members.map(({ name }) => name));

      const formatEditedMember = (name) =>
        edits.get(name) === null ? [] : `${JSON.stringify(name)}:${edits.get(name)}`;
      const keptMembers = members.flatMap((member) =>
        edits.has(member.name) ? formatEditedMember(member.name) : formatMember(member),
      );
      const addedMembers = [...edits.keys()].filter((name) => !body.fields.includes(name)).flatMap(formatEditedMember);
      expect(body.serialize(edits).join('')).toBe(`{${[...keptMembers, ...addedMembers].join(',')}}`);
    }),
    { numRuns: 500 },
  );
});

test('any input is either parsed or rejected with invalid_request', () => {
  fc.assert(
    fc.property(fc.string({ unit: fc.constantFrom(...'{}[]",:\\ a1') }), (text) => {
      let fields: string[];
      try {
        fields = new JsonBody(Buffer.from(text)).fields;
      } catch (error) {
        expect(error.code).toBe('invalid_request');
        return;
      }
      expect(fields.toSorted()).toEqual(Object.keys(JSON.parse(text)).sort());
    }),
    { numRuns: 2000 },
  );
});

test('nesting deeper than 128 levels is rejected', () => {
  const createNestedParser = (depth) => () =>
    new JsonBody(Buffer.from(`{"a":${'['.repeat(depth - 1)}${']'.repeat(depth - 1)}}`));
  expect(createNestedParser(128)).not.toThrow();
  expect(createNestedParser(129)).toThrow(expect.objectContaining({ code: 'request_too_large' }));
});
