/** Reads and patches Bursar resources with the user's kubeconfig, and maps API errors to CLI messages. */

import { existsSync } from 'node:fs';
import { homedir } from 'node:os';
import { join } from 'node:path';
import { KubeConfig } from '@kubernetes/client-node';
import type * as z from 'zod';
import { KINDS, type Kind } from '../../crds/kinds.ts';
import { hasStatus, KubeClient, KubeError } from '../../kube/client.ts';
import { buildResourcePath, type StoredResource } from '../../kube/objects.ts';
import { stripControlCharacters } from '../output.ts';

export interface ClusterOptions {
  kubeconfig?: string;
  context?: string;
  namespace?: string;
  allNamespaces?: boolean;
  output?: string;
}

/** The API server has validated `spec` against the CRD and applied its defaults. */
export type Resource<K extends Kind> = StoredResource<K> & { spec: z.output<(typeof KINDS)[K]['schema']>['spec'] };

export class ClusterClient {
  readonly kube: KubeClient;
  /** From `-n`, or else the kubeconfig context. Undefined with `-A`. */
  readonly namespace: string | undefined;

  constructor({ kubeconfig, context, namespace, allNamespaces }: ClusterOptions, timeoutMs?: number) {
    const config = loadKubeconfig(kubeconfig);
    if (context) config.setCurrentContext(context);
    const currentContext = config.getContextObject(config.getCurrentContext());
    if (!currentContext) {
      const contextNames = config.getContexts().map(({ name }) => name);
      const reason = context ? `no context "${context}"` : 'no current context';
      throw new Error(`the kubeconfig has ${reason}; give --context one of: ${contextNames.join(', ')}`);
    }
    this.kube = new KubeClient(config, timeoutMs);
    this.namespace = allNamespaces ? undefined : (namespace ?? currentContext.namespace ?? 'default');
  }

  async list<K extends Kind>(kind: K): Promise<Resource<K>[]> {
    const { items } = await this.#withMappedError<{ items: Resource<K>[] }>(this.kube.get(this.#buildPath(kind)), kind);
    for (const { metadata } of items) delete metadata.managedFields;
    return items;
  }

  get<K extends Kind>(kind: K, name: string): Promise<Resource<K>> {
    return this.#withMappedError(this.kube.get(this.#buildPath(kind, name)), kind, name);
  }

  /** Applies `patch` as a JSON merge patch. */
  patch<K extends Kind>(kind: K, name: string, patch: object): Promise<Resource<K>> {
    const path = `${this.#buildPath(kind, name)}?fieldManager=bursar-cli`;
    return this.#withMappedError(this.kube.request('PATCH', path, patch, 'application/merge-patch+json'), kind, name);
  }

  /** The namespace as a phrase for messages, such as `in shop`. */
  get namespacePhrase(): string {
    return this.namespace ? `in ${this.namespace}` : 'in any namespace';
  }

  /** Converts the error of a failed API server request to a user-facing error. */
  mapError(error: unknown): Error {
    const server = this.kube.config.getCurrentCluster()?.server;
    const { message, code } = error as NodeJS.ErrnoException;
    if (!(error instanceof KubeError)) return new Error(`cannot reach the cluster at ${server}: ${message || code}`);
    if (hasStatus(error, 401)) return new Error(`the cluster at ${server} rejected your credentials; sign in again`);
    if (hasStatus(error, 404)) return new Error(`Bursar is not installed at ${server}`);
    const reason = message.replace(/^admission webhook ".*?" denied the request: /, '');
    return new KubeError(error.status, stripControlCharacters(reason));
  }

  #buildPath(kind: Kind, name?: string): string {
    return buildResourcePath(kind, { namespace: KINDS[kind].scope === 'Cluster' ? undefined : this.namespace, name });
  }

  #withMappedError<T>(request: Promise<T>, kind: Kind, name?: string): Promise<T> {
    return request.catch((error) => {
      if (name && hasStatus(error, 404)) throw new Error(`no ${kind} "${name}" ${this.namespacePhrase}`);
      throw this.mapError(error);
    });
  }
}

function loadKubeconfig(file: string | undefined): KubeConfig {
  const config = new KubeConfig();
  // Without any of these, loadFromDefault() would fall back to localhost:8080.
  const hasDefaultConfig =
    process.env.KUBECONFIG || process.env.KUBERNETES_SERVICE_HOST || existsSync(join(homedir(), '.kube', 'config'));
  if (!file && !hasDefaultConfig) throw new Error('there is no kubeconfig; give --kubeconfig, or set KUBECONFIG');
  try {
    if (file) config.loadFromFile(file);
    else config.loadFromDefault();
  } catch (error) {
    // Keep only the first line: the rest of a YAML error quotes the file, which contains credentials.
    throw new Error(`cannot read the kubeconfig: ${(error as Error).message.split('\n')[0]}`);
  }
  return config;
}
