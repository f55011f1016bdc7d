/** Authenticates API keys, and maps each to its caller identity and limits. */

import { hash } from 'node:crypto';
import type { IncomingHttpHeaders } from 'node:http';
import { hostname } from 'node:os';
import type { Constraints, KeyConfig, PodIdentity, SidecarConfig } from '../../config/sidecar-config.ts';
import { ApiError } from '../../core/errors.ts';
import type { Limits } from '../../ledger/resolved-limits.ts';
import { type LimitSet, LimitSetCache } from './limit-sets.ts';
import type { Endpoint } from './models.ts';

type KeySettings = Pick<KeyConfig, 'labels' | 'models' | 'strict' | 'constraints' | 'expiresAtMs'>;

export class Caller {
  /** `key/NAME` or `serviceaccount/NAME`. */
  readonly name: string;
  readonly workload: string;
  readonly models: string[] | undefined;
  readonly isStrict: boolean;
  readonly constraints: Constraints | undefined;
  readonly expiresAtMs: number;
  readonly limitSet: LimitSet;
  #cachedRowEndpoint: Endpoint | undefined;
  #cachedRowJson = '';

  constructor(name: string, keySettings: KeySettings, limitSets: LimitSetCache, pod: PodIdentity | undefined) {
    this.name = name;
    this.workload = pod?.workload ?? name;
    this.models = keySettings.models;
    this.isStrict = keySettings.strict ?? false;
    this.constraints = keySettings.constraints;
    this.expiresAtMs = keySettings.expiresAtMs ?? Number.POSITIVE_INFINITY;
    this.limitSet = limitSets.getLimitSet(name, keySettings.labels);
  }

  /** Every limit that selects this caller, for any model. */
  get limits(): Limits {
    return this.limitSet.limits;
  }

  /** Returns the JSON of this caller's `UsageRowKey` for `endpoint`. The last result is cached. */
  serializeUsageRow(endpoint: Endpoint): string {
    if (this.#cachedRowEndpoint !== endpoint) {
      this.#cachedRowEndpoint = endpoint;
      this.#cachedRowJson = JSON.stringify([this.name, this.workload, endpoint.provider.name, endpoint.model]);
    }
    return this.#cachedRowJson;
  }
}

export class CallerRegistry {
  /** A key's `Caller` is created on its first request, since most keys never reach this sidecar. */
  readonly #callersByKeyHash = new Map<string, Caller | KeyConfig>();
  /** Avoids hashing a key again. The cache is per connection, so timing reveals nothing about other clients' keys. */
  readonly #cacheByConnection = new WeakMap<
    object,
    { authorization: string; apiKey: unknown; caller: Caller | undefined }
  >();
  readonly #limitSets: LimitSetCache;
  readonly #pod: PodIdentity | undefined;

  constructor(config: SidecarConfig, pod: PodIdentity | undefined) {
    this.#limitSets = new LimitSetCache(config, pod?.name ?? hostname());
    this.#pod = pod;
    for (const key of config.keys) this.#callersByKeyHash.set(key.sha256, key);
    if (pod)
      this.#callersByKeyHash.set(
        pod.keySha256,
        new Caller(`serviceaccount/${pod.serviceAccount}`, pod, this.#limitSets, pod),
      );
  }

  authenticate(headers: IncomingHttpHeaders, connection: object): Caller {
    const { authorization = '', 'x-api-key': apiKey } = headers;
    let cached = this.#cacheByConnection.get(connection);
    if (cached?.authorization !== authorization || cached.apiKey !== apiKey) {
      const bearerToken = /^bearer /i.test(authorization) ? authorization.slice(7).trim() : '';
      cached = { authorization, apiKey, caller: this.#findCaller(bearerToken) ?? this.#findCaller(apiKey) };
      this.#cacheByConnection.set(connection, cached);
    }
    const { caller } = cached;
    if (caller && Date.now() < caller.expiresAtMs) return caller;
    throw new ApiError('invalid_api_key', 'the API key is missing or not valid');
  }

  #findCaller(key: string | string[] | undefined): Caller | undefined {
    if (!key || typeof key !== 'string') return undefined;
    const entry = this.#callersByKeyHash.get(hash('sha256', key));
    if (entry === undefined || entry instanceof Caller) return entry;
    const caller = new Caller(`key/${entry.name}`, entry, this.#limitSets, this.#pod);
    this.#callersByKeyHash.set(entry.sha256, caller);
    return caller;
  }
}
