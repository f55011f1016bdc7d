/** The AdmissionReview protocol, shared by all webhooks. */

import { createHmac } from 'node:crypto';
import express, { type Express } from 'express';
import type { Logger } from 'pino';
import { Counter, type Registry } from 'prom-client';
import type { Certificate } from './tls/authority.ts';

export interface AdmissionRequest<T> {
  uid: string;
  kind: { group: string; version: string; kind: string };
  subResource?: string;
  name?: string;
  namespace?: string;
  operation: 'CREATE' | 'UPDATE' | 'DELETE' | 'CONNECT';
  userInfo: { username: string; uid?: string; groups?: string[]; extra?: Record<string, string[]> };
  /** Null for a deletion. */
  object: T | null;
  /** Null for a creation. */
  oldObject: T | null;
  dryRun?: boolean;
  options?: { fieldManager?: string };
}

export interface PatchOperation {
  op: 'add' | 'replace' | 'remove';
  path: string;
  value?: unknown;
}

export type AdmissionResponse =
  | { allowed: true; warnings?: string[]; patch?: PatchOperation[] }
  | { allowed: false; warnings?: string[]; status: { code: number; reason: string; message: string } };

// An update carries the old and the new object, each up to the API server's limit of 3 MiB.
const parseReviewBody = express.json({ limit: '7mb' });

const METRIC = 'bursar_operator_admissions_total';

/** The webhooks that trust a review's `userInfo`. The chart names them `*.NAME.bursar.dev` and sets no path. */
export const SECRET_PATH_WEBHOOKS: string[] = ['approvals', 'queries'];

/** kubectl prints `reason` as `Error from server (REASON)`. */
export function createRejection(message: string, code = 400, reason = 'BadRequest'): AdmissionResponse {
  return { allowed: false, status: { code, reason, message } };
}

/** Serves a webhook, which the chart must also list. If `reviewRequest` throws, the request is rejected. */
export function serveWebhook<T>(
  { app, authority, log, metrics }: { app: Express; authority: Certificate; log: Logger; metrics: Registry },
  name: string,
  reviewRequest: (request: AdmissionRequest<T>) => AdmissionResponse | Promise<AdmissionResponse>,
): void {
  const admissionCounter =
    (metrics.getSingleMetric(METRIC) as Counter | undefined) ??
    new Counter({ name: METRIC, help: 'Admission reviews.', labelNames: ['webhook', 'allowed'], registers: [metrics] });

  app.post(buildWebhookPath(authority, name), parseReviewBody, async ({ body }, response) => {
    const request: AdmissionRequest<T> | undefined = body?.request;
    if (typeof request?.uid !== 'string') {
      response.status(400).type('text').send('expected an AdmissionReview\n');
      return;
    }
    let result: AdmissionResponse;
    try {
      result = await reviewRequest(request);
    } catch (err) {
      log.error({ err, webhook: name }, 'a webhook failed');
      const message = "Bursar's operator had an internal error; try again, or see its log";
      result = createRejection(message, 500, 'InternalError');
    }
    admissionCounter.inc({ webhook: name, allowed: String(result.allowed) });
    const encodedPatch = result.allowed &&
      result.patch && { patchType: 'JSONPatch', patch: Buffer.from(JSON.stringify(result.patch)).toString('base64') };
    const admissionResponse = { uid: request.uid, ...result, ...encodedPatch };
    response.json({ apiVersion: 'admission.k8s.io/v1', kind: 'AdmissionReview', response: admissionResponse });
  });
}

/**
 * For SECRET_PATH_WEBHOOKS, derives an unguessable path from the CA key. The API server does not authenticate to
 * webhooks, so at a known path any pod could forge a review to create an ApprovalRequest or read another user's spend.
 */
export function buildWebhookPath({ key }: Certificate, name: string): string {
  if (!SECRET_PATH_WEBHOOKS.includes(name)) return `/webhooks/${name}`;
  return `/webhooks/${name}/${createHmac('sha256', key).update(`${name} webhook`).digest('hex').slice(0, 32)}`;
}
