/** Reads the operator's config feed, and reconnects with backoff whenever the connection is lost. */

import { once } from 'node:events';
import { readFile } from 'node:fs/promises';
import type { IncomingMessage } from 'node:http';
import { get } from 'node:https';
import { createInterface } from 'node:readline';
import { text } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { type ConfigUpdate, FEED_HEARTBEAT_MS, FEED_PATH } from '../../config/feed-protocol.ts';

export interface FeedOptions {
  operatorUrl: string;
  /** The operator's CA certificate, as PEM. Default: the public root CAs. */
  ca?: string | undefined;
  /** Read at each connection, since the kubelet replaces the token before it expires. */
  tokenFile: string;
  /** Called when the feed fails with a new reason, and with undefined when it has reconnected. */
  onConnectionError(reason: string | undefined): void;
  signal?: AbortSignal | undefined;
  idleTimeoutMs?: number | undefined;
}

const INITIAL_BACKOFF_MS = 200;
const MAX_BACKOFF_MS = 4000;

/** Yields each update that differs from the one before. Ends only when the signal is aborted. */
export async function* watchConfigUpdates(options: FeedOptions): AsyncGenerator<ConfigUpdate> {
  const { onConnectionError, signal } = options;
  let lastLine = '';
  let lastError: string | undefined;
  const reportError = (reason: string | undefined): void => {
    if (reason !== lastError) onConnectionError(reason);
    lastError = reason;
  };

  for (let backoffMs = INITIAL_BACKOFF_MS; !signal?.aborted; backoffMs = Math.min(2 * backoffMs, MAX_BACKOFF_MS)) {
    try {
      for await (const line of readFeedLines(options)) {
        if (line === '') continue;
        const update: ConfigUpdate | undefined = line === lastLine ? undefined : parseUpdate(line);
        lastLine = line;
        backoffMs = INITIAL_BACKOFF_MS;
        reportError(undefined);
        if (update) yield update;
      }
    } catch (error) {
      const { message, code } = error as NodeJS.ErrnoException;
      if (!signal?.aborted) reportError(message || code);
    }
    // The jitter keeps sidecars from reconnecting simultaneously after an operator replica stops.
    await sleep(backoffMs * (0.5 + Math.random() / 2), undefined, { signal }).catch(() => {});
  }
}

async function* readFeedLines(options: FeedOptions): AsyncGenerator<string> {
  const { operatorUrl, ca, tokenFile, signal, idleTimeoutMs = 3 * FEED_HEARTBEAT_MS } = options;
  const headers = { authorization: `Bearer ${(await readFile(tokenFile, 'utf8')).trim()}` };
  const request = get(new URL(FEED_PATH, operatorUrl), { ca, headers, signal, agent: false, timeout: idleTimeoutMs });
  // The awaited event or the response stream reports each error, so this listener only prevents a crash.
  request
    .on('error', () => {})
    .on('timeout', () => request.destroy(new Error(`the operator sent nothing for ${idleTimeoutMs / 1000}s`)));
  try {
    const [response] = (await once(request, 'response')) as [IncomingMessage];
    if (response.statusCode !== 200) {
      throw new Error(
        `the operator responded with ${response.statusCode}: ${(await text(response)).trim().slice(0, 200)}`,
      );
    }
    // Destroying the request emits an error here, after the iterator has removed its own listener.
    yield* createInterface({ input: response }).on('error', () => {});
  } finally {
    request.destroy();
  }
}

function parseUpdate(line: string): ConfigUpdate {
  try {
    return JSON.parse(line);
  } catch {
    // The parser's own message quotes the text, which contains credentials.
    throw new Error('the operator sent a line that is not JSON');
  }
}
