/** The Redis credentials of the operator and of each organization's sidecars. */

import { createHmac, randomBytes } from 'node:crypto';
import type { RedisAccess } from '../../../config/feed-protocol.ts';
import type { KubeClient } from '../../../kube/client.ts';
import type { ObjectMeta } from '../../../kube/objects.ts';
import { getOrCreateSecret, getSecretValue } from '../../../kube/secrets.ts';
import { loadCaBundle } from '../../../ledger/redis/connection.ts';
import { formatRedisUrl, parseRedisUrl, replaceCredentials } from '../../../ledger/redis/url.ts';
import type { Settings } from '../../settings.ts';
import { type RedisUser, USER_PREFIX } from '../redis-users/rules.ts';
import type { Store } from '../store.ts';

type NamespaceRef = Pick<ObjectMeta, 'name' | 'uid'>;

export interface RedisAccounts {
  operator: RedisAccess;
  /** Returns the URL and CA that are sent to the organization's sidecars. Every replica must return the same values. */
  getOrganizationAccess(namespace: NamespaceRef): RedisAccess;
  getManagedUser(namespace: NamespaceRef): RedisUser;
  /** The Secret that holds the credentials when `redisUsers` is "supplied". */
  loginsSecretName: string;
  getSuppliedLogin(namespace: string): [username: string, password: string] | undefined;
}

export async function loadRedisAccounts(kube: KubeClient, store: Store, settings: Settings): Promise<RedisAccounts> {
  const target = parseRedisUrl(settings.redisUrl);
  if (settings.redisPasswordSecret)
    target.password = await getOrCreatePassword(kube, settings, settings.redisPasswordSecret);
  // Sidecars cannot read the operator's files, so they are sent the CA's content.
  const ca = loadCaBundle(target, { url: settings.redisUrl, ca: settings.redisCa });
  const operator = { url: formatRedisUrl({ ...target, parameters: { ...target.parameters, ca: '' } }), ca };
  const seed = await getOrCreatePassword(kube, settings, `${settings.name}-redis-users`);
  const loginsSecretName = `${settings.name}-redis-logins`;

  // The password depends on the UID, so that it is not valid for a recreated namespace with the same name.
  const getManagedUser = ({ name, uid }: NamespaceRef): RedisUser => ({
    organization: name,
    password: createHmac('sha256', seed).update(`${name} ${uid}`).digest('hex'),
  });
  const getSuppliedLogin: RedisAccounts['getSuppliedLogin'] = (namespace) => {
    const entry = getSecretValue(store.secrets.get(loginsSecretName, settings.namespace), namespace);
    const [, username, password] = /^([^:]+):(.+)$/.exec(entry?.trim() ?? '') ?? [];
    return username && password ? [username, password] : undefined;
  };
  const getOrganizationAccess = (namespace: NamespaceRef): RedisAccess => {
    if (settings.redisUsers === 'shared') return operator;
    // A namespace without supplied credentials gets credentials that Redis rejects, never the operator's.
    const supplied = settings.redisUsers === 'supplied' ? getSuppliedLogin(namespace.name) : undefined;
    const [username, password] = supplied ?? [USER_PREFIX + namespace.name, getManagedUser(namespace).password];
    return { url: replaceCredentials(operator.url, username, password), ca };
  };
  return { operator, getOrganizationAccess, getManagedUser, loginsSecretName, getSuppliedLogin };
}

async function getOrCreatePassword(kube: KubeClient, { namespace }: Settings, name: string): Promise<string> {
  const generateData = async () => ({ password: randomBytes(32).toString('hex') });
  const password = getSecretValue(await getOrCreateSecret(kube, { namespace, name }, generateData), 'password');
  if (!password) throw new Error(`Secret ${name} has no entry "password"; add one, or delete the Secret`);
  return password;
}
