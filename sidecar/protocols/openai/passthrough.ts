/** Helpers for the routes that pass through to an OpenAI-compatible server. */

import type { BodyEdits } from '../../json/json-body.ts';
import type { BufferedResponse, FrameSink, StreamReader, UpstreamRequest, UpstreamTarget } from '../exchange.ts';
import type { UsageMeter } from '../meter.ts';
import { buildTargetEdits } from '../passthrough.ts';
import type { ParsedRequest } from '../request.ts';
import type { OpenAiServer } from './server.ts';

/** The route-specific parts of a passthrough `Exchange`. */
export interface PassthroughApi {
  isRouteOptional?: boolean;
  /** The models that cannot stream, and the request field that enables streaming. */
  nonStreaming?: { models: RegExp; param: string };
  /** Default: `buildPassthroughRequest`. */
  buildRequest?(server: OpenAiServer, request: ParsedRequest, target: UpstreamTarget): UpstreamRequest;
  parseResponse(request: ParsedRequest, body: Buffer, meter: UsageMeter, contentType?: string): BufferedResponse;
  createStreamReader(request: ParsedRequest, sink: FrameSink, meter: UsageMeter): StreamReader;
}

/** Builds the upstream request for the same route as the client's, with `edits` applied to the body. */
export function buildPassthroughRequest(
  server: OpenAiServer,
  request: ParsedRequest,
  target: UpstreamTarget,
  edits: BodyEdits = buildTargetEdits(request, target),
): UpstreamRequest {
  const headers = server.buildAuthHeaders();
  headers.push('content-type', request.body.contentType ?? 'application/json');
  const path = server.buildPath(request.route.path.slice('/v1'.length), target.model);
  return { path, headers, body: request.body.serialize(edits) };
}

/** Detects a proxy's error page or a login page from the body, because its content type may be wrong. */
export function isWebPage(body: Buffer): boolean {
  return /^\s*<(!doctype|html|head|body|\?xml)\b/i.test(body.toString('utf8', 0, 256));
}
