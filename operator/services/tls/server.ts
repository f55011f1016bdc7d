import { once } from 'node:events';
import { createServer, type Server } from 'node:https';
import type { Express } from 'express';
import type { Settings } from '../../settings.ts';
import { type Certificate, issueCertificate } from './authority.ts';

export async function startTlsServer(app: Express, authority: Certificate, settings: Settings): Promise<Server> {
  const service = `${settings.name}.${settings.namespace}`;
  // The loopback names are for `kubectl port-forward`.
  const hosts = [`${service}.svc`, `${service}.svc.cluster.local`, service, 'localhost', '127.0.0.1'];
  // keepAliveTimeout exceeds the API server's 90 s idle timeout, so that no review is sent on a closing connection.
  const server = createServer({ ...(await issueCertificate(authority, hosts)), keepAliveTimeout: 120_000 }, app);
  await once(server.listen({ port: settings.port, host: settings.bindAddress, backlog: 4096 }), 'listening');
  return server;
}
