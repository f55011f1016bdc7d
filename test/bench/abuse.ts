/** Measures the sidecar's peak memory in 256 MB, with clients that send large bodies, never read, or disconnect. */

import { once } from 'node:events';
import { request } from 'node:http';
import { setTimeout as sleep } from 'node:timers/promises';
import { API_KEY } from '../harness/resources.ts';
import { generateText } from './payloads.ts';
import { createMemoryCgroup, printTable, readMemoryMb, type ServerProcess } from './processes.ts';
import { startBenchRedis, startBursar, startStaticProvider, writeConfig } from './servers.ts';
import { CHAT_LOAD } from './workloads.ts';

const LARGE_BODY_BYTES = 27 * 2 ** 20;
/** Just under the size limit for a body that is not all ASCII. */
const NON_ASCII_BODY_BYTES = 15.9 * 2 ** 20;

function startPost({ port }: ServerProcess, path: string, length: number) {
  const headers = { authorization: `Bearer ${API_KEY}`, 'content-length': length, connection: 'keep-alive' };
  return request({ host: '127.0.0.1', port, path, method: 'POST', agent: false, headers }).on('error', () => {});
}

const countRepeats = (bytes: number, value: unknown) => Math.floor(bytes / Buffer.byteLength(JSON.stringify(value)));

function buildLongMessage(text: string, bytes = LARGE_BODY_BYTES): object[] {
  return [{ role: 'user', content: text.repeat(countRepeats(bytes, text)) }];
}

/** Many short messages take more memory than one long string, which the sidecar never decodes. */
function buildShortMessages(hasNonAscii: boolean, bytes = LARGE_BODY_BYTES): object[] {
  const message = { role: 'user', content: generateText(400, hasNonAscii) };
  return [...buildLongMessage(generateText(1000), 2000), ...Array(countRepeats(bytes, message)).fill(message)];
}

/** Translation has to decode, parse and reserialize tool call arguments. */
function buildToolCallMessages(hasNonAscii: boolean, bytes = LARGE_BODY_BYTES): object[] {
  const text = generateText(1000, hasNonAscii);
  const functionCall = {
    name: 'write',
    arguments: JSON.stringify({ text: text.repeat(countRepeats(bytes, JSON.stringify(text))) }),
  };
  return [
    { role: 'user', content: 'Write it.' },
    { role: 'assistant', tool_calls: [{ id: 'a', type: 'function', function: functionCall }] },
    { role: 'tool', tool_call_id: 'a', content: 'Done.' },
  ];
}

/** Sends 5 batches of 60 concurrent requests, and returns their status codes. */
async function sendLargeBodies(bursar: ServerProcess, model: string, messages: object[]): Promise<number[]> {
  const body = Buffer.from(JSON.stringify({ ...CHAT_LOAD.body, model, messages }));
  const sendRequest = async () => {
    const clientRequest = startPost(bursar, CHAT_LOAD.path, body.length).end(body);
    const [response] = await once(clientRequest, 'response');
    await once(response.resume(), 'end');
    return response.statusCode;
  };
  const statuses = [];
  for (let batch = 0; batch < 5; batch++)
    statuses.push(...(await Promise.all(Array.from({ length: 60 }, sendRequest))));
  return statuses;
}

async function sendWithoutReading(bursar: ServerProcess): Promise<number[]> {
  const body = JSON.stringify({ model: 'text-embedding-3-small', input: Array(110).fill('a') });
  const statuses = [];
  const clientRequests = Array.from({ length: 300 }, () => startPost(bursar, '/v1/embeddings', body.length).end(body));
  for (const clientRequest of clientRequests)
    clientRequest.on('response', ({ statusCode }) => statuses.push(statusCode));
  await sleep(5000);
  for (const clientRequest of clientRequests) clientRequest.destroy();
  return statuses;
}

async function abortUploads(bursar: ServerProcess): Promise<number[]> {
  const halfBody = Buffer.alloc(LARGE_BODY_BYTES / 2, ' ');
  for (let upload = 0; upload < 60; upload++) {
    const clientRequest = startPost(bursar, CHAT_LOAD.path, LARGE_BODY_BYTES);
    await new Promise((resolve) => clientRequest.write(halfBody, resolve));
    clientRequest.destroy();
  }
  return [];
}

export async function benchAbuse(): Promise<void> {
  const [provider, redis] = [await startStaticProvider(), await startBenchRedis()];
  const cgroupPrefix = createMemoryCgroup(256);
  const rows = [];
  for (const [title, runScenario] of Object.entries({
    '60 concurrent bodies of 27 MiB': (bursar) =>
      sendLargeBodies(bursar, 'gpt-4o', buildLongMessage(generateText(1000))),
    '27 MiB in one text, not all ASCII': (bursar) =>
      sendLargeBodies(bursar, 'gpt-4o', buildLongMessage(generateText(1000, true))),
    '27 MiB in one text, translated': (bursar) =>
      sendLargeBodies(bursar, 'claude-sonnet-4-5', buildLongMessage(generateText(1000))),
    '16 MiB in one text, not all ASCII, translated': (bursar) =>
      sendLargeBodies(bursar, 'claude-sonnet-4-5', buildLongMessage(generateText(1000, true), NON_ASCII_BODY_BYTES)),
    '27 MiB of short texts, translated': (bursar) =>
      sendLargeBodies(bursar, 'claude-sonnet-4-5', buildShortMessages(false)),
    '16 MiB of short texts, not all ASCII, translated': (bursar) =>
      sendLargeBodies(bursar, 'claude-sonnet-4-5', buildShortMessages(true, NON_ASCII_BODY_BYTES)),
    '27 MiB of tool arguments, translated': (bursar) =>
      sendLargeBodies(bursar, 'claude-sonnet-4-5', buildToolCallMessages(false)),
    '16 MiB of tool arguments, not all ASCII, translated': (bursar) =>
      sendLargeBodies(bursar, 'claude-sonnet-4-5', buildToolCallMessages(true, NON_ASCII_BODY_BYTES)),
    '300 clients that never read a 2 MB response': sendWithoutReading,
    '60 uploads of 27 MiB aborted halfway': abortUploads,
  })) {
    const bursar = await startBursar(writeConfig(provider.port), redis, { commandPrefix: cgroupPrefix });
    const statuses = Object.entries(Object.groupBy(await runScenario(bursar), String));
    await sleep(3000);
    const body = JSON.stringify(CHAT_LOAD.body);
    const [nextResponse] = await once(startPost(bursar, CHAT_LOAD.path, body.length).end(body), 'response');
    const statusCounts = statuses.map(([status, occurrences]) => `${occurrences.length} × ${status}`).join(', ');
    rows.push([title, Math.round(readMemoryMb(bursar.pid, 'VmHWM')), statusCounts, nextResponse.resume().statusCode]);
    console.error(rows.at(-1).join('  '));
    await bursar.stop();
  }
  for (const server of [redis, provider]) await server.stop();
  printTable(['Scenario, with a 256 MB limit', 'Peak MB', 'Status codes', 'Status of the next request'], rows);
}
