/** Splits a config file into manifests and validates each one against the schema of its kind. */

import * as z from 'zod';
import { CONFIG_SCHEMAS, hasFlag, isKind } from '../../crds/kinds.ts';
import { metadataSchema, namespaceNameSchema } from '../../crds/resources/fields.ts';
import { type Diagnostic, type FieldPath, formatPath, type Severity } from './diagnostic.ts';
import { formatSuggestion } from './suggestions.ts';
import { validateTree } from './validate.ts';
import { findLine, getChild, getString, parseTrees, type Tree } from './yaml-tree.ts';

const ignoredSchema = z.unknown().optional();

const secretSchema = z.strictObject({
  apiVersion: z.literal('v1'),
  kind: z.literal('Secret'),
  metadata: metadataSchema,
  data: z.record(z.string(), z.string().refine(isBase64, 'must be base64; for plain text, use stringData')).optional(),
  stringData: z.record(z.string(), z.string()).optional(),
  type: ignoredSchema,
  immutable: ignoredSchema,
});

const namespaceSchema = z.strictObject({
  apiVersion: z.literal('v1'),
  kind: z.literal('Namespace'),
  metadata: metadataSchema.extend({ name: namespaceNameSchema }),
  spec: ignoredSchema,
  status: ignoredSchema,
});

/** Kubernetes accepts the line breaks that `base64` writes. */
function isBase64(text: string): boolean {
  return z.base64().safeParse(text.replace(/\s/g, '')).success;
}

const SCHEMAS = { ...CONFIG_SCHEMAS, Secret: secretSchema, Namespace: namespaceSchema };

export type Resource = z.output<(typeof SCHEMAS)[keyof typeof SCHEMAS]>;

export interface Manifest {
  tree: Tree;
  /** Undefined if the document is not valid. */
  resource: Resource | undefined;
}

export function parseManifests(bytes: Uint8Array, diagnostics: Diagnostic[]): Manifest[] {
  return parseTrees(bytes, diagnostics).flatMap((document): Manifest[] => {
    if (document.value === null) return [{ tree: document, resource: undefined }];
    return flattenList(document).flatMap((tree) => {
      const kind = getString(tree, ['kind']) ?? '';
      // Skipping a kind that only the operator handles is safe, unless it is a limit.
      if (isKind(kind) && !hasFlag(kind, 'config') && !hasFlag(kind, 'limit')) {
        diagnostics.push(createDiagnostic(tree, ['kind'], 'note', 'is skipped; approvals need the operator'));
        return [];
      }
      return [{ tree, resource: parseResource(tree, diagnostics) }];
    });
  });
}

export function isSupportedKind(kind: string): kind is keyof typeof SCHEMAS {
  return Object.hasOwn(SCHEMAS, kind);
}

export function createDiagnostic(tree: Tree, path: FieldPath, severity: Severity, message: string): Diagnostic {
  const name = getString(tree, ['metadata', 'name'])?.slice(0, 253);
  const parts = [getString(tree, ['kind'])?.slice(0, 64), name && `"${name}"`, formatPath(path)];
  return { severity, line: findLine(tree, path), field: parts.filter(Boolean).join(' '), message };
}

/** Returns the items of kubectl's `List`, of a typed list such as `BudgetList`, or of an array; otherwise `[tree]`. */
function flattenList(tree: Tree): Tree[] {
  if (Array.isArray(tree.value)) return tree.value;
  const items = getString(tree, ['kind'])?.endsWith('List') ? getChild(tree, 'items')?.value : undefined;
  return Array.isArray(items) ? items : [tree];
}

function parseResource(tree: Tree, diagnostics: Diagnostic[]): Resource | undefined {
  const reportError = (path: FieldPath, message: string): undefined => {
    diagnostics.push(createDiagnostic(tree, path, 'error', message));
  };
  const kind = getString(tree, ['kind']);
  if (!(tree.value instanceof Map))
    return reportError([], 'expected a resource, with apiVersion, kind, metadata and spec');
  if (kind === undefined) return reportError(['kind'], `is missing; ${formatSuggestion('', Object.keys(SCHEMAS))}`);
  if (kind === 'List') return reportError(['items'], 'must be a list of resources, none of them a List');
  if (isKind(kind) && !hasFlag(kind, 'config')) {
    return reportError(['kind'], `only the operator can enforce a ${kind}; remove it, or use a Budget per namespace`);
  }
  if (!isSupportedKind(kind))
    return reportError(['kind'], `unknown kind; ${formatSuggestion(kind, Object.keys(SCHEMAS))}`);

  // Templates leave `labels:` and `namespace:` empty, which Kubernetes treats as absent.
  const fields = getChild(tree, 'metadata')?.value;
  if (fields instanceof Map) for (const [name, { value }] of fields) if (value === null) fields.delete(name);
  return validateTree(tree, SCHEMAS[kind], reportError);
}
