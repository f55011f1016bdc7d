/** Creates the operator's shared dependencies, and starts and stops its components in order. */

import { setTimeout as sleep } from 'node:timers/promises';
import { KubeConfig } from '@kubernetes/client-node';
import express from 'express';
import { type Logger, pino } from 'pino';
import { Registry } from 'prom-client';
import { KubeClient } from '../kube/client.ts';
import { EventRecorder } from '../kube/events.ts';
import { LeaderElector } from '../kube/leader-election.ts';
import { LedgerAdmin } from '../ledger/admin/admin.ts';
import { waitForFirstConnection } from '../ledger/redis/connection.ts';
import { checkEvictionPolicy } from '../ledger/redis/eviction.ts';
import { serveConsole } from './api/console/serve.ts';
import { serveQueries } from './api/query-webhook.ts';
import { serveManagementApi } from './api/server.ts';
import { serveConfigFeed } from './config-server/route.ts';
import { reconcileApprovals } from './controllers/approval-requests.ts';
import { recordBudgetHistory } from './controllers/budget-history.ts';
import { reconcileCheckpoints } from './controllers/checkpoints.ts';
import { enforceClusterBudgets } from './controllers/cluster-budgets/controller.ts';
import { registerLimitGauges } from './controllers/gauges/limits.ts';
import { registerSpendGauges } from './controllers/gauges/spend.ts';
import { startLeaseReaper } from './controllers/lease-reaper.ts';
import { reconcileOrganizationIndex } from './controllers/organization-index.ts';
import { reconcileRedisUsers } from './controllers/redis-users.ts';
import { reconcileCatalogStatus } from './controllers/status/catalog.ts';
import { reconcileLimitStatus } from './controllers/status/limits.ts';
import { reconcileWebhookConfigurations } from './controllers/webhook-configurations.ts';
import { startAdminServer } from './probes.ts';
import { Scheduler } from './scheduler.ts';
import { ApprovalRecorder } from './services/approvals/recorder.ts';
import { ApprovalService } from './services/approvals/service.ts';
import { CheckpointStore } from './services/checkpoint-store.ts';
import { Organizations } from './services/organizations/organizations.ts';
import { loadRedisAccounts, type RedisAccounts } from './services/organizations/redis-access.ts';
import { RedisUserManager } from './services/redis-users/users.ts';
import { Store } from './services/store.ts';
import { loadAuthority } from './services/tls/authority.ts';
import { startTlsServer } from './services/tls/server.ts';
import type { Settings } from './settings.ts';
import { serveApprovalWebhook } from './webhooks/approvals.ts';
import { serveInjection } from './webhooks/injection/inject.ts';
import { serveValidation } from './webhooks/validation.ts';

/** Resolves once the operator is ready, with the shutdown function to call before the process exits. */
export async function startOperator(settings: Settings): Promise<() => Promise<void>> {
  const log = pino({ level: settings.logLevel });
  const kubeConfig = new KubeConfig();
  kubeConfig.loadFromDefault();
  const kube = new KubeClient(kubeConfig);
  const authority = await loadAuthority(kube, settings);
  const store = new Store(kube, settings.namespace, log);
  const redisAccounts = await loadRedisAccounts(kube, store, settings);
  const metrics = new Registry();
  const elector = new LeaderElector(kube, settings, log);
  const scheduler = new Scheduler(elector, log, metrics);
  const events = new EventRecorder(kube, log);
  const dependencies = {
    settings,
    log,
    metrics,
    kube,
    store,
    events,
    scheduler,
    authority,
    redisAccounts,
    redisUserManager: settings.redisUsers === 'managed' ? new RedisUserManager(redisAccounts.operator) : undefined,
    ledger: await connectLedger(redisAccounts, log),
    checkpoints: new CheckpointStore(kube, store, settings),
    organizations: new Organizations(store, scheduler, redisAccounts, authority.key),
    approvals: new ApprovalService(kube, store, new ApprovalRecorder(events, metrics)),
    // Outside production mode, express includes stack traces in error pages.
    app: express().disable('x-powered-by').set('env', 'production'),
  };
  let isReady = false;
  await startAdminServer(dependencies, () => isReady);

  reconcileWebhookConfigurations(dependencies);
  serveValidation(dependencies);
  serveInjection(dependencies);
  reconcileRedisUsers(dependencies);
  reconcileCheckpoints(dependencies);
  serveConfigFeed(dependencies);
  startLeaseReaper(dependencies);
  reconcileCatalogStatus(dependencies);
  reconcileLimitStatus(dependencies);
  recordBudgetHistory(dependencies);
  serveConsole(dependencies);
  serveApprovalWebhook(dependencies);
  reconcileApprovals(dependencies);
  serveManagementApi(dependencies);
  serveQueries(dependencies);
  reconcileOrganizationIndex(dependencies);
  enforceClusterBudgets(dependencies);
  registerLimitGauges(dependencies);
  registerSpendGauges(dependencies);

  // Serve and lead only after the caches sync: a config compiled from a partial cache could omit Budgets.
  await store.waitForSync();
  const server = await startTlsServer(dependencies.app, authority, settings);
  scheduler.runOnAllReplicas('leader election', elector.retryIntervalMs, () => elector.tryAcquireOrRenew());
  isReady = true;
  log.info({ port: settings.port }, 'ready');

  return async () => {
    isReady = false;
    server.close();
    scheduler.stop();
    // 250 ms lets admission reviews in flight finish. Sidecars reconnect to another replica when the process exits.
    await Promise.allSettled([elector.releaseLease(), sleep(250)]);
  };
}

/** Waits only for the first connection attempt: webhooks and config must be served while Redis is unavailable. */
async function connectLedger({ operator }: RedisAccounts, log: Logger): Promise<LedgerAdmin> {
  let lastError = '';
  const ledger = new LedgerAdmin(operator, (error) => {
    if (String(error) !== lastError) log.warn({ error: String(error) }, 'cannot reach Redis; retrying');
    lastError = String(error);
  });
  ledger.redis.on('ready', () => {
    lastError = '';
    log.info('connected to Redis');
  });
  await waitForFirstConnection(ledger.redis);
  const evictionError = await checkEvictionPolicy(ledger.redis);
  if (evictionError) throw evictionError;
  return ledger;
}
