/** The response headers that report rate-limit capacity and budget warnings. */

import type { Admitted, BucketLevel, BucketLevels } from '../../ledger/scripts/outcomes.ts';

const HEADER_NAMES = {
  requests: {
    limit: 'X-RateLimit-Limit-Requests',
    remaining: 'X-RateLimit-Remaining-Requests',
    reset: 'X-RateLimit-Reset-Requests',
  },
  tokens: {
    limit: 'X-RateLimit-Limit-Tokens',
    remaining: 'X-RateLimit-Remaining-Tokens',
    reset: 'X-RateLimit-Reset-Tokens',
  },
} as const;

export function buildRateLimitHeaders({ requests, tokens }: BucketLevels): string[] {
  const headers: string[] = [];
  if (requests) addBucketHeaders(headers, requests);
  if (tokens) addBucketHeaders(headers, tokens);
  return headers;
}

export function buildAdmissionHeaders(admitted: Admitted): string[] {
  const headers = buildRateLimitHeaders(admitted);
  if (admitted.warnings)
    headers.push('X-Bursar-Budget-Warning', admitted.warnings.map(({ budget }) => budget?.name).join(', '));
  return headers;
}

function addBucketHeaders(headers: string[], level: BucketLevel): void {
  const { limit, remaining, reset } = HEADER_NAMES[level.bucket.kind];
  headers.push(
    limit,
    level.bucket.limitText,
    remaining,
    String(getRemainingCapacity(level)),
    reset,
    formatResetTime(level),
  );
}

export function getRemainingCapacity({ bucket, used }: BucketLevel): number {
  return Math.max(0, Math.floor(bucket.limit - used));
}

/** Formats the time until the bucket is full again. */
export function formatResetTime({ bucket, used }: BucketLevel): string {
  return formatDuration((used * bucket.windowMs) / bucket.limit);
}

/** Uses OpenAI's format: `120ms`, `2s`, `1.5s`, `6m0s`. */
function formatDuration(durationMs: number): string {
  const ms = Math.ceil(durationMs);
  if (ms < 1000) return ms === 0 ? '0s' : `${ms}ms`;
  const seconds = `${(ms % 60_000) / 1000}s`;
  if (ms < 60_000) return seconds;
  const minutes = `${Math.floor(ms / 60_000) % 60}m${seconds}`;
  return ms < 3_600_000 ? minutes : `${Math.floor(ms / 3_600_000)}h${minutes}`;
}
