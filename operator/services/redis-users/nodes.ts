/** Discovers and connects to every node of a Redis deployment, since Redis does not replicate ACL users. */

import { Redis } from 'ioredis';
import { buildNodeOptions, type NodeOptions, type RedisSettings } from '../../../ledger/redis/connection.ts';
import { type Address, parseRedisUrl, type RedisTarget } from '../../../ledger/redis/url.ts';

export interface RedisNode {
  name: string;
  isSentinel: boolean;
  redis: Redis;
}

export class RedisNodePool {
  readonly #target: RedisTarget;
  readonly #options: NodeOptions;
  readonly #nodesByName = new Map<string, RedisNode>();

  constructor(settings: RedisSettings) {
    this.#target = parseRedisUrl(settings.url);
    this.#options = buildNodeOptions(this.#target, settings);
  }

  /** Returns the nodes known to the first seed address that replies, except those that it reports as down. */
  async list(): Promise<RedisNode[]> {
    const { topology, addresses } = this.#target;
    if (topology === 'single') return [await this.#getPrimary(addresses[0])];
    const nodeLists = addresses.map((address) =>
      topology === 'cluster' ? this.#listClusterNodes(address) : this.#listSentinelNodes(address),
    );
    return Promise.any(nodeLists).catch(({ errors }: AggregateError) => Promise.reject(errors[0]));
  }

  close(): void {
    for (const { redis } of this.#nodesByName.values()) redis.disconnect();
  }

  /** Disconnects from a replica: after a failover behind one address, the cached connection is to the old primary. */
  async #getPrimary(address: Address): Promise<RedisNode> {
    const node = this.#getOrConnect(address);
    if (!(await node.redis.info('replication')).includes('role:slave')) return node;
    node.redis.disconnect();
    throw new Error(`${node.name} is a replica`);
  }

  async #listClusterNodes(seed: Address): Promise<RedisNode[]> {
    const reply = String(await this.#getOrConnect(seed).redis.cluster('NODES'));
    const lines = reply.matchAll(/^\S+ (\S*):(\d+)@\d+,?([^,\s]*)\S* (\S+)/gm);
    return [...lines].flatMap(([, ip, port, hostname, flags = '']) =>
      /fail(?!\?)|noaddr|handshake/.test(flags)
        ? []
        : this.#getOrConnect({ host: hostname || ip || seed.host, port: Number(port) }),
    );
  }

  async #listSentinelNodes(seed: Address): Promise<RedisNode[]> {
    const sentinel = this.#getOrConnect(seed, true);
    const querySentinel = async (subcommand: string, isSentinel: boolean): Promise<RedisNode[]> => {
      const reply = (await sentinel.redis.call('SENTINEL', subcommand, this.#target.masterName as string)) as never[];
      return ((subcommand === 'MASTER' ? [reply] : reply) as string[][]).flatMap((fields) => {
        const getField = (name: string): string => fields[fields.indexOf(name) + 1] as string;
        return getField('flags').includes('s_down')
          ? []
          : this.#getOrConnect({ host: getField('ip'), port: Number(getField('port')) }, isSentinel);
      });
    };
    const servers = [...(await querySentinel('MASTER', false)), ...(await querySentinel('REPLICAS', false))];
    // Sentinels without a password need no ACL users.
    return this.#target.parameters.sentinelPassword
      ? [...servers, sentinel, ...(await querySentinel('SENTINELS', true))]
      : servers;
  }

  /** A closed connection is evicted from the cache, and the next call reconnects. */
  #getOrConnect(address: Address, isSentinel = false): RedisNode {
    const name = `${address.host}:${address.port}`;
    const cached = this.#nodesByName.get(name);
    if (cached) return cached;
    const { sentinelUsername: username, sentinelPassword: password } = this.#target.parameters;
    const credentials = isSentinel ? { username, password } : {};
    const options = { ...this.#options, ...address, ...credentials };
    const redis = new Redis({ ...options, enableReadyCheck: false, retryStrategy: null });
    redis.on('error', () => {}).once('end', () => this.#nodesByName.delete(name));
    const node = { name, isSentinel, redis };
    this.#nodesByName.set(name, node);
    return node;
  }
}
