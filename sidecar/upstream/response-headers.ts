import type { RouteCandidate } from '../routing/plan.ts';

/** The headers that describe a successful response. They are stored with it for replay, unlike the limit headers. */
export function buildResponseHeaders(
  { endpoint, droppedParameters }: RouteCandidate,
  contentType = 'text/event-stream; charset=utf-8',
): string[] {
  const headers = ['Content-Type', contentType, 'X-Bursar-Provider', endpoint.provider.name];
  if (droppedParameters.length > 0) {
    headers.push('X-Bursar-Dropped-Parameters', droppedParameters.map(encodeURIComponent).join(', '));
  }
  return headers;
}
