/** Generates the tables of docs/errors.md from the code. `vitest run test/docs --update` rewrites them. */

import { execFileSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { ApiError, ERROR_CODES } from '../../core/errors.ts';
import { RESOURCE_LIMITS } from '../../sidecar/resource-limits.ts';

const BIOME_PATH = join(import.meta.dirname, '../../node_modules/.bin/biome');
const PAGE_PATH = join(import.meta.dirname, '../../docs/errors.md');

const ERROR_DESCRIPTIONS = {
  invalid_request:
    'The body, a header or the HTTP framing is malformed. A WebSocket upgrade gets this code with status 426',
  unsupported_parameter:
    "A body field is not in the route's allowlist, or refers to another organization's stored state. Nothing is forwarded",
  provider_http_4xx: 'The provider rejected the request or the account. Its status is in `X-Bursar-Provider-Status`',
  approval_required:
    'Management API: the change is pending approval, and `error.approval_request_id` identifies the request',
  invalid_api_key: 'The key is missing, malformed, unknown, expired or revoked; the response does not say which',
  insufficient_funds: 'There is no Wallet, or its balance is less than the maximum cost of the request',
  budget_exceeded: 'The request could exceed a blocking Budget, or a ClusterBudget is exhausted',
  permission: 'Management API: RBAC denies the request',
  insufficient_scope: 'Management API: the OAuth token lacks the scope',
  not_found: 'The route, resource or model does not exist, or the client may not use it',
  idempotency_key_reused: 'The key was used for a different request',
  idempotency_in_progress: 'The first request with this key is still in progress',
  request_too_large: 'A size limit was exceeded; the message states the limit',
  capability_unsupported: 'No endpoint supports the content, or in strict mode the parameter, that `param` names',
  no_eligible_route: 'Constraints or missing prices excluded every endpoint',
  operation_unsupported: 'The model is served on another route, which the message names',
  rate_limit: 'A RateLimit bucket is empty; `param` is `requests` or `tokens`',
  provider_rate_limit: 'The last attempt was rate-limited by its provider',
  internal: 'An internal error in Bursar. An unhandled exception is marked retriable',
  provider_error: 'The last attempt got a 500 or 424, lost its connection, or got an unparsable response',
  overloaded:
    'The last attempt got a 408, 502, 503, 504 or 529 or timed out, every circuit breaker is open, or the sidecar is at capacity',
  funds_contended: 'Funds are sufficient, but other requests held them for 5 s',
  ledger_unavailable: 'Redis is unavailable, so limits cannot be enforced',
};

const formatMiB = (bytes) => `${bytes / 2 ** 20} MiB`;
const formatSeconds = (ms) => `${ms / 1000} s`;
const formatCount = (number) => number.toLocaleString('en');

const LIMIT_ROWS = [
  ['Headers', `${RESOURCE_LIMITS.maxHeaderBytes / 1024} KiB`, '413'],
  ['JSON nesting', `${RESOURCE_LIMITS.maxJsonDepth} levels`, '413'],
  [
    'JSON values; top-level fields',
    `${formatCount(RESOURCE_LIMITS.maxJsonValues)}; ${RESOURCE_LIMITS.maxTopLevelFields}`,
    '413',
  ],
  [
    'Time to send the headers; the whole request',
    `${formatSeconds(RESOURCE_LIMITS.headersTimeoutMs)}; ${formatSeconds(RESOURCE_LIMITS.requestTimeoutMs)}`,
    '413',
  ],
  [
    'Response body; one stream frame',
    `${formatMiB(RESOURCE_LIMITS.maxResponseBytes)}; ${formatMiB(RESOURCE_LIMITS.maxFrameBytes)}`,
    '502 `provider_error`',
  ],
  [
    'Write timeout, for a client that stops reading',
    formatSeconds(RESOURCE_LIMITS.writeTimeoutMs),
    'The connection is closed, and treated as a client disconnect',
  ],
  [
    'Pipelined requests waiting on one connection',
    formatCount(RESOURCE_LIMITS.maxPipelinedRequests),
    'The connection is closed',
  ],
  [
    'Responses being drained after a client disconnect',
    formatCount(RESOURCE_LIMITS.maxDrainingRequests),
    'Further requests are cancelled, and charged their estimated cost',
  ],
];

const formatTable = (...rows) =>
  [rows[0], rows[0].map(() => '---'), ...rows.slice(1)].map((row) => `| ${row.join(' | ')} |\n`).join('');

test('the error reference matches the code', async () => {
  expect(Object.keys(ERROR_DESCRIPTIONS)).toEqual(ERROR_CODES);
  const errorRows = ERROR_CODES.map((code) => {
    const error = new ApiError(code, '');
    return [
      error.status,
      `\`${error.toFields('').type}\``,
      `\`${code}\``,
      error.retriable ? 'Yes' : 'No',
      ERROR_DESCRIPTIONS[code],
    ];
  });
  const tables = {
    codes: formatTable(['Status', 'Type', 'Code', 'Retry', 'When'], ...errorRows),
    limits: formatTable(['Limit', 'Size', 'When exceeded'], ...LIMIT_ROWS),
  };
  const page = readFileSync(PAGE_PATH, 'utf8').replace(
    /(<!-- generated: (\w+) -->\n\n)(?:\|.*\n)*/g,
    (_, marker, name) => marker + tables[name],
  );
  const formattedPage = execFileSync(BIOME_PATH, ['format', `--stdin-file-path=${PAGE_PATH}`], {
    input: page,
    encoding: 'utf8',
  });
  await expect(formattedPage).toMatchFileSnapshot(PAGE_PATH);
});
