/** Fields that several resources share. */

import * as z from 'zod';
import { DURATION_PATTERN } from '../../core/duration.ts';
import { DECIMAL_PATTERN, MAX_NANO_USD, toDecimal, toNano } from '../../core/money.ts';

export const API_GROUP = 'bursar.dev';
export const API_VERSION = 'bursar.dev/v1alpha1';

const DECIMAL_ERROR = 'must be a plain number from 0 to 1000000000 with at most 9 decimals, such as 250 or "250.50"';

function isDecimal(value: string | number): boolean {
  const text = toDecimal(value);
  const isExact = typeof value === 'string' || Number(text) === value;
  return isExact && DECIMAL_PATTERN.test(text) && toNano(text) <= MAX_NANO_USD;
}

export const decimalSchema = z.union([z.number(), z.string()], DECIMAL_ERROR).refine(isDecimal, DECIMAL_ERROR);

export const durationSchema = z
  .string()
  .max(32)
  .regex(DURATION_PATTERN, 'must be a duration such as 30s, 10m or 1h30m');

export const resourceNameSchema = z
  .string()
  .max(253)
  .regex(
    /^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$/,
    'must be lower-case letters, digits, "-" and ".", starting and ending with a letter or digit',
  );

export const namespaceNameSchema = z
  .string()
  .max(63)
  .regex(
    /^[a-z0-9]([-a-z0-9]*[a-z0-9])?$/,
    'must be lower-case letters, digits and "-", starting and ending with a letter or digit',
  );

export const shortStringSchema = z.string().min(1).max(253);
export const stringListSchema = z.array(shortStringSchema).max(100);

/** An empty list is rejected, because it could mean either "all" or "none". */
export const modelPatternsSchema = stringListSchema.min(1, 'must not be empty; omit it to match every model');

export const extraParametersSchema = stringListSchema
  .default([])
  .describe('Request body fields to allow in addition to those that the route supports.');

export const stringMapSchema = z.record(z.string(), z.string());

export const labelSelectorSchema = z.strictObject({
  matchLabels: stringMapSchema.optional().describe('Labels that must all be present with these values.'),
  matchExpressions: z
    .array(
      z
        .strictObject({
          key: z.string().min(1).max(317).describe('The label key to test.'),
          operator: z.enum(['In', 'NotIn', 'Exists', 'DoesNotExist']).describe('How the label is tested.'),
          values: stringListSchema.optional().describe('The values for In and NotIn.'),
        })
        .refine(({ operator, values = [] }) => operator.endsWith('In') === values.length > 0, {
          path: ['values'],
          error: 'must be set for In and NotIn, and omitted for Exists and DoesNotExist',
        }),
    )
    .max(50)
    .optional()
    .describe('Requirements that must all be met.'),
});

export const limitFields = {
  action: z
    .enum(['Block', 'Warn'])
    .default('Block')
    .describe('Block rejects requests over the limit; Warn only reports them.'),
  scope: z
    .enum(['Organization', 'Key', 'Pod'])
    .default('Organization')
    .describe('One counter for the Organization, one per caller (Key), or one per Pod.'),
  selector: labelSelectorSchema
    .optional()
    .describe('Labels of the ApiKeys and pods that the limit applies to. Default: all.'),
  models: modelPatternsSchema
    .optional()
    .describe('Patterns that match the requested model name or the model of any candidate endpoint. Default: all.'),
};

/** Lists Kubernetes' own fields, so that kubectl output is accepted while a misspelled `namespace` is rejected. */
export const metadataSchema = z.strictObject({
  name: resourceNameSchema,
  namespace: namespaceNameSchema.optional(),
  labels: stringMapSchema.optional(),
  annotations: stringMapSchema.optional(),
  uid: z.string().optional(),
  resourceVersion: z.string().optional(),
  generation: z.number().optional(),
  generateName: z.string().optional(),
  selfLink: z.string().optional(),
  creationTimestamp: z.unknown().optional(),
  deletionTimestamp: z.unknown().optional(),
  deletionGracePeriodSeconds: z.unknown().optional(),
  finalizers: z.array(z.string()).optional(),
  ownerReferences: z.array(z.unknown()).optional(),
  managedFields: z.array(z.unknown()).optional(),
});

type ResourceSchema<Kind extends string, Spec extends z.ZodType> = z.ZodObject<
  {
    apiVersion: z.ZodLiteral<typeof API_VERSION>;
    kind: z.ZodLiteral<Kind>;
    metadata: typeof metadataSchema;
    spec: Spec;
    status: z.ZodOptional<z.ZodUnknown>;
  },
  z.core.$strict
>;

export function createResourceSchema<Kind extends string, Spec extends z.ZodType>(
  kind: Kind,
  spec: Spec,
): ResourceSchema<Kind, Spec> {
  return z.strictObject({
    apiVersion: z.literal(API_VERSION),
    kind: z.literal(kind),
    metadata: metadataSchema,
    spec,
    status: z.unknown().optional(),
  });
}
