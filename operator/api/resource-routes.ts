/** Routes that read and write an organization's Budgets, RateLimits, Wallets and ApiKeys. */

import * as z from 'zod';
import { metadataSchema } from '../../core/api/resources.ts';
import { ApiError } from '../../core/errors.ts';
import { type ConfigKind, KINDS } from '../../crds/kinds.ts';
import { MAX_REASON_LENGTH, REASON_ANNOTATION } from '../../crds/resources/approval-request.ts';
import { API_VERSION } from '../../crds/resources/fields.ts';
import { hasStatus, type KubeError } from '../../kube/client.ts';
import { buildResourcePath, type StoredResource } from '../../kube/objects.ts';
import type { Dependencies } from '../dependencies.ts';
import { buildChange, type Change } from '../services/approvals/change.ts';
import { writeChange } from '../services/approvals/write.ts';
import { requirePermission } from './authorization.ts';
import { retryOnConflict } from './errors.ts';
import {
  buildResourceSchema,
  createReadRoutes,
  getItemPath,
  getResource,
  type ResourceView,
  serializeResource,
} from './resource-view.ts';
import { type ApiRequestContext, type Caller, defineRoute, type Route } from './route.ts';
import { buildSpendFields, readSpendFields } from './spend.ts';

export type ResourceDependencies = Dependencies<'approvals' | 'kube' | 'ledger'>;

const FIELD_MANAGER = 'bursar-api';

const reasonSchema = z.string().max(MAX_REASON_LENGTH).optional();
const writeQuerySchema = z.strictObject({
  reason: reasonSchema.describe('Shown to approvers. A new reason opens a new request.'),
});
const putMetadataSchema = metadataSchema.partial().strict().optional();
const ignoredSchema = z.unknown().optional().describe('Ignored, so that a GET response can be sent back.');
type PutBody = { metadata?: z.output<typeof putMetadataSchema>; spec: unknown };

/** The API serves only an organization's own resources, not the cluster-scoped Providers and Models. */
const PATH_SEGMENTS: Record<Exclude<ConfigKind, 'Provider' | 'Model'>, string> = {
  Budget: 'budgets',
  RateLimit: 'rate-limits',
  Wallet: 'wallets',
  ApiKey: 'api-keys',
};

export const RESOURCE_ROUTES: Route<ResourceDependencies>[] = Object.entries(PATH_SEGMENTS).flatMap(
  ([kind, pathSegment]) => createResourceRoutes(kind as ConfigKind, pathSegment),
);

function createResourceRoutes(kind: ConfigKind, pathSegment: string): Route<ResourceDependencies>[] {
  const view: ResourceView<ResourceDependencies> = {
    kind,
    pathSegment,
    pathParameter: 'name',
    computedFields: buildSpendFields(kind),
    async serialize(stored, { org }, { ledger }) {
      return { ...serializeResource(stored), ...(await readSpendFields(ledger, org, stored)) };
    },
  };
  const { plural: resource, schema } = KINDS[kind];
  const writeRoute = { path: getItemPath(view), scope: 'bursar:write', query: writeQuerySchema } as const;
  return [
    ...createReadRoutes(view),
    defineRoute({
      ...writeRoute,
      id: `put${kind}`,
      method: 'put',
      summary: `Create or replace one ${kind}; creating also needs the verb create`,
      permission: { verb: 'update', resource },
      body: z.strictObject({
        apiVersion: z.literal(API_VERSION).optional(),
        kind: z.literal(kind).optional(),
        metadata: putMetadataSchema.describe('If labels or annotations is omitted, it is left unchanged.'),
        spec: schema.shape.spec,
        status: ignoredSchema,
        spend: ignoredSchema,
      }),
      response: buildResourceSchema(view),
      handle: async (context, dependencies) =>
        view.serialize(await retryOnConflict(() => putResource(context, dependencies, kind)), context, dependencies),
    }),
    defineRoute({
      ...writeRoute,
      id: `delete${kind}`,
      method: 'delete',
      summary: `Delete one ${kind}`,
      permission: { verb: 'delete', resource },
      response: z.object({ name: z.string(), deleted: z.literal(true) }),
      async handle(context, dependencies) {
        await retryOnConflict(async () => {
          const current = await getResource(dependencies.kube, kind, context);
          const change = buildChange(current, undefined, context.query.reason);
          await submitChange(dependencies, context.caller, change, current);
        });
        return { name: context.name, deleted: true };
      },
    }),
  ];
}

async function putResource(
  { caller, org, name, query, body }: ApiRequestContext<z.output<typeof writeQuerySchema>, PutBody>,
  dependencies: ResourceDependencies,
  kind: ConfigKind,
): Promise<StoredResource> {
  const { kube } = dependencies;
  const bodyMetadata = body.metadata ?? {};
  const pathFields = { name, namespace: org };
  for (const field of ['name', 'namespace'] as const) {
    const expected = pathFields[field];
    if ((bodyMetadata[field] ?? expected) === expected) continue;
    const param = `metadata.${field}`;
    throw new ApiError('invalid_request', `${param}: must be "${expected}", as in the path`, { param });
  }
  const current = await kube.find<StoredResource>(buildResourcePath(kind, pathFields));
  if (!current) await requirePermission(kube, { caller, org, name }, { verb: 'create', resource: KINDS[kind].plural });
  if (bodyMetadata.resourceVersion && bodyMetadata.resourceVersion !== current?.metadata.resourceVersion) {
    const details = { status: 409, param: 'metadata.resourceVersion' };
    throw new ApiError('invalid_request', `the ${kind} has changed since you read it; read it again`, details);
  }
  const { labels = current?.metadata.labels, annotations = current?.metadata.annotations } = bodyMetadata;
  const metadata = { ...current?.metadata, ...pathFields, labels, annotations };
  const reason = query.reason ?? bodyMetadata.annotations?.[REASON_ANNOTATION];
  return submitChange(dependencies, caller, buildChange(current, { kind, metadata, spec: body.spec }, reason), current);
}

/** The approval webhook skips the operator's own writes, so the policies are checked here for `requester`. */
async function submitChange(
  { kube, approvals }: ResourceDependencies,
  requester: Caller,
  change: Change,
  current: StoredResource | undefined,
): Promise<StoredResource> {
  const options = { fieldManager: FIELD_MANAGER };
  try {
    // The dry run keeps a change that the API server would reject, such as a malformed label, from reaching approvers.
    if (change.after) await writeChange(kube, change, current, { ...options, dryRun: 'All' });
    await approvals.submit({ change, requester, ...options });
    return await writeChange(kube, change, current, options);
  } catch (error) {
    if (!hasStatus(error, 400, 403, 422)) throw error;
    const { message, field } = error as KubeError;
    throw new ApiError('invalid_request', message, { param: field });
  }
}
