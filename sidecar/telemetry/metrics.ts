/** The sidecar's counters and histograms. Label values come from the config or a fixed list, never from a client. */

import { Counter, exponentialBuckets, Histogram, Registry } from 'prom-client';
import type { Operation } from '../../config/sidecar-config.ts';
import type { Admitted } from '../../ledger/scripts/outcomes.ts';
import type { Charge } from '../metering/charge.ts';
import type { Endpoint } from '../routing/models.ts';
import type { AccessLogEntry } from './access-log.ts';

// The bucket boundaries that OpenTelemetry's GenAI conventions recommend.
const TOKEN_BUCKETS = exponentialBuckets(1, 4, 14);
const DURATION_BUCKETS = exponentialBuckets(0.01, 2, 14);
const FIRST_TOKEN_BUCKETS = [0.001, 0.005, 0.01, 0.02, 0.04, 0.06, 0.08, 0.1, 0.25, 0.5, 0.75, 1, 2.5, 5, 7.5, 10];
const LEDGER_BUCKETS = [0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1];

const GEN_AI_LABELS = ['gen_ai_operation_name', 'gen_ai_provider_name', 'gen_ai_request_model'];
const ENDPOINT_LABELS = ['provider', 'model'];

/** The metrics of one endpoint, with its label values already bound. */
export interface EndpointMetrics {
  recordRequest(entry: AccessLogEntry, charge: Charge, durationMs: number): void;
  recordFailedAttempt(errorCode: string): void;
  recordCircuitOpened(): void;
}

export class Metrics {
  readonly registry: Registry = new Registry();
  readonly ledgerLosses: Counter = this.#addCounter(
    'bursar_ledger_losses_total',
    'Times that Redis lost confirmed writes.',
  );
  readonly ledgerDuration: Histogram = this.#addHistogram(
    'bursar_ledger_duration_seconds',
    'Round-trip time of the ledger script.',
    [],
    LEDGER_BUCKETS,
  );
  readonly #requests = this.#addCounter('bursar_requests_total', 'Requests, by HTTP status.', ['status']);
  readonly #rejections = this.#addCounter('bursar_refusals_total', 'Requests rejected before dispatch.', ['code']);
  readonly #replays = this.#addCounter('bursar_replays_total', 'Responses served from the idempotency store.');
  readonly #unbilledAttempts = this.#addCounter(
    'bursar_unbilled_attempts_total',
    'Failed attempts that were not charged.',
  );
  readonly #tokens = this.#addHistogram(
    'gen_ai_client_token_usage',
    'Tokens per request.',
    [...GEN_AI_LABELS, 'gen_ai_token_type'],
    TOKEN_BUCKETS,
  );
  readonly #duration = this.#addHistogram(
    'gen_ai_server_request_duration_seconds',
    'Time to the last byte of dispatched requests.',
    [...GEN_AI_LABELS, 'error_type'],
    DURATION_BUCKETS,
  );
  readonly #firstToken = this.#addHistogram(
    'gen_ai_server_time_to_first_token_seconds',
    'Time to the first content of streams.',
    GEN_AI_LABELS,
    FIRST_TOKEN_BUCKETS,
  );
  readonly #spend = this.#addCounter('bursar_spend_usd_total', 'USD charged.', [...ENDPOINT_LABELS, 'estimated']);
  readonly #failedAttempts = this.#addCounter(
    'bursar_failed_attempts_total',
    'Failed attempts, whether or not a fallback succeeded.',
    [...ENDPOINT_LABELS, 'code'],
  );
  readonly #circuitsOpened = this.#addCounter(
    'bursar_circuit_opened_total',
    'Times that a circuit breaker opened.',
    ENDPOINT_LABELS,
  );
  readonly #overruns = this.#addCounter(
    'bursar_overruns_total',
    'Requests that cost more than their hold.',
    ENDPOINT_LABELS,
  );
  readonly #overrunUsd = this.#addCounter('bursar_overrun_usd_total', 'USD charged beyond holds.', ENDPOINT_LABELS);
  readonly #limitWarnings = this.#addCounter(
    'bursar_limit_warnings_total',
    'Requests admitted past a warning threshold.',
    ['kind', 'name'],
  );
  readonly #metricsByEndpoint = new WeakMap<Endpoint, EndpointMetrics>();

  recordRequest(entry: AccessLogEntry, durationMs: number): void {
    const { status, charge, route, errorCode } = entry;
    this.#requests.inc({ status });
    if (entry.replayedRequestId) this.#replays.inc();
    if (charge && route) {
      const unbilledCount = entry.attemptCount - (charge.isBilled || !errorCode ? 1 : 0);
      if (unbilledCount > 0) this.#unbilledAttempts.inc(unbilledCount);
      this.getEndpointMetrics(charge.candidate.endpoint, route.operation).recordRequest(entry, charge, durationMs);
    } else if (errorCode && !entry.isClientDisconnected) {
      this.#rejections.inc({ code: errorCode });
    }
  }

  recordLimitWarnings({ warnings, exceeded }: Admitted): void {
    if (warnings)
      for (const { budget } of warnings) this.#limitWarnings.inc({ kind: 'Budget', name: budget?.name ?? '' });
    if (exceeded) this.#limitWarnings.inc({ kind: 'RateLimit', name: exceeded.rateLimit.name });
  }

  getEndpointMetrics(endpoint: Endpoint, operation: Operation): EndpointMetrics {
    return this.#metricsByEndpoint.getOrInsertComputed(endpoint, () => this.#bindLabels(endpoint, operation));
  }

  #bindLabels({ provider, metricLabel }: Endpoint, operation: Operation): EndpointMetrics {
    const endpointLabels = { provider: provider.name, model: metricLabel };
    const genAiLabels = {
      gen_ai_operation_name: operation === 'embedding' ? 'embeddings' : operation,
      gen_ai_provider_name: provider.name,
      gen_ai_request_model: metricLabel,
    };
    const inputLabels = { ...genAiLabels, gen_ai_token_type: 'input' };
    const outputLabels = { ...genAiLabels, gen_ai_token_type: 'output' };
    const exactLabels = { ...endpointLabels, estimated: 'false' };
    const estimatedLabels = { ...endpointLabels, estimated: 'true' };
    // Prometheus' increase() misses the first increment of a series that did not start at 0.
    for (const labels of [exactLabels, estimatedLabels]) this.#spend.inc(labels, 0);
    for (const counter of [this.#circuitsOpened, this.#overruns, this.#overrunUsd]) counter.inc(endpointLabels, 0);
    return {
      recordRequest: ({ errorCode, startedAtMs, firstContentAtMs, holdNanoUsd }, charge, durationMs) => {
        const { usage, costNanoUsd } = charge;
        this.#duration.observe(errorCode ? { ...genAiLabels, error_type: errorCode } : genAiLabels, durationMs / 1000);
        if (firstContentAtMs !== undefined)
          this.#firstToken.observe(genAiLabels, (firstContentAtMs - startedAtMs) / 1000);
        if (!charge.isBilled) return;
        this.#tokens.observe(inputLabels, usage.input + usage.cacheRead + usage.cacheWrite);
        this.#tokens.observe(outputLabels, usage.output);
        this.#spend.inc(charge.isEstimated ? estimatedLabels : exactLabels, Number(costNanoUsd) / 1e9);
        if (costNanoUsd <= holdNanoUsd) return;
        this.#overruns.inc(endpointLabels);
        this.#overrunUsd.inc(endpointLabels, Number(costNanoUsd - holdNanoUsd) / 1e9);
      },
      recordFailedAttempt: (code) => this.#failedAttempts.inc({ ...endpointLabels, code }),
      recordCircuitOpened: () => this.#circuitsOpened.inc(endpointLabels),
    };
  }

  #addCounter(name: string, help: string, labelNames: string[] = []): Counter {
    return new Counter({ name, help, labelNames, registers: [this.registry] });
  }

  #addHistogram(name: string, help: string, labelNames: string[], buckets: number[]): Histogram {
    return new Histogram({ name, help, labelNames, buckets, registers: [this.registry] });
  }
}
