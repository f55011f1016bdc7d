import type { ProviderConfig } from '../../config/sidecar-config.ts';
import { ConnectionPool } from '../http/connection-pool.ts';
import type { Adapter } from '../protocols/adapter.ts';
import { ADAPTER_LOADERS } from '../providers/index.ts';
import { CircuitBreaker } from './circuit-breaker.ts';

/** The runtime state of a configured Provider. */
export interface Provider {
  name: string;
  config: ProviderConfig;
  adapter: Adapter;
  connectionPool: ConnectionPool;
  circuitBreaker: CircuitBreaker;
}

export async function createProvider(config: ProviderConfig, now: () => number): Promise<Provider> {
  const { createAdapter } = await ADAPTER_LOADERS[config.type]();
  const adapter = await createAdapter(config);
  const connectionPool = new ConnectionPool(adapter.origin, config);
  return { name: config.name, config, adapter, connectionPool, circuitBreaker: new CircuitBreaker(now) };
}
