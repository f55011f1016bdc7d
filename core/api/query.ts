/**
 * Lets the CLI read from the management API with only a kubeconfig. The CLI creates a Query as a server-side dry run.
 * The API server authenticates the user, and the operator's mutating webhook writes the result into the returned
 * object. Nothing is stored, and no credential reaches the operator.
 */

import { promisify } from 'node:util';
import { gunzip, gzip } from 'node:zlib';
import type { ErrorCode } from '../errors.ts';

/** Query has its own API group, so that RBAC rules and policies for Bursar's stored resources do not apply to it. */
export const QUERY_TYPE = { apiVersion: 'api.bursar.dev/v1alpha1', kind: 'Query' } as const;
export const QUERY_PATH: string = `/apis/${QUERY_TYPE.apiVersion}/queries`;

export interface QuerySpec {
  /** An `operationId` of the management API. */
  operation: string;
  /** The operation's `{id}` path parameter. */
  id?: string;
  parameters?: Record<string, string | undefined>;
}

export interface Query {
  spec: QuerySpec;
  /** The output of `encodeQueryResult`. */
  answer?: string;
}

export type QueryResult<Body = unknown> = { body: Body } | { error: { code: ErrorCode; message: string } };

/** A large `chunkSize`: each chunk takes one event loop iteration, during which pending reports stay in memory. */
const GZIP_OPTIONS = { level: 3, chunkSize: 2 ** 20 };

/** Compresses `result`, because a large report would exceed the body limits of other admission webhooks. */
export function encodeQueryResult(result: QueryResult): Promise<string> {
  // An `await` would retain `result` until compression ends.
  return promisify(gzip)(JSON.stringify(result), GZIP_OPTIONS).then((bytes) => bytes.toString('base64'));
}

export async function decodeQueryResult<Body>(base64: string): Promise<QueryResult<Body>> {
  return JSON.parse(String(await promisify(gunzip)(Buffer.from(base64, 'base64'))));
}
