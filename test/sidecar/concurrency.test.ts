import { randomUUID } from 'node:crypto';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { toNano } from '../../core/money.ts';
import { createClient } from '../harness/client.ts';
import { BURSAR_COMMAND, createTempDirectory, startCommand } from '../harness/command.ts';
import { waitUntil } from '../harness/poll.ts';
import {
  buildCompletion,
  createGatedHandler,
  formatClosingFrames,
  formatDeltaFrame,
  sendJson,
  startStream,
} from '../harness/provider.ts';
import {
  API_KEY,
  buildApiKey,
  buildBudget,
  buildModel,
  buildProvider,
  buildWallet,
  PROVIDER_KEY,
} from '../harness/resources.ts';
import { useTestHarness } from '../harness/sidecar.ts';

const harness = useTestHarness();

async function startThreeSidecars(origin, ...extraManifests) {
  const configPath = join(createTempDirectory(), 'bursar.yaml');
  const manifests = [
    buildProvider('main', origin),
    buildModel('smart', ['main']),
    buildWallet(1000),
    buildApiKey('app', API_KEY),
    ...extraManifests,
  ];
  writeFileSync(configPath, manifests.map((manifest) => JSON.stringify(manifest)).join('\n---\n'));
  const flags = [
    '--config',
    configPath,
    '--redis',
    harness.redisServer.url,
    '--namespace',
    randomUUID(),
    '--port',
    '0',
    '--admin-port',
    '0',
  ];
  const startProcess = async () => {
    const [readyLine] = await startCommand([...BURSAR_COMMAND, 'sidecar', ...flags], {
      env: { PROVIDER_KEY },
    }).waitForOutput(/.*"ready".*/);
    return createClient(JSON.parse(readyLine).port, JSON.parse(readyLine).adminPort);
  };
  return Promise.all([startProcess(), startProcess(), startProcess()]);
}

test('1,000 concurrent requests across 3 sidecars exhaust a nearly spent Budget without exceeding it', async () => {
  let servedNanoUsd = 0n;
  const upstream = await harness.startFakeProvider(async (response, { json }) => {
    const requestIndex = upstream.received.length;
    const usage = { prompt_tokens: 5 + (requestIndex % 13), completion_tokens: json.max_tokens - (requestIndex % 37) };
    servedNanoUsd += BigInt(usage.prompt_tokens * 10_000 + usage.completion_tokens * 20_000);
    await sleep(requestIndex % 20);
    if (json.stream) startStream(response).end(formatDeltaFrame({ content: 'Hi' }) + formatClosingFrames(usage));
    else sendJson(response, 200, buildCompletion('Hi', usage));
  });
  const sidecars = await startThreeSidecars(upstream.origin, buildBudget('monthly', 100));
  await sidecars[0].postChat({ max_tokens: 4_980_000 });
  const remainingNanoUsd = toNano(100) - servedNanoUsd;

  const codes = await Promise.all(
    Array.from({ length: 1000 }, async (_, requestIndex) => {
      const response = await sidecars[requestIndex % 3].postChat({ stream: requestIndex % 4 === 0 });
      const body = await response.text();
      return response.ok ? 'ok' : JSON.parse(body).error.code;
    }),
  );

  const countCode = (code) => codes.filter((actualCode) => actualCode === code).length;
  expect(countCode('ok')).toBe(upstream.received.length - 1);
  expect(countCode('budget_exceeded')).toBeGreaterThan(0);
  expect(toNano(100) - servedNanoUsd).toBeGreaterThanOrEqual(0n);
  expect(toNano(100) - servedNanoUsd).toBeLessThan(remainingNanoUsd / 10n);
  await waitUntil(async () => {
    const { wallet, budgets } = await sidecars[1].getLimits();
    expect([toNano(1000) - toNano(wallet.balance), toNano(budgets[0].spent), wallet.held, budgets[0].held]).toEqual([
      servedNanoUsd,
      servedNanoUsd,
      '0',
      '0',
    ]);
  });
});

test('100 concurrent requests with one idempotency key across 3 sidecars reach the provider once', async () => {
  const gate = createGatedHandler();
  const upstream = await harness.startFakeProvider(gate);
  const sidecars = await startThreeSidecars(upstream.origin);
  const statuses = [];
  const sendRequest = (_, index) => sidecars[index % 3].postChat({}, { 'Idempotency-Key': 'once' });
  const initialRequests = Array.from({ length: 100 }, (_, index) =>
    sendRequest(_, index).then(({ status }) => statuses.push(status)),
  );
  await waitUntil(() => expect(statuses).toEqual(Array(99).fill(409)));
  gate.open();
  await Promise.all(initialRequests);

  const retries = await Promise.all(Array.from({ length: 100 }, sendRequest));
  expect(new Set(retries.map(({ status, headers }) => `${status} ${headers.get('x-request-id')}`)).size).toBe(1);
  expect(retries[0].status).toBe(200);
  expect(upstream.received).toHaveLength(1);
  expect((await sidecars[2].getLimits()).wallet).toEqual({ balance: '999.9995', held: '0' });
});
