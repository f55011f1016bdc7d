/** Prepares Redis for an organization before its first sidecar gets config. Controllers maintain it afterwards. */

import { setTimeout as sleep } from 'node:timers/promises';
import { INITIAL_CHECKPOINT_NUMBER, isBehindCheckpoint } from '../../ledger/admin/checkpoint.ts';
import type { Dependencies } from '../dependencies.ts';
import type { Organization } from '../services/organizations/organizations.ts';

export type InitializerDependencies = Dependencies<'checkpoints' | 'ledger' | 'redisAccounts' | 'redisUserManager'>;

/** Limits the wait, since config must be served while Redis is unavailable. */
const INITIALIZATION_TIMEOUT_MS = 1500;

/** Resolves with the minimum checkpoint number that a new sidecar must find in Redis. An empty Redis has none. */
type LedgerInitializer = (organization: Organization) => Promise<number>;

export function createLedgerInitializer(dependencies: InitializerDependencies): LedgerInitializer {
  const { checkpoints, ledger, redisAccounts, redisUserManager } = dependencies;
  const attemptsByUid = new Map<string, Promise<unknown>>();

  return async (organization) => {
    const { name, uid } = organization;
    if (!attemptsByUid.has(uid)) {
      const attempt = Promise.all([
        redisUserManager?.sync([redisAccounts.getManagedUser(organization)]),
        // Called for its side effect: unless Redis is behind the checkpoint, this marks it as usable by sidecars.
        isBehindCheckpoint(ledger.redis, name, checkpoints.getLatestRevision(name).number),
      ]).catch(() => attemptsByUid.delete(uid));
      attemptsByUid.set(uid, Promise.race([attempt, sleep(INITIALIZATION_TIMEOUT_MS)]));
    }
    await attemptsByUid.get(uid);
    return Math.max(INITIAL_CHECKPOINT_NUMBER, checkpoints.getLatestRevision(name).number);
  };
}
