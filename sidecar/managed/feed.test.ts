import { once } from 'node:events';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:https';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { createAuthority, issueCertificate } from '../../operator/services/tls/authority.ts';
import { waitUntil } from '../../test/harness/poll.ts';
import { watchConfigUpdates } from './feed.ts';
import { computeDrainTimeMs } from './run.ts';

/** Starts a feed server whose nth connection is served by the nth handler, and any later one by the last. */
async function connectToFeed(handlers, options = {}) {
  const authority = await createAuthority();
  const tokens = [];
  const directory = mkdtempSync(join(tmpdir(), 'bursar-feed-'));
  const tokenFile = join(directory, 'token');
  writeFileSync(tokenFile, 'first\n');
  const server = createServer(await issueCertificate(authority, ['127.0.0.1']), (request, response) => {
    (handlers[tokens.push(request.headers.authorization) - 1] ?? handlers.at(-1))(response, tokenFile);
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const abortController = new AbortController();
  onTestFinished(() => {
    abortController.abort();
    server.close().closeAllConnections();
    rmSync(directory, { recursive: true });
  });
  const errors = [];
  const updates = watchConfigUpdates({
    operatorUrl: `https://127.0.0.1:${server.address().port}`,
    ca: authority.cert,
    tokenFile,
    signal: abortController.signal,
    onConnectionError: (reason) => errors.push(reason),
    ...options,
  });
  return { readVersion: async () => (await updates.next()).value?.version, tokens, errors };
}

test('reconnects with the rotated token, and skips a duplicate update', async () => {
  const { readVersion, tokens } = await connectToFeed([
    (response, tokenFile) => {
      writeFileSync(tokenFile, 'second');
      response.end('{"version":"a"}\n\n');
    },
    (response) => response.write('{"version":"a"}\n{"version":"b"}\n'),
  ]);
  expect([await readVersion(), await readVersion()]).toEqual(['a', 'b']);
  expect(tokens).toEqual(['Bearer first', 'Bearer second']);
});

test('recovers from a 401, a truncated line, invalid JSON and an idle timeout, and logs no feed content', async () => {
  const { readVersion, errors } = await connectToFeed(
    [
      (response) => response.writeHead(401).end('needs a token\n'),
      (response) => response.write('{"version":"cut","apiKey":"sec', () => response.destroy()),
      (response) => response.write('secret\n'),
      (response) => response.write('\n'),
      (response) => response.write('{"version":"a"}\n'),
    ],
    { idleTimeoutMs: 1000 },
  );
  expect(await readVersion()).toBe('a');
  expect(errors.join()).not.toContain('sec');
  expect(errors.at(-1)).toBeUndefined();
});

test('sends no token to a server whose certificate is from another CA', async () => {
  const { readVersion, tokens, errors } = await connectToFeed([], { ca: (await createAuthority()).cert });
  void readVersion();
  await waitUntil(() => expect(errors[0]).toMatch(/certificate/));
  expect(tokens).toEqual([]);
});

test('drains only for the remainder of the grace period', () => {
  expect(computeDrainTimeMs(30_000, undefined, 0)).toBe(29_000);
  expect(computeDrainTimeMs(30_000, 30_000, 20_000)).toBe(9000);
  expect(computeDrainTimeMs(30_000, 30_000, 31_000)).toBe(1000);
});
