/** A mock provider that fails or stalls at random, and logs the outcome of every request. */

import { setTimeout as sleep } from 'node:timers/promises';
import {
  buildCompletion,
  formatClosingFrames,
  formatDeltaFrame,
  OPENING_FRAME,
  sendJson,
  startProvider,
  startStream,
} from '../harness/provider.ts';
import { getSeededRandom } from './random.ts';

export interface Dispatch {
  /** Identified by the provider API key, which is unique to each sidecar process. */
  sidecar: string;
  atMs: number;
  outputTokens: number;
  completed: boolean;
}

export const INPUT_TOKENS = 10;

export async function startUnreliableProvider(seed: number) {
  /** Keyed by request number. */
  const log = new Map<number, Dispatch[]>();
  const provider = await startProvider(async (response, { json, headers }) => {
    provider.received.length = 0;
    const requestNumber = Number(json.messages[0].content);
    const dispatches = log.get(requestNumber) ?? [];
    const getRandom = (label: string) => getSeededRandom(seed, label, requestNumber, dispatches.length);
    const [failureSample, outputTokens, delayMs] = [
      getRandom('failure'),
      1 + Math.floor(getRandom('tokens') * 99),
      getRandom('delay') ** 8 * 300,
    ];
    const shouldStall = getRandom('stall') < 0.01;
    const dispatch = {
      sidecar: headers.authorization.slice('Bearer '.length),
      atMs: Date.now(),
      outputTokens,
      completed: false,
    };
    log.set(requestNumber, [...dispatches, dispatch]);

    if (failureSample < 0.01) return sendJson(response, 500, { error: { message: 'injected failure' } });
    if (json.stream) startStream(response, OPENING_FRAME + formatDeltaFrame({ content: 'Hello' }));
    await sleep(shouldStall ? 3000 : delayMs);
    if (failureSample < 0.03 || response.destroyed) return response.destroy();
    dispatch.completed = true;
    const usage = { prompt_tokens: INPUT_TOKENS, completion_tokens: outputTokens };
    if (json.stream) response.end(formatDeltaFrame({ content: ' there' }) + formatClosingFrames(usage));
    else sendJson(response, 200, buildCompletion('Hello there', usage));
  });
  return { origin: provider.origin, stop: provider.stop, log };
}
