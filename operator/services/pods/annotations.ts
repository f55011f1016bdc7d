/** The labels and annotations of sidecar injection, and the parser of a pod's `bursar.dev/` annotations. */

import * as z from 'zod';
import type { Labels } from '../../../core/selectors.ts';

/** `enabled` on a namespace or pod; `disabled` on a pod. */
export const INJECT_LABEL = 'bursar.dev/inject';
/** Set on each pod that has an injected sidecar. */
export const INJECTED_LABEL = 'bursar.dev/injected';
export const KEY_HASH_ANNOTATION = 'bursar.dev/key-sha256';
export const SIDECAR_NAME = 'bursar';
const ANNOTATION_PREFIX = 'bursar.dev/';

const PORT_HELP = 'must be a port from 1024 to 65535';
const portSchema = z.coerce.number(PORT_HELP).int(PORT_HELP).min(1024, PORT_HELP).max(65_535, PORT_HELP);
const booleanSchema = z.stringbool('must be "true" or "false"');
const quantitySchema = z
  .string()
  .trim()
  .regex(/^\d+(\.\d+)?(m|k|[MGT]|[KMGT]i)?$/, 'must be a quantity such as 100m or 256Mi');
const listSchema = z
  .string()
  .transform((text) => text.split(/[\s,]+/).filter(Boolean))
  .refine((names) => names.length > 0, 'must be names separated by commas, or be omitted');

const fields = {
  port: portSchema.default(8484),
  'admin-port': portSchema.default(8485),
  'cpu-request': quantitySchema.optional(),
  'cpu-limit': quantitySchema.optional(),
  'memory-request': quantitySchema.optional(),
  'memory-limit': quantitySchema.optional(),
  'exempt-containers': listSchema.optional(),
  'allow-host-network': booleanSchema.optional(),
  models: listSchema.optional(),
  providers: listSchema.optional(),
  regions: listSchema.optional(),
  require: listSchema.optional(),
  strict: booleanSchema.optional(),
  // Set by the injection webhook.
  'key-sha256': z.string().optional(),
};
const optionsSchema = z.object(fields);

export type PodOptions = z.output<typeof optionsSchema>;

interface ParsedAnnotations {
  /** Absent if there are errors. */
  options?: PodOptions | undefined;
  errors: string[];
  /** Unrecognized `bursar.dev/` annotations, which are probably misspelt. */
  unknownNames: string[];
}

export function parseAnnotations(annotations: Labels = {}): ParsedAnnotations {
  const entries = Object.entries(annotations)
    .filter(([name]) => name.startsWith(ANNOTATION_PREFIX))
    .map(([name, value]) => [name.slice(ANNOTATION_PREFIX.length), value] as const);
  const { data, error } = optionsSchema.safeParse(Object.fromEntries(entries));
  const issues = error?.issues ?? [];
  const errors = issues.map(({ path, message }) => `annotation ${ANNOTATION_PREFIX}${String(path[0])} ${message}`);
  const unknown = entries.filter(([name]) => !Object.hasOwn(fields, name));
  return { options: data, errors, unknownNames: unknown.map(([name]) => ANNOTATION_PREFIX + name) };
}
