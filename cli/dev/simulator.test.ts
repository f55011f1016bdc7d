import OpenAI from 'openai';
import { afterAll, expect, test } from 'vitest';
import { startSimulator } from './simulator.ts';

const simulator = await startSimulator();
afterAll(() => simulator.close());
const { completions } = new OpenAI({ baseURL: simulator.url, apiKey: 'made-up' }).chat;
const request = { model: 'any', messages: [{ role: 'user' as const, content: 'Hello' }] };

test('streamed and non-streamed responses match, and report one output token per word', async () => {
  const nonStreamed = await completions.create(request);
  const streamed = await completions
    .stream({ ...request, stream_options: { include_usage: true } })
    .finalChatCompletion();
  const { content } = nonStreamed.choices[0].message;
  expect(content).toContain('simulated');
  expect(nonStreamed.usage.completion_tokens).toBe(content.split(' ').length);
  expect(streamed).toMatchObject({
    usage: nonStreamed.usage,
    choices: [{ message: { content }, finish_reason: 'stop' }],
  });
});

test('each choice stops at the output cap', async () => {
  const { choices, usage } = await completions.create({ ...request, n: 2, max_completion_tokens: 2 });
  const truncated = { message: { content: 'This answer' }, finish_reason: 'length' };
  expect(choices).toMatchObject([truncated, truncated]);
  expect(usage.completion_tokens).toBe(4);
});

test('a request without messages gets a 400', async () => {
  await expect(completions.create({ model: 'any' })).rejects.toMatchObject({ status: 400 });
});
