/** Generates docs/resources.md from the schemas. */

import * as z from 'zod';
import { KIND_NAMES, KINDS, type Kind, type KindDefinition } from './kinds.ts';
import { API_VERSION } from './resources/fields.ts';

type JsonSchema = z.core.JSONSchema.BaseSchema;

/** Types that several kinds use are documented once, at the end. Each is keyed by a field that is unique to it. */
const SHARED_TYPES = {
  matchLabels: 'Selector',
  perMillionCharacters: 'Price',
  secretRef: 'Credential',
  lastTransitionTime: 'Condition',
};

export function generateResourceReference(): string {
  const sharedSchemas = new Map<string, JsonSchema>();
  const sections = KIND_NAMES.flatMap((kind) => formatSection(kind, sharedSchemas));
  const contents = KIND_NAMES.map((kind) => {
    const { scope, schema }: KindDefinition = KINDS[kind];
    return [formatLink(kind), scope === 'Cluster' ? 'Cluster' : 'Namespace', schema.description ?? ''];
  });
  const blocks = [
    '# Resources',
    '<!-- Generated from crds/ by `npm run crds`. Do not edit. -->',
    `Every kind has \`apiVersion: ${API_VERSION}\`, and \`kubectl get bursar -A\` lists them all. A decimal is a number or
a string, so \`250\`, \`250.5\` and \`"250.50"\` all work. A field in bold is required wherever its parent is given.`,
    formatTable(['Kind', 'Scope', 'Use'], contents),
    ...sections,
    ...[...sharedSchemas].flatMap(([name, node]) => [`## ${name}`, formatFieldTable(buildRows(node, '', new Map()))]),
  ];
  return `${blocks.join('\n\n')}\n`;
}

function formatSection(kind: Kind, sharedSchemas: Map<string, JsonSchema>): string[] {
  const { schema, status, rules = [] }: KindDefinition = KINDS[kind];
  const buildSchemaRows = (part: z.ZodType, name: string): string[][] =>
    buildRows(z.toJSONSchema(part, { io: 'input' }), `${name}.`, sharedSchemas);
  const ruleLines = rules.map(({ fieldPath = '', message }) => `- \`spec${fieldPath}\` ${message}.`);
  return [
    `## ${kind}`,
    schema.description ?? '',
    formatFieldTable([...buildSchemaRows(schema.shape.spec, 'spec'), ...buildSchemaRows(status, 'status')]),
    ...(ruleLines.length > 0 ? [ruleLines.join('\n')] : []),
  ];
}

function buildRows(
  { properties = {}, required = [] }: JsonSchema,
  prefix: string,
  sharedSchemas: Map<string, JsonSchema>,
): string[][] {
  return Object.entries(properties as Record<string, JsonSchema>).flatMap(([name, node]) => {
    const isList = node.type === 'array';
    const item = isList ? (node.items as JsonSchema) : node;
    const sharedName = Object.entries(SHARED_TYPES).find(([field]) => field in (item.properties ?? {}))?.[1];
    if (sharedName && !sharedSchemas.has(sharedName)) sharedSchemas.set(sharedName, item);
    const path = `\`${prefix}${name}\``;
    const type = sharedName ? formatLink(sharedName) : formatType(item);
    const defaultText = node.default === undefined ? '' : `\`${JSON.stringify(node.default).replaceAll('"', '')}\``;
    const field = required.includes(name) ? `**${path}**` : path;
    const row = [field, isList ? `list of ${type}` : type, defaultText, node.description ?? ''];
    return sharedName ? [row] : [row, ...buildRows(item, `${prefix}${name}${isList ? '[]' : ''}.`, sharedSchemas)];
  });
}

function formatType(node: JsonSchema): string {
  if (node.enum) return node.enum.map((value) => `\`${value}\``).join(', ');
  // The only unions are amounts.
  if (node.anyOf || Array.isArray(node.type)) return 'decimal';
  return node.type === 'object' && !node.properties ? 'map' : (node.type ?? 'any');
}

function formatLink(name: string): string {
  return `[${name}](#${name.toLowerCase()})`;
}

function formatFieldTable(fields: string[][]): string {
  return formatTable(['Field', 'Type', 'Default', 'Meaning'], fields);
}

function formatTable(headings: string[], cells: string[][]): string {
  // Outside code spans, Markdown would parse the asterisks in model patterns as emphasis.
  const escapeCell = (cell: string): string => cell.replaceAll('|', '\\|').replace(/(?<!\*)\*(?!\*)/g, '\\*');
  const lines = [headings, headings.map(() => '---'), ...cells];
  return lines.map((line) => `| ${line.map(escapeCell).join(' | ')} |`).join('\n');
}
