import { once } from 'node:events';
import { type AddressInfo, createServer } from 'node:net';
import { pipeline } from 'node:stream';
import { connect } from 'node:tls';
import type { Cluster } from './cluster.ts';

/** Starts a plain HTTP proxy to the operators on loopback, because browsers do not trust the operators' CA. */
export async function startIngress({ operators, operatorCa }: Cluster): Promise<{ url: string; stop(): void }> {
  const server = createServer({ noDelay: true }, (client) => {
    const backend = connect({ host: '127.0.0.1', port: operators.port, ca: operatorCa }).setNoDelay();
    pipeline(client, backend, client, () => {});
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  return { url: `http://127.0.0.1:${(server.address() as AddressInfo).port}`, stop: () => void server.close() };
}
