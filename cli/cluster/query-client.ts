import { REINSTALL_FIX } from '../../core/api/diagnosis.ts';
import { decodeQueryResult, QUERY_PATH, QUERY_TYPE, type Query, type QuerySpec } from '../../core/api/query.ts';
import { hasStatus } from '../../kube/client.ts';
import { ClusterClient, type ClusterOptions } from './client.ts';

/** Slightly above the webhook's 30 s timeout, so that the API server's more specific error arrives first. */
const TIMEOUT_MS = 35_000;

/** The API server is reachable, but the operator did not respond. */
export class OperatorUnavailableError extends Error {
  readonly reason: string;
  readonly fix: string;

  constructor(reason: string, fix: string) {
    super(`${reason}; ${fix}`);
    this.reason = reason;
    this.fix = fix;
  }
}

/** Queries the operator's management API through the API server; see core/api/query.ts. */
export class QueryClient {
  readonly cluster: ClusterClient;

  constructor(options: ClusterOptions) {
    const allNamespaces = options.allNamespaces || !options.namespace;
    this.cluster = new ClusterClient({ ...options, allNamespaces }, TIMEOUT_MS);
  }

  async query<Body>({ parameters, ...querySpec }: QuerySpec): Promise<Body> {
    const { kube, namespace } = this.cluster;
    const spec = { ...querySpec, parameters: { ...parameters, organization: namespace } };
    const manifest = { ...QUERY_TYPE, metadata: { name: 'query' }, spec };
    const request = kube.create<Query>(`${QUERY_PATH}?dryRun=All`, manifest);
    const { answer: encodedResult } = await request.catch((error) => Promise.reject(this.#mapError(error)));
    if (!encodedResult) {
      const reason = 'the operator took over 30 s, or its webhooks are missing';
      throw new OperatorUnavailableError(reason, `try again, or ${REINSTALL_FIX}`);
    }
    const result = await decodeQueryResult<Body>(encodedResult);
    if ('error' in result) throw new Error(result.error.message);
    return result.body;
  }

  /** Writes to standard error, so that redirected output contains only data. */
  warnIfPartial({ all_organizations }: { all_organizations: boolean }): void {
    if (!all_organizations && !this.cluster.namespace)
      console.error('This covers only the organizations that you may read.');
  }

  #mapError(error: Error): Error {
    if (hasStatus(error, 404))
      return new OperatorUnavailableError('Bursar is not installed in this cluster', 'install its chart');
    if (hasStatus(error, 403)) return new Error(`${error.message}; ask to be bound to the ClusterRole bursar-query`);
    const [, cause] =
      /failed calling webhook "[-\w.]*bursar\.dev": (?:.*?"https:.*?": )?(.*)/.exec(error.message) ?? [];
    if (cause === undefined) return this.cluster.mapError(error);
    const fix = 'check that it is running, with kubectl get pods -A -l app.kubernetes.io/name=bursar';
    return new OperatorUnavailableError(`the API server gets no response from the operator (${cause})`, fix);
  }
}
