/** Generates each kind's CustomResourceDefinition from its zod schema. */

import { stringify } from 'yaml';
import * as z from 'zod';
import { KIND_NAMES, KINDS, type Kind, type KindDefinition } from './kinds.ts';
import { API_GROUP, API_VERSION } from './resources/fields.ts';

type Schema = Record<string, unknown>;

/** Returns the contents of the chart's CRD files, keyed by file name. */
export function generateCrdFiles(): Record<string, string> {
  const header = '# Generated from crds/ by `npm run crds`. Do not edit.\n';
  const format = { lineWidth: 0, aliasDuplicateObjects: false, version: '1.1' } as const;
  return Object.fromEntries(
    KIND_NAMES.map((kind) => [`${KINDS[kind].plural}.yaml`, header + stringify(buildDefinition(kind), format)]),
  );
}

function buildDefinition(kind: Kind): Schema {
  const { schema, status, plural, scope, columns, rules }: KindDefinition = KINDS[kind];
  const openAPIV3Schema = {
    type: 'object',
    description: schema.description,
    required: ['spec'],
    properties: {
      spec: {
        description: 'The desired state.',
        ...toStructuralSchema(schema.shape.spec),
        'x-kubernetes-validations': rules,
      },
      status: { description: 'The state observed by the operator.', ...toStructuralSchema(status) },
    },
  };
  const ageColumn = { name: 'Age', type: 'date', jsonPath: '.metadata.creationTimestamp' };
  return {
    apiVersion: 'apiextensions.k8s.io/v1',
    kind: 'CustomResourceDefinition',
    metadata: { name: `${plural}.${API_GROUP}`, annotations: { 'helm.sh/resource-policy': 'keep' } },
    spec: {
      group: API_GROUP,
      scope,
      names: { kind, plural, singular: kind.toLowerCase(), categories: ['bursar'] },
      versions: [
        {
          name: API_VERSION.split('/')[1],
          served: true,
          storage: true,
          subresources: { status: {} },
          additionalPrinterColumns: [...columns, ageColumn].map((column) => ({ type: 'string', ...column })),
          schema: { openAPIV3Schema },
        },
      ],
    },
  };
}

/** Kubernetes accepts a subset of OpenAPI. The webhook enforces the remaining constraints with the zod schema. */
function toStructuralSchema(schema: z.ZodType): Schema {
  return z.toJSONSchema(schema, {
    target: 'openapi-3.0',
    io: 'input',
    override: ({ zodSchema, jsonSchema }) => restrictToStructural(jsonSchema as Schema, zodSchema),
  }) as Schema;
}

function restrictToStructural(node: Schema, source: z.core.$ZodType): void {
  if (node.properties) delete node.additionalProperties;
  delete node.propertyNames;
  if (Array.isArray(node.default) && node.default.length === 0) delete node.default;

  // The only unions are amounts. Kubernetes' int-or-string would reject 250.5, so they are left untyped.
  if (node.anyOf || Array.isArray(node.type)) {
    delete node.anyOf;
    delete node.type;
    node.minimum = 0;
  }
  if (!node.type) node['x-kubernetes-preserve-unknown-fields'] = true;

  // A failed `pattern` shows the user a regular expression; an equivalent CEL rule shows the schema's error message.
  for (const check of source._zod.def.checks ?? []) {
    const { pattern, error } = check._zod.def as z.core.$ZodCheckRegexDef;
    if (!pattern || !node.maxLength) continue;
    node['x-kubernetes-validations'] = [{ rule: `self.matches(r'${pattern.source}')`, message: error?.({} as never) }];
  }
  delete node.pattern;
  delete node.format;
}
