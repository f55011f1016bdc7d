/** Parses a request's body and query. Errors name the invalid field. */

import { promisify } from 'node:util';
import express, { type Request, type Response } from 'express';
import * as z from 'zod';
import { ApiError, quoteTruncated } from '../../core/errors.ts';

/** Fits a Wallet with the maximum of 500 credits. */
const MAX_BODY_BYTES = 256 * 1024;

export const EMPTY_QUERY_SCHEMA = z.strictObject({});

// Accepts any Content-Type, because `curl -d` sends JSON as a form. The API uses no cookies, so CSRF does not apply.
const parseJsonBody = promisify(express.json({ limit: MAX_BODY_BYTES, type: () => true }));

export async function readBody(request: Request, response: Response): Promise<unknown> {
  try {
    await parseJsonBody(request, response);
  } catch (error) {
    const { status, message } = error as { status?: number; message: string };
    if (status === 413) throw new ApiError('request_too_large', `the body is over ${MAX_BODY_BYTES} bytes`);
    throw new ApiError('invalid_request', `the body is not a JSON object: ${message}`);
  }
  return request.body ?? {};
}

export function parseInput<Value>(schema: z.ZodType<Value>, input: unknown): Value {
  const { data, error } = schema.safeParse(input);
  // A misspelt field also causes a missing-field issue. The unrecognized key is the more useful one to report.
  const issue = error?.issues.find(({ code }) => code === 'unrecognized_keys') ?? error?.issues[0];
  if (!issue) return data as Value;
  if (issue.code === 'unrecognized_keys') {
    const param = z.core.toDotPath([...issue.path, issue.keys[0] ?? '']);
    throw new ApiError('unsupported_parameter', `${quoteTruncated(param)} is not a field of this route`, { param });
  }
  const param = z.core.toDotPath(issue.path) || undefined;
  throw new ApiError('invalid_request', `${param ?? 'the body'}: ${issue.message}`, { param });
}
