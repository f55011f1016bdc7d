/** The metrics that are read from the sidecar's state at each scrape. */

import { Counter, Gauge, type Registry } from 'prom-client';
import type { Ledger } from '../../ledger/client/ledger.ts';
import type { MemoryLimiter } from '../http/memory-limiter.ts';
import type { RuntimeConfig } from '../routing/runtime-config.ts';

export interface GaugeSources {
  /** Read at each scrape, since a config update replaces it. */
  readonly runtimeConfig: RuntimeConfig;
  readonly ledger: Ledger;
  readonly memoryLimiter: MemoryLimiter;
  readonly openRequests: { readonly size: number };
}

export function registerGauges(registry: Registry, sources: GaugeSources): void {
  const { ledger, memoryLimiter, openRequests } = sources;
  const registers = [registry];
  const addGauge = (name: string, help: string, readValue: () => number | boolean): void => {
    const gauge: Gauge = new Gauge({ name, help, registers, collect: () => gauge.set(Number(readValue())) });
  };
  addGauge('bursar_open_requests', 'Requests in flight.', () => openRequests.size);
  addGauge('bursar_buffered_bytes', 'Request and response bodies in memory.', () => memoryLimiter.usedBytes);
  addGauge('bursar_ledger_up', 'Whether Redis is reachable.', () => ledger.isAvailable);
  addGauge('bursar_ledger_owed_charges', 'Charges not yet written to Redis.', () => ledger.pendingChargeCount);
  addGauge(
    'bursar_outage_spend_usd',
    'USD of the outage allowance that is held or not yet written to Redis.',
    () => Number(ledger.outageSpendNanoUsd) / 1e9,
  );
  addGauge(
    'bursar_config_stale',
    'Whether requests are rejected for a stale config.',
    () => sources.runtimeConfig.isStale,
  );
  addGauge('process_resident_memory_bytes', 'Resident memory.', () => process.memoryUsage.rss());

  new Counter({
    name: 'process_cpu_seconds_total',
    help: 'User and system CPU time.',
    registers,
    collect() {
      const { user, system } = process.cpuUsage();
      this.reset();
      this.inc((user + system) / 1e6);
    },
  });
  new Gauge({
    name: 'bursar_circuit_open',
    help: "Whether an endpoint's circuit breaker is open.",
    labelNames: ['provider', 'model'],
    registers,
    collect() {
      this.reset();
      const endpoints = sources.runtimeConfig.models.listEndpoints();
      for (const { provider, metricLabel } of endpoints) this.labels(provider.name, metricLabel).set(0);
      // Several endpoints can share a label, so the gauge is 1 if any of their circuits is open.
      for (const { provider, metricLabel, model } of endpoints) {
        if (provider.circuitBreaker.isOpen(model)) this.labels(provider.name, metricLabel).set(1);
      }
    },
  });
}
