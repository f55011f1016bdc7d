/** Reconciles each organization's Redis user in "managed" mode, and reports missing credentials in "supplied" mode. */

import type { Dependencies } from '../dependencies.ts';

/** If Redis restarts without its users, sidecars reject requests until the next sync. */
const INTERVAL_MS = 1000;
const ACL_HINT = 'Where Redis forbids this, set the chart\'s redis.users to "supplied" or "shared"; see docs/redis.md';

export function reconcileRedisUsers(
  dependencies: Dependencies<
    'events' | 'organizations' | 'redisAccounts' | 'redisUserManager' | 'scheduler' | 'settings' | 'store'
  >,
): void {
  const { events, organizations, redisAccounts, redisUserManager, scheduler, settings, store } = dependencies;
  const metadata = { name: settings.name, namespace: settings.namespace };
  const recordedMessages = new Set<string>();
  const recordWarningOnce = async (reason: string, message: string): Promise<void> => {
    if (recordedMessages.has(message)) return;
    recordedMessages.add(message);
    await events.record({ apiVersion: 'apps/v1', kind: 'Deployment', metadata }, 'Warning', reason, message);
  };

  if (settings.redisUsers === 'supplied') {
    organizations.runForEachOnLeader('redis users', INTERVAL_MS, async ({ name }) => {
      if (redisAccounts.getSuppliedLogin(name)) return;
      const message = `Secret ${redisAccounts.loginsSecretName} needs an entry "${name}" with the value USER:PASSWORD`;
      await recordWarningOnce('RedisLoginMissing', message);
    });
  }
  if (!redisUserManager) return;

  scheduler.runOnLeader('redis users', INTERVAL_MS, async () => {
    try {
      const users = organizations.list().map(redisAccounts.getManagedUser);
      await redisUserManager.sync(users, (name) => !store.namespaces.get(name));
    } catch (error) {
      const { message } = error as Error;
      if (/NOPERM|ERR /.test(message))
        await recordWarningOnce('RedisUsersRefused', `Cannot manage users on ${message}. ${ACL_HINT}`);
      throw error;
    }
  });
}
