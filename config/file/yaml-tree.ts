/** Parses YAML or JSON into trees of strings with line numbers. The schemas decide each value's type. */

import { isAlias, isMap, isScalar, isSeq, LineCounter, type ParsedNode, type YAMLMap } from 'yaml';
import type { Diagnostic, FieldPath } from './diagnostic.ts';
import { createSyntaxError, ParseError, parseDocuments } from './yaml-syntax.ts';

export type Tree = {
  /** The line of the field name or list item. */
  line: number;
  value: string | null | Tree[] | Map<string, Tree>;
};

/** The number of values that aliases may add to a file. A few lines of nested aliases can expand to billions. */
const MAX_ALIASED_VALUES = 500_000;
/** A string counts as one more value per this many characters, so that aliases of a long string are bounded too. */
const CHARACTERS_PER_VALUE = 128;

/** Returns one tree per non-empty document. The tree of an unparsable document has a null value. */
export function parseTrees(bytes: Uint8Array, diagnostics: Diagnostic[]): Tree[] {
  const lines = new LineCounter();
  const trees: Tree[] = [];
  const anchors = new Map<string, { tree: Tree; size: number }>();
  let valueCount = 0;
  let aliasedValueCount = 0;

  // The library's `toJS` drops line numbers, bounds the number of aliases but not their size, and takes quadratic time.
  const buildTree = (node: ParsedNode | null): Tree => {
    if (node === null) return { line: 1, value: null };
    const { line } = lines.linePos(node.range[0]);
    if (isAlias(node)) return { line, value: resolveAlias(node.source, line) };
    if (node.tag?.startsWith('!')) {
      throw new ParseError(line, 'tags such as !ENV are not supported; write the value itself');
    }
    const previousCount = valueCount++;
    const tree: Tree = { line, value: null };
    if (isSeq(node)) tree.value = node.items.map(buildTree);
    if (isMap(node)) tree.value = buildFields(node);
    if (isScalar(node) && node.value !== null) {
      tree.value = node.source;
      valueCount += Math.floor(node.source.length / CHARACTERS_PER_VALUE);
    }
    if (node.anchor) anchors.set(node.anchor, { tree, size: valueCount - previousCount });
    return tree;
  };

  const resolveAlias = (name: string, line: number): Tree['value'] => {
    const anchor = anchors.get(name);
    const hint = `for a pattern, write "*${name}"`;
    if (!anchor) throw new ParseError(line, `*${name} names no anchor above it in this document; ${hint}`);
    valueCount += anchor.size;
    aliasedValueCount += anchor.size;
    if (aliasedValueCount <= MAX_ALIASED_VALUES) return anchor.tree.value;
    const limit = `${MAX_ALIASED_VALUES} values to a file, counting ${CHARACTERS_PER_VALUE} characters as a value`;
    throw new ParseError(line, `aliases may add at most ${limit}; use fewer or smaller ones`);
  };

  const buildFields = (map: YAMLMap.Parsed): Map<string, Tree> => {
    const fields = new Map<string, Tree>();
    const lineByName = new Map<string, number>();
    for (const pair of map.items) {
      const { line, value: name } = buildTree(pair.key);
      if (typeof name !== 'string') {
        throw new ParseError(line, 'a field name must be a string; if this is a template, render it first');
      }
      const field = { line, value: buildTree(pair.value).value };
      if (name === '<<' && isScalar(pair.key) && pair.key.type === 'PLAIN') {
        mergeFields(fields, field);
        continue;
      }
      if (lineByName.has(name)) {
        const message = `is already set on line ${lineByName.get(name)}; remove one, or put a line of --- between resources`;
        diagnostics.push({ severity: 'error', line, field: name, message });
      } else lineByName.set(name, line);
      fields.set(name, field);
    }
    return fields;
  };

  const catchParseError = (parse: () => void): void => {
    try {
      parse();
    } catch (error) {
      if (!(error instanceof ParseError)) throw error;
      diagnostics.push({ severity: 'error', line: error.line, message: error.message });
      trees.push({ line: error.line, value: null });
    }
  };

  catchParseError(() => {
    for (const { contents, errors } of parseDocuments(bytes, lines)) {
      catchParseError(() => {
        // Later errors in a document are usually caused by the first.
        if (errors[0]) throw createSyntaxError(errors[0], lines);
        anchors.clear();
        const tree = buildTree(contents);
        if (tree.value !== null) trees.push(tree);
      });
    }
  });
  return trees;
}

/** Applies the merge key `<<`, whose value is a mapping or a list of mappings. Existing `fields` take precedence. */
function mergeFields(fields: Map<string, Tree>, merge: Tree): void {
  for (const { value } of Array.isArray(merge.value) ? merge.value : [merge]) {
    if (value instanceof Map) for (const [name, field] of value) fields.getOrInsert(name, field);
    else throw new ParseError(merge.line, '<< takes an alias of a mapping, such as <<: *defaults');
  }
}

export function getChild({ value }: Tree, key: PropertyKey): Tree | undefined {
  if (value instanceof Map) return value.get(String(key));
  return Array.isArray(value) ? value[Number(key)] : undefined;
}

/** Returns undefined if `path` does not exist. */
export function getValue(tree: Tree, path: FieldPath): Tree['value'] | undefined {
  return path.reduce<Tree | undefined>((node, key) => node && getChild(node, key), tree)?.value;
}

export function getString(tree: Tree, path: FieldPath): string | undefined {
  const value = getValue(tree, path);
  return typeof value === 'string' ? value : undefined;
}

/** Returns the line of a field or, if the field is missing, of its nearest existing ancestor. */
export function findLine(tree: Tree, [key, ...rest]: FieldPath): number {
  const child = key === undefined ? undefined : getChild(tree, key);
  return child ? findLine(child, rest) : tree.line;
}
