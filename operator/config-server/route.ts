import { Counter } from 'prom-client';
import { FEED_AUDIENCE, FEED_PATH } from '../../config/feed-protocol.ts';
import { ApiError } from '../../core/errors.ts';
import { TokenReviewer } from '../../kube/token-reviewer.ts';
import type { Dependencies } from '../dependencies.ts';
import { type AuthenticatedPod, authenticatePod } from './authenticate.ts';
import { createLedgerInitializer, type InitializerDependencies } from './ledger-initializer.ts';
import { MAX_STALE_MS, SubscriberRegistry } from './subscribers.ts';

type FeedDependencies = InitializerDependencies &
  Dependencies<'app' | 'kube' | 'log' | 'metrics' | 'organizations' | 'store'>;

/** Streams each sidecar its organization's config, on connection and after every change. */
export function serveConfigFeed(dependencies: FeedDependencies): void {
  const { app, kube, log, metrics, organizations, store } = dependencies;
  const initializeLedger = createLedgerInitializer(dependencies);
  const subscribers = new SubscriberRegistry(dependencies);
  const rejectionCounter = new Counter({
    name: 'bursar_operator_config_refusals_total',
    help: 'Rejected config feed requests, by HTTP status.',
    labelNames: ['status'],
    registers: [metrics],
  });
  const reviewer = new TokenReviewer(kube);

  app.get(FEED_PATH, async (request, response) => {
    const rejectRequest = (status: number, message: string): void => {
      rejectionCounter.inc({ status });
      response.status(status).type('text').send(`${message}\n`);
    };
    if (store.staleMs > MAX_STALE_MS) return rejectRequest(503, 'this replica cannot reach the API server');

    let identity: AuthenticatedPod | undefined;
    try {
      const token = request.headers.authorization?.replace(/^Bearer /i, '') ?? '';
      identity = await authenticatePod(dependencies, reviewer, token);
    } catch (error) {
      log.debug({ error: String(error) }, 'cannot review a token');
      return rejectRequest(503, error instanceof ApiError ? error.message : 'the API server did not review the token');
    }
    if (!identity)
      return rejectRequest(
        401,
        `the request needs an unexpired token, bound to a pod, with the audience ${FEED_AUDIENCE}`,
      );

    const organization = organizations.get(identity.namespace);
    if (!organization)
      return rejectRequest(503, `namespace ${identity.namespace} is not in the cache of this replica yet`);
    const checkpoint = await initializeLedger(organization);
    if (request.socket.destroyed) return;
    response.writeHead(200, { 'Content-Type': 'application/x-ndjson', 'Cache-Control': 'no-store' });
    subscribers.add(identity, organization.uid, checkpoint, response);
  });
}
