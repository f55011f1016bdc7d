import { readdirSync, readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { generateCrdFiles } from './definitions.ts';
import { isNamespaced, KIND_NAMES, KINDS } from './kinds.ts';
import { generateResourceReference } from './reference.ts';

test("the chart's CRDs match the schemas (`npm run crds` rewrites them)", () => {
  const directory = new URL('../charts/bursar/definitions/', import.meta.url);
  const committed = readdirSync(directory).map((name) => [name, readFileSync(new URL(name, directory), 'utf8')]);
  expect(Object.fromEntries(committed)).toEqual(generateCrdFiles());
});

test('docs/resources.md matches the schemas (`npm run crds` rewrites it)', () => {
  expect(readFileSync(new URL('../docs/resources.md', import.meta.url), 'utf8')).toBe(generateResourceReference());
});

test.each(['user-roles', 'approval-roles'])("the chart's %s grant read access to every namespaced kind", (name) => {
  const template = readFileSync(new URL(`../charts/bursar/templates/${name}.yaml`, import.meta.url), 'utf8');
  const [, resources] = template.match(/resources: \[(.*)\]\s+verbs: \[get, list, watch\]/);
  const expected = KIND_NAMES.filter(isNamespaced).map((kind) => KINDS[kind].plural);
  expect(resources.split(', ')).toEqual(expect.arrayContaining(expected));
});
