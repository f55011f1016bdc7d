import { globSync, readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { inlineConstants } from './index.ts';
import { OUTCOMES } from './outcomes.ts';

const fragments = globSync(`${import.meta.dirname}/*.lua`).map((path) => readFileSync(path, 'utf8'));

test.each(Object.entries(OUTCOMES))('the Lua sources return exactly the listed %s outcomes', (name, { codes }) => {
  const pattern = new RegExp(String.raw`\b${name.toUpperCase()}\['(.+?)'\]`, 'g');
  const actual = Array.from(fragments.join('\n').matchAll(pattern), ([, outcome]) => outcome);
  expect(new Set(actual)).toEqual(new Set(Object.keys(codes)));
});

test('constants are inlined as literals, and an undefined constant is an error', () => {
  expect(inlineConstants("{ BATCH['applied'], KEYS[1] .. KEY.expiredLeases }")).toBe("{ 0, KEYS[1] .. 'lapsed' }");
  expect(() => inlineConstants("ADMIT['unlisted']")).toThrow("undefined constant ADMIT['unlisted']");
});

test('every fragment has a header comment with Uses and Defines lines', () => {
  for (const lua of fragments) expect(lua).toMatch(/^(--.*\n)+-- Uses: .+\n-- Defines: /);
});
