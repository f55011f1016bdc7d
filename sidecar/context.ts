import type { IndexedSet } from '../core/indexed-set.ts';
import type { Ledger } from '../ledger/client/ledger.ts';
import type { MemoryAccount, MemoryLimiter } from './http/memory-limiter.ts';
import type { RequestReader } from './http/request-reader.ts';
import type { ResponseWriter } from './http/response-writer.ts';
import type { ResourceLimits } from './resource-limits.ts';
import type { RuntimeConfig } from './routing/runtime-config.ts';
import type { AccessLogEntry } from './telemetry/access-log.ts';
import type { Logger } from './telemetry/log.ts';
import type { Metrics } from './telemetry/metrics.ts';

/** The state that all requests of a sidecar share. */
export interface Services {
  runtimeConfig: RuntimeConfig;
  /** Requests can still arrive on open connections during shutdown, and are rejected. */
  isStopping: boolean;
  readonly ledger: Ledger;
  readonly resourceLimits: ResourceLimits;
  readonly memoryLimiter: MemoryLimiter;
  /** Requests that have not been responded to and settled yet. */
  readonly openRequests: IndexedSet<RequestContext>;
  /** One `drainTimeout` timer for each provider response that is still read after its client disconnected. */
  readonly drainTimers: Set<NodeJS.Timeout>;
  readonly metrics: Metrics;
  readonly log: Logger;
}

/** The state of one client request. */
export interface RequestContext {
  readonly request: RequestReader;
  readonly response: ResponseWriter;
  readonly accessLog: AccessLogEntry;
  readonly memory: MemoryAccount;
  /** Cancels the attempt in flight when the shutdown grace period ends. */
  cancelForShutdown: (() => void) | undefined;
  /** The index of this request in `Services.openRequests`. */
  indexInSet: number | undefined;
}
