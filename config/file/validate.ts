/** Validates a tree against a schema, and formats each zod issue as a cause and a fix. */

import type * as z from 'zod';
import { coerceValue, getChildSchema, getJsonSchema, type JsonSchema } from './coerce.ts';
import type { FieldPath } from './diagnostic.ts';
import { findClosestMatch, formatSuggestion } from './suggestions.ts';
import { getValue, type Tree } from './yaml-tree.ts';

type ErrorReporter = (path: FieldPath, message: string) => void;

export function validateTree<Schema extends z.ZodType>(
  tree: Tree,
  schema: Schema,
  reportError: ErrorReporter,
): z.output<Schema> | undefined {
  const rootSchema = getJsonSchema(schema);
  // jitless: compiling a parser per schema costs more time than it saves, even for thousands of resources.
  const result = schema.safeParse(coerceValue(tree, rootSchema), { error: formatDefaultMessage, jitless: true });
  if (result.success) return result.data;

  const findSchema = (path: FieldPath): JsonSchema =>
    path.reduce<JsonSchema | undefined>(getChildSchema, rootSchema) ?? {};
  // Report one error per path: a misspelled field is also a missing field, and one value can fail several rules.
  const reportedPaths = new Set<string>();
  const reportOnce: ErrorReporter = (path, message) => {
    if (!reportedPaths.has(path.join('\n'))) reportError(path, message);
    reportedPaths.add(path.join('\n'));
  };

  for (const issue of result.error.issues) {
    if (issue.code !== 'unrecognized_keys') continue;
    const knownFields = Object.keys(findSchema(issue.path).properties ?? {});
    for (const name of issue.keys) {
      const closestField = findClosestMatch(name, knownFields);
      const location = closestField ? undefined : describeFieldLocation(name, rootSchema);
      const fix = location ? `move it ${location}` : formatSuggestion(name, knownFields);
      reportOnce([...issue.path, name], `unknown field; ${fix}`);
      if (closestField && getValue(tree, [...issue.path, closestField]) === undefined)
        reportedPaths.add([...issue.path, closestField].join('\n'));
    }
  }
  for (const issue of result.error.issues) {
    if (issue.code === 'unrecognized_keys') continue;
    reportOnce(issue.path, formatIssue(issue, getValue(tree, issue.path), findSchema(issue.path)));
  }
  return undefined;
}

function formatIssue(issue: z.core.$ZodIssue, value: Tree['value'] | undefined, jsonSchema: JsonSchema): string {
  const choices = jsonSchema.enum ?? (jsonSchema.const === undefined ? undefined : [jsonSchema.const]);
  const expected =
    choices?.join(' or ') ?? jsonSchema.required?.join(', ') ?? jsonSchema.description?.replace(/\.$/, '');
  const hint = expected ? ` (${expected})` : '';
  if (value === undefined && issue.code !== 'custom') return `is missing; add it${hint}`;
  // Ignoring an empty field could widen an ApiKey's permissions or disable part of a limit.
  if (value === null) return `has no value; give it one${hint}, or remove the line if it is optional`;
  if (!choices) return issue.message;
  if (typeof value !== 'string') return `must be ${expected}`;
  return `cannot be "${value.slice(0, 64)}"; ${formatSuggestion(value, choices)}`;
}

const TYPE_DESCRIPTIONS: Record<string, string> = {
  string: 'a string, not a list or mapping',
  number: 'a number in plain digits, such as 20000',
  int: 'a whole number',
  boolean: 'true or false',
  array: 'a list, such as [first, second]',
  object: 'a mapping, with each "name: value" indented below it',
  record: 'a mapping, with each "name: value" indented below it',
};

/** The message for rules that define none. */
function formatDefaultMessage(issue: z.core.$ZodRawIssue): string | undefined {
  const unit = { string: ' characters', array: ' items' }[String(issue.origin)] ?? '';
  if (issue.code === 'invalid_type') return `must be ${TYPE_DESCRIPTIONS[issue.expected] ?? issue.expected}`;
  if (issue.code === 'too_big') return `must be at most ${issue.maximum}${unit}`;
  if (issue.code !== 'too_small') return undefined;
  return unit && issue.minimum === 1 ? 'must not be empty' : `must be at least ${issue.minimum}${unit}`;
}

/** Describes where a wrongly indented field belongs: under the shallowest parent that has a property `name`. */
function describeFieldLocation(name: string, rootSchema: JsonSchema): string | undefined {
  const queue: [string, JsonSchema][] = [['', rootSchema]];
  for (const [path, { properties = {}, items }] of queue) {
    if (Object.hasOwn(properties, name)) return path ? `under ${path}` : 'to the top level of the resource';
    if (items) queue.push([`${path}[]`, items]);
    for (const [field, jsonSchema] of Object.entries(properties))
      queue.push([path ? `${path}.${field}` : field, jsonSchema]);
  }
  return undefined;
}
