/** Dispatches each request to its handler, and converts any thrown error into an error response. */

import { ApiError } from '../core/errors.ts';
import { checkAvailability } from './admission/availability.ts';
import type { RequestContext, Services } from './context.ts';
import type { RequestHandler } from './http/downstream-connection.ts';
import { createRouteNotFoundError } from './http/server.ts';
import { findGetHandler } from './lookups.ts';
import { handleInferenceRequest } from './pipeline.ts';
import { ROUTES } from './routes/index.ts';
import { AccessLogEntry, CLIENT_CLOSED_REQUEST, logInternalError, logRequest } from './telemetry/access-log.ts';

const ROUTE_BY_PATH = new Map(
  ROUTES.flatMap((route) => [route.path, ...(route.aliases ?? [])].map((path) => [path, route])),
);

export function createRouter(services: Services): RequestHandler {
  return {
    handleRequest(request, response) {
      const accessLog = new AccessLogEntry(response.requestId, request.message.headers);
      const memory = { requestBytes: 0, responseBytes: 0 };
      void serveRequest(
        { request, response, accessLog, memory, cancelForShutdown: undefined, indexInSet: undefined },
        services,
      );
    },
    onProtocolError(requestId, { status, code }) {
      recordTelemetry(Object.assign(new AccessLogEntry(requestId, {}), { status, errorCode: code }), services);
    },
  };
}

async function serveRequest(context: RequestContext, services: Services): Promise<void> {
  const { response, accessLog } = context;
  services.openRequests.add(context);
  try {
    await dispatchRequest(context, services);
    accessLog.status = response.status;
  } catch (thrown) {
    if (!(thrown instanceof ApiError)) logInternalError(services.log, response.requestId, thrown);
    const error = ApiError.from(thrown);
    const isUndelivered = response.isClientDisconnected && response.status === 0;
    response.sendError(error, accessLog.route?.errorEnvelope);
    accessLog.errorCode ??= error.code;
    accessLog.status = isUndelivered ? CLIENT_CLOSED_REQUEST.status : response.status;
  } finally {
    services.openRequests.delete(context);
    releaseMemoryWhenFlushed(context, services);
    accessLog.isClientDisconnected = response.isClientDisconnected;
    recordTelemetry(accessLog, services);
  }
}

function dispatchRequest(context: RequestContext, services: Services): Promise<void> {
  const { method = '', url = '', headers } = context.request.message;
  const queryIndex = url.indexOf('?');
  const path = queryIndex < 0 ? url : url.slice(0, queryIndex);
  const route = ROUTE_BY_PATH.get(path);
  context.accessLog.route = route;

  if (headers.upgrade?.toLowerCase() === 'websocket') {
    throw new ApiError('invalid_request', 'WebSocket is not served; use HTTP', { status: 426 });
  }
  if (route && method === 'POST') return handleInferenceRequest(context, route, services);

  checkAvailability(context, services);
  const handleGetRequest = method === 'GET' && findGetHandler(path);
  if (!handleGetRequest) throw createRouteNotFoundError(method, path);
  return handleGetRequest(context, services);
}

/** A response stays in memory until the client has read it. */
function releaseMemoryWhenFlushed({ response, memory }: RequestContext, { memoryLimiter }: Services): void {
  const { unflushedBytes } = response;
  if (unflushedBytes === 0) {
    memoryLimiter.release(memory);
  } else {
    memoryLimiter.reserveResponseBytes(memory, Math.max(memory.responseBytes, unflushedBytes));
    response.onDrain(() => memoryLimiter.release(memory));
  }
}

function recordTelemetry(entry: AccessLogEntry, { log, metrics }: Services): void {
  const durationMs = performance.now() - entry.startedAtMs;
  metrics.recordRequest(entry, durationMs);
  logRequest(log, entry, durationMs);
}
