import { createServer, type Server } from 'node:http';
import type { Services } from './context.ts';

/** Serves metrics and probes. `/healthz` passes as soon as the proxy listens, and never depends on Redis. */
export function createAdminServer(services: Services): Server {
  return createServer(async (request, response) => {
    const [status, body] = await handleAdminRequest(request.url?.split('?')[0], services);
    response.writeHead(status, { 'Content-Type': 'text/plain; version=0.0.4; charset=utf-8' }).end(body);
  });
}

async function handleAdminRequest(
  path: string | undefined,
  { metrics, runtimeConfig, ledger }: Services,
): Promise<[status: number, body: string]> {
  switch (path) {
    case '/metrics':
      return metrics.registry.metrics().then(
        (text) => [200, text],
        () => [500, 'the metrics cannot be read\n'],
      );
    case '/healthz':
      return [200, 'ok\n'];
    case '/readyz':
      if (runtimeConfig.isStale) return [503, 'the config is out of date\n'];
      return ledger.isAvailable ? [200, 'ok\n'] : [503, 'the ledger cannot be reached\n'];
    default:
      return [404, 'not found\n'];
  }
}
