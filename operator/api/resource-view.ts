/** Serializes resources and defines their GET routes. Reads bypass the cache, so callers see their own writes. */

import pMap from 'p-map';
import * as z from 'zod';
import { metadataSchema } from '../../core/api/resources.ts';
import { KINDS, type Kind } from '../../crds/kinds.ts';
import { API_VERSION } from '../../crds/resources/fields.ts';
import type { KubeClient } from '../../kube/client.ts';
import { buildResourcePath, type StoredResource } from '../../kube/objects.ts';
import type { Dependencies } from '../dependencies.ts';
import { createNotFoundError } from './errors.ts';
import { type ApiRequestContext, defineReadRoute, type Route } from './route.ts';

/** How the API exposes one kind. */
export interface ResourceView<Deps = never> {
  kind: Kind;
  pathSegment: string;
  pathParameter: 'name' | 'id';
  /** The schemas of the fields that `serialize` adds to those of `serializeResource`. */
  computedFields: z.ZodRawShape;
  serialize: (stored: StoredResource, context: ApiRequestContext, dependencies: Deps) => Promise<object>;
}

export function buildResourceSchema({ kind, computedFields }: ResourceView): z.ZodType {
  const { schema, status } = KINDS[kind];
  const commonFields = { apiVersion: z.literal(API_VERSION), kind: z.literal(kind), metadata: metadataSchema };
  return z.object({ ...commonFields, spec: schema.shape.spec, status: status.optional(), ...computedFields });
}

export function serializeResource<T extends StoredResource>(stored: T) {
  const { apiVersion, kind, metadata } = stored;
  const { spec, status }: Pick<T, 'spec' | 'status'> = stored;
  return { apiVersion, kind, metadata: metadataSchema.parse(metadata), spec, status };
}

export async function getResource<T = StoredResource>(
  kube: KubeClient,
  kind: Kind,
  context: ApiRequestContext,
): Promise<T> {
  const stored = await kube.find<T>(buildResourcePath(kind, { namespace: context.org, name: context.name }));
  if (!stored) throw createNotFoundError();
  return stored;
}

export function getItemPath({ pathSegment, pathParameter }: ResourceView): string {
  return `/v1/organizations/{org}/${pathSegment}/{${pathParameter}}`;
}

export function createReadRoutes<Deps extends Dependencies<'kube'>>(view: ResourceView<Deps>): Route<Deps>[] {
  const { kind, pathSegment, serialize } = view;
  const resource = KINDS[kind].plural;
  return [
    defineReadRoute({
      id: `list${kind}s`,
      path: `/v1/organizations/{org}/${pathSegment}`,
      summary: `An organization's ${kind}s`,
      permission: { verb: 'list', resource },
      response: z.object({ items: z.array(buildResourceSchema(view)) }),
      async handle(context, dependencies) {
        const path = buildResourcePath(kind, { namespace: context.org });
        const { items } = await dependencies.kube.get<{ items: StoredResource[] }>(path);
        return { items: await pMap(items, (stored) => serialize(stored, context, dependencies)) };
      },
    }),
    defineReadRoute({
      id: `get${kind}`,
      path: getItemPath(view),
      summary: `One ${kind}`,
      permission: { verb: 'get', resource },
      response: buildResourceSchema(view),
      handle: async (context, dependencies) =>
        serialize(await getResource(dependencies.kube, kind, context), context, dependencies),
    }),
  ];
}
