import { once } from 'node:events';
import { createServer } from 'node:http';
import express from 'express';
import { collectDefaultMetrics, Gauge } from 'prom-client';
import type { Dependencies } from './dependencies.ts';

/** Serves /metrics, /healthz and /readyz on `settings.adminPort`. */
export async function startAdminServer(
  { metrics, scheduler, settings, store }: Dependencies<'metrics' | 'scheduler' | 'settings' | 'store'>,
  isReady: () => boolean,
): Promise<void> {
  collectDefaultMetrics({ register: metrics });
  const registerGauge = (name: string, help: string, getValue: () => number): void => {
    const gauge: Gauge = new Gauge({ name, help, registers: [metrics], collect: () => gauge.set(getValue()) });
  };
  registerGauge('bursar_operator_leader', '1 if this replica holds the Lease.', () => Number(scheduler.isLeader));
  const staleHelp = 'Seconds for which a watch of the API server has been failing.';
  registerGauge('bursar_operator_stale_seconds', staleHelp, () => store.staleMs / 1000);

  const app = express().disable('x-powered-by');
  app.get('/healthz', (_, response) => response.type('text').send('ok\n'));
  app.get('/readyz', (_, response) => response.sendStatus(isReady() ? 200 : 503));
  app.get('/metrics', async (_, response) => response.type(metrics.contentType).send(await metrics.metrics()));
  await once(createServer(app).listen({ port: settings.adminPort, host: settings.bindAddress }), 'listening');
}
