/** The components that main.ts creates and passes to the controllers, webhooks and servers. */

import type { Express } from 'express';
import type { Logger } from 'pino';
import type { Registry } from 'prom-client';
import type { KubeClient } from '../kube/client.ts';
import type { EventRecorder } from '../kube/events.ts';
import type { LedgerAdmin } from '../ledger/admin/admin.ts';
import type { Scheduler } from './scheduler.ts';
import type { ApprovalService } from './services/approvals/service.ts';
import type { CheckpointStore } from './services/checkpoint-store.ts';
import type { Organizations } from './services/organizations/organizations.ts';
import type { RedisAccounts } from './services/organizations/redis-access.ts';
import type { RedisUserManager } from './services/redis-users/users.ts';
import type { Store } from './services/store.ts';
import type { Certificate } from './services/tls/authority.ts';
import type { Settings } from './settings.ts';

interface Components {
  /** The routes of the TLS port. */
  app: Express;
  approvals: ApprovalService;
  authority: Certificate;
  checkpoints: CheckpointStore;
  events: EventRecorder;
  kube: KubeClient;
  ledger: LedgerAdmin;
  log: Logger;
  metrics: Registry;
  organizations: Organizations;
  redisAccounts: RedisAccounts;
  /** Defined only when `settings.redisUsers` is "managed". */
  redisUserManager: RedisUserManager | undefined;
  scheduler: Scheduler;
  settings: Settings;
  store: Store;
}

/** A module names only the components that it uses, as in `Dependencies<'kube' | 'store'>`. */
export type Dependencies<Name extends keyof Components> = Pick<Components, Name>;
